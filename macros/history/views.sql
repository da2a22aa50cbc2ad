{# Subqueries that several public views share. They are macros because a view cannot hold an ephemeral model cheaply. #}

{% macro live() -%}
(
    {{ workaudit.live_revisions(ref('workaudit', 'hist_workaudit__snapshots')) }}
)
{%- endmacro %}


{# The live revisions of coherent snapshots. Those of one snapshot share its place in the source's order. #}
{% macro placed_revisions() -%}
(
    select
        source, revision, snapshot_id, cutoff_at, pruned, is_current,
        dense_rank() over (partition by source order by cutoff_at, last_revision) as place
    from (
        select
            *,
            max(case when pruned is null then revision end) over (partition by source, snapshot_id, cutoff_at) as last_revision
        from {{ workaudit.live() }} as live
    ) as revisions
    where is_coherent
)
{%- endmacro %}


{# Each stored change to an incident. It lasts for the snapshots from `place` up to `until_place`. #}
{% macro incident_changes() -%}
{%- set in_order = 'over (partition by revisions.source, owed.namespace, owed.work_id order by owed.revision' -%}
{%- set so_far = in_order ~ ' rows between unbounded preceding and current row)' -%}
{%- set last_with_rows = 'max(case when owed.has_rows then owed.revision end) ' ~ so_far -%}
(
    select {{ workaudit.small('revisions') }}
        revisions.source,
        revisions.place,
        revisions.cutoff_at as changed_at,
        owed.*,
        lead(revisions.place) {{ in_order }}) as until_place,
        -- An incident has a number within its id, since two may open at one cutoff.
        count(owed.resolution) {{ in_order }} rows between unbounded preceding and 1 preceding) as incident,
        -- An id that has left is shown with the rows that it was last seen with.
        case
            when {{ last_with_rows }} > coalesce(max(case when owed.resolution is not null then owed.revision end) {{ so_far }}, 0)
                then {{ last_with_rows }}
        end as rows_revision
    from {{ ref('workaudit', 'hist_workaudit__owed') }} as owed
    inner join {{ workaudit.placed_revisions() }} as revisions on owed.revision = revisions.revision
    where owed.opened_at is not null
)
{%- endmacro %}


{# Each finding at each snapshot, though history holds it once. One that was resolved is in no later snapshot. #}
{% macro findings_by_snapshot() -%}
(
    select {{ workaudit.small('snapshots') }}
        changes.*,
        snapshots.snapshot_id,
        snapshots.cutoff_at
    from {{ workaudit.incident_changes() }} as changes
    inner join {{ workaudit.placed_revisions() }} as snapshots
        on
            changes.source = snapshots.source
            and changes.place <= snapshots.place
            and coalesce(changes.until_place, 2000000000) > snapshots.place
    where
        changes.resolution is null and snapshots.is_current and snapshots.pruned is null
        and coalesce(snapshots.cutoff_at <= changes.resolved_through, true)
)
{%- endmacro %}


{# Each id that history holds, as it last stood. One that is open or wrong is that, whatever ending it had before. #}
{% macro remembered_ids() -%}
{%- set owed -%}
    select * from ({{ workaudit.latest(ref('workaudit', 'hist_workaudit__owed'), 'live') }}) as owed
    where is_owed or verdict <> 'CONSERVED'
{%- endset -%}
(
    with

    live as {{ workaudit.live() }},

    owed as ({{ owed }})

    select
        source, revision, namespace, work_id, is_owed, verdict, bucket, reason, attention, task, labels, accepted_at, due_at,
        last_seen_as in ({{ workaudit.literals(workaudit.sightings_with_an_outcome()) }}) as has_ended,
        ended_at,
        false as is_counted
    from owed
    union all
    select
        endings.source, endings.revision, endings.namespace, endings.work_id, false, 'CONSERVED', 'terminal', endings.outcome,
        endings.attention, endings.task, endings.labels, endings.accepted_at, endings.due_at, true, endings.ended_at,
        endings.is_counted
    from ({{ workaudit.latest(ref('workaudit', 'hist_workaudit__endings'), 'live') }}) as endings
    left join owed on {{ workaudit.same_id('endings', 'owed', 'source') }}
    where owed.work_id is null
)
{%- endmacro %}


{# Each id that has had a confirmed incident, with what became of it. Work that a person resolved stays lost. #}
{% macro troubled_ids() -%}
{%- set is_loss = "verdict in ('MISSING', 'EXPIRED_LEASE')" -%}
{%- set is_unmended = "coalesce(resolution, 'resolved') = 'resolved'" -%}
(
    select
        ids.source, ids.namespace, ids.task, ids.labels, ids.accepted_at,
        {{ workaudit.day_of(workaudit.dated('ids.accepted_at')) }} as accepted_on,
        incidents.is_lost, incidents.was_lost, incidents.is_duplicated, incidents.was_late, incidents.is_unverifiable,
        {{ workaudit.seconds_between(workaudit.dated('incidents.accepted_at'), 'incidents.detected_at') }}
            as seconds_to_detect,
        {{ workaudit.seconds_between('incidents.detected_at', 'incidents.closed_at') }} as seconds_to_resolve
    from {{ workaudit.remembered_ids() }} as ids
    inner join (
        select
            source,
            namespace,
            work_id,
            count(case when {{ is_loss }} and {{ is_unmended }} then 1 end) > 0 as is_lost,
            count(case when {{ is_loss }} then 1 end) > 0 as was_lost,
            count(case when verdict = 'DUPLICATE_STATE' then 1 end) > 0 as is_duplicated,
            count(case when verdict = 'MISSED_DEADLINE' then 1 end) > 0 as was_late,
            count(case when verdict = 'UNVERIFIABLE' and {{ is_unmended }} then 1 end) > 0 as is_unverifiable,
            min(accepted_at) as accepted_at,
            min(confirmed_at) as detected_at,
            case when count(closed_at) = count(*) then max(closed_at) end as closed_at
        from {{ ref('workaudit', 'workaudit__incidents') }}
        where confirmed_at is not null
        group by work_id, namespace, source
    ) as incidents on {{ workaudit.same_id('ids', 'incidents', 'source') }}
)
{%- endmacro %}


{# A query: the daily figures of these ids, with the columns of hist_workaudit__days. #}
{% macro days_of(ids) -%}
    {%- set seconds = 'case when has_ended and ended_at >= dated_at then ' ~ workaudit.seconds_between('dated_at', 'ended_at') ~ ' end' -%}
    select
        source,
        namespace,
        task,
        labels,
        max(dated_at) as last_accepted_at,
        count(*) as accepted,
        count(case when has_ended then 1 end) as ended,
        count({{ seconds }}) as timed,
        cast(coalesce(sum({{ seconds }}), 0) as bigint) as seconds_to_end,
        cast(ceil(max({{ seconds }})) as bigint) as max_seconds_to_end,
        count(case when due_at is not null and (has_ended or verdict <> 'CONSERVED') then 1 end) as due,
        count(case when has_ended and verdict <> 'MISSED_DEADLINE' and ended_at <= due_at then 1 end) as on_time
    from (
        select *, {{ workaudit.dated('accepted_at') }} as dated_at from {{ ids }} as ids
        where accepted_at is not null and not is_counted
    ) as ids
    group by source, namespace, task, labels, {{ workaudit.day_of('dated_at') }}
{%- endmacro %}


{# Collectors write 1970 or minus infinity for an acceptance that was long ago. It belongs to no day. #}
{% macro dated(accepted_at) -%}
    case when {{ accepted_at }} > {{ workaudit.epoch() }} then {{ accepted_at }} end
{%- endmacro %}
