-- Each troubled id's verdict over the places that this run judges, with the age and the state of each finding.
{% set so_far = workaudit.so_far() %}
{% set is_unaccounted = "in ('MISSING', 'EXPIRED_LEASE', 'UNVERIFIABLE')" %}

with

timeline as (
    select * from {{ workaudit.whole(ref('workaudit', 'int_workaudit__timeline')) }}
),

sources as (
    select distinct source, source_number from timeline
),

decisions as (
    select
        sources.source_number,
        decisions.*
    from {{ ref('workaudit', 'stg_workaudit__acknowledgements') }} as decisions
    inner join sources on coalesce(decisions.source, sources.source) = sources.source
),

spells as (
    select {{ workaudit.small('cases') }}
        remembered.*,
        cases.verdict,
        cases.bucket,
        cases.reason,
        cases.attention,
        coalesce(cases.verdict <> 'CONSERVED', false) as is_finding
    from {{ ref('workaudit', 'int_workaudit__remembered') }} as remembered
    inner join {{ ref('workaudit', 'int_workaudit__disjoint_union') }} as cases
        on remembered.kinds = cases.kinds and remembered.outcome = cases.outcome and cases.cut_number is null
),

-- An unbroken run of findings begins where the last spell that was none ends.
runs as (
    select
        *,
        coalesce(max(case when not is_finding then until_place end) {{ so_far }}, min(place) {{ so_far }})
            as first_place
    from spells
),

dated as (
    select {{ workaudit.small('firsts') }}
        runs.*,
        case when runs.is_finding then firsts.cutoff_at end as first_seen_at,
        case
            when runs.verdict = 'UNVERIFIABLE' then runs.first_place
            when runs.is_finding then firsts.confirming_place
        end as confirming_place,
        case when runs.place < own.first_replayed then own.first_replayed else runs.place end as from_place
    from runs
    inner join timeline as own on runs.place = own.place
    left join timeline as firsts on runs.first_place = firsts.place
    where runs.until_place > own.first_replayed
),

-- A spell in which the finding is confirmed becomes two.
pieces as (
    select
        *,
        from_place as piece_place,
        case
            when from_place < confirming_place and confirming_place < until_place then confirming_place else until_place
        end as piece_until
    from dated
    union all
    select *, confirming_place, until_place from dated
    where from_place < confirming_place and confirming_place < until_place
),

-- An acknowledgement ends by the clock, so that it cannot cover for a collector that has stopped.
acknowledgements as (
    select *
    from (
        select
            *,
            row_number() over (
                partition by source_number, namespace, work_id, verdict order by expires_at desc, acknowledged_by asc
            ) as precedence
        from decisions
        where resolved_at is null and expires_at > current_timestamp
    ) as in_force
    where precedence = 1
),

-- A resolution is for good, also when its row has since been deleted.
resolutions as (
    select *
    from (
        select
            *,
            row_number() over (
                partition by
                    source_number, namespace, work_id, case when verdict {{ is_unaccounted }} then '' else verdict end
                order by resolved_through desc, resolved_at asc
            ) as precedence
        from (
            select source_number, namespace, work_id, verdict, acknowledged_by, reason, resolved_at, resolved_through
            from decisions
            where resolved_at <= {{ workaudit.seconds_after('current_timestamp', 300) }}
            union all
            select source_number, namespace, work_id, verdict, resolved_by, resolved_why, resolved_at, resolved_through
            from {{ ref('workaudit', 'int_workaudit__carried') }}
            where resolved_at is not null
        ) as stated
    ) as ranked
    where precedence = 1
),

resolved_rows as (
    select
        kept.*,
        spells.source_number,
        spells.place,
        spells.seen_kinds,
        resolutions.resolved_through,
        min(kept.happened_at) over (partition by spells.source_number, kept.namespace, kept.work_id, kept.counted_as)
            as first_happened_at
    from resolutions
    inner join spells on {{ workaudit.same_id('resolutions', 'spells') }}
    inner join {{ ref('workaudit', 'hist_workaudit__rows') }} as kept
        on
            spells.rows_audit_id = kept.audit_id and spells.rows_slot = kept.slot
            and spells.namespace = kept.namespace and spells.work_id = kept.work_id
    where resolutions.verdict {{ is_unaccounted }} and spells.seen_kinds <> 0
),

-- Work that was tried again after its resolution is lost anew, though no snapshot saw it well in between.
revivals as (
    select source_number, namespace, work_id, min(place) as place
    from resolved_rows
    where
        happened_at > resolved_through
        and (
            counted_as in ('expired_lease', 'unstarted_entry', 'absent_entry', 'stranded_entry')
            -- The first may only be the queue giving up on the run that was resolved.
            or (counted_as = 'abandoned_outcome' and happened_at > first_happened_at)
            or (counted_as = 'acceptance' and not {{ workaudit.has('whereabouts', of='seen_kinds') }})
        )
    group by source_number, namespace, work_id
)

select {{ workaudit.small('confirming') }}
    {{ workaudit.audit_id() }} as audit_id,
    pieces.piece_place as place,
    pieces.piece_until as until_place,
    {% for column in [
        'source_number', 'namespace', 'work_id', 'seen_kinds', 'verdict', 'bucket', 'reason', 'attention', 'is_finding',
        'detail', 'accepted_at', 'task', 'queue', 'labels', 'rows_audit_id', 'rows_slot', 'first_seen_at',
    ] %}
        pieces.{{ column }},
    {% endfor %}
    case when pieces.confirming_place <= pieces.piece_place then confirming.cutoff_at end as confirmed_at,
    acknowledgements.work_id is not null or resolutions.work_id is not null as is_acknowledged,
    acknowledgements.acknowledged_by,
    acknowledgements.reason as acknowledged_why,
    acknowledgements.expires_at as acknowledged_until,
    resolutions.acknowledged_by as resolved_by,
    resolutions.reason as resolved_why,
    resolutions.resolved_at,
    resolutions.resolved_through
from pieces
left join timeline as confirming on pieces.confirming_place = confirming.place
left join timeline as ending on pieces.piece_until = ending.place and pieces.source_number = ending.source_number
left join acknowledgements
    on {{ workaudit.same_id('pieces', 'acknowledgements') }} and pieces.verdict = acknowledgements.verdict
left join revivals
    on
        {{ workaudit.same_id('pieces', 'revivals') }}
        and pieces.piece_place >= revivals.place
        and pieces.verdict {{ is_unaccounted }}
-- It ends the run that was open then. Work that is unaccounted for stays resolved as its evidence decays.
left join resolutions
    on
        {{ workaudit.same_id('pieces', 'resolutions') }}
        and (
            pieces.verdict = resolutions.verdict
            or (pieces.verdict {{ is_unaccounted }} and resolutions.verdict {{ is_unaccounted }})
        )
        and revivals.place is null
        and pieces.first_seen_at <= resolutions.resolved_through
        and coalesce(ending.cutoff_at > resolutions.resolved_through, true)
