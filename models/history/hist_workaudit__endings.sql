-- Each id that a snapshot shows plainly finished, unless that is known already.
{% set audit_id = workaudit.audit_id() %}
{% set ids = workaudit.every_id() %}
{% set cuts = ref('workaudit', 'int_workaudit__cuts') %}
{% set several_snapshots = 'select 1 from ' ~ cuts ~ ' group by source having count(*) > 1' %}

with

timeline as (
    select
        *,
        coalesce(lag(part) over (partition by source order by place), '') = 'audited' as follows_audited,
        lead(cut_number) over (partition by source order by place) as next_cut_number
    from {{ workaudit.whole(ref('workaudit', 'int_workaudit__timeline')) }}
    where place is not null
),

-- Where the snapshot before is not read in this audit, history says what is known.
pairs as (
    select earlier.source_number, earlier.rows_audit_id, earlier.rows_slot, audited.cut_number
    from timeline as earlier
    inner join timeline as audited on earlier.source_number = audited.source_number and earlier.place < audited.place
    where audited.part = 'audited' and not audited.follows_audited
),

-- An id that was open or a finding just before has ended anew, whatever was known.
ended_anew as (
    select timeline.source_number, sightings.namespace, sightings.work_id
    from {{ ref('workaudit', 'hist_workaudit__sightings') }} as sightings
    inner join timeline on sightings.audit_id = timeline.audit_id and sightings.slot = timeline.slot
    where sightings.audit_id = {{ audit_id }} and sightings.kinds = 0
    union all
    select source_number, namespace, work_id from {{ ref('workaudit', 'int_workaudit__carried') }}
),

known as (
    {# Spares the usual audit, of one snapshot for each source, a second scan of its ids. #}
    {% if not workaudit.has_warehouse() or run_query(several_snapshots) %}
        select {{ workaudit.small('timeline') }}
            timeline.next_cut_number as cut_number,
            ids.namespace,
            ids.work_id,
            {{ workaudit.outcome_in('ids.kinds') }} as outcome,
            ids.accepted_at
        from {{ ids }} as ids
        inner join timeline on ids.cut_number = timeline.cut_number
        where timeline.next_cut_number is not null and {{ workaudit.is_settled('ids.kinds') }}
        union all
    {% endif %}
    select {{ workaudit.small('pairs') }}
        pairs.cut_number,
        stored.namespace,
        stored.work_id,
        stored.outcome,
        stored.accepted_at
    from {{ workaudit.stored('endings') }} as stored
    inner join pairs on stored.audit_id = pairs.rows_audit_id and stored.slot = pairs.rows_slot
    left join ended_anew
        on
            pairs.source_number = ended_anew.source_number
            and stored.namespace = ended_anew.namespace
            and stored.work_id = ended_anew.work_id
    where
        ended_anew.work_id is null
        and stored.accepted_at >= (
            select min(ids.accepted_at) from {{ ids }} as ids
            where {{ workaudit.is_settled('ids.kinds') }}
        )
)

select {{ workaudit.small('timeline') }}
    {{ audit_id }} as audit_id,
    ids.cut_number as slot,
    ids.namespace,
    ids.work_id,
    {{ workaudit.without_outcome('ids.kinds') }} as kinds,
    {{ workaudit.outcome_in('ids.kinds') }} as outcome,
    ids.accepted_at,
    ids.task
from {{ ids }} as ids
inner join timeline on ids.cut_number = timeline.cut_number
left join known
    on
        ids.cut_number = known.cut_number
        and ids.namespace = known.namespace
        and ids.work_id = known.work_id
        and {{ workaudit.outcome_in('ids.kinds') }} = known.outcome
        and ids.accepted_at = known.accepted_at
where known.work_id is null and {{ workaudit.is_settled('ids.kinds') }}
