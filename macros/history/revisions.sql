{#
    The revisions whose rows count. A correction withdraws the earlier revisions of its snapshot, which is known by
    its source, id and cutoff. Reading a log again since some time withdraws all from that time on.
#}
{% macro live_revisions(snapshots) -%}
    {%- set of_snapshot = 'over (partition by source, snapshot_id, cutoff_at)' -%}
    select *
    from (
        select
            revisions.*,
            revision = max(revision) {{ of_snapshot }} as is_current,
            max(case when is_correction then revision else 0 end) {{ of_snapshot }} as corrected_by,
            min(withdraws_from) over (
                partition by source order by revision desc rows between unbounded preceding and 1 preceding
            ) as withdrawn_from
        from {{ snapshots }} as revisions
    ) as revisions
    where revision >= corrected_by and not coalesce(cutoff_at >= withdrawn_from, false)
{%- endmacro %}


{# The last word on each snapshot. Pruned ones are among them. #}
{% macro current_snapshots(snapshots) -%}
    {{ workaudit.live_revisions(snapshots) }} and is_current
{%- endmacro %}


{#
    Which snapshots decide a source's status: its newest, and its newest coherent one, whose findings stand.
    Ties all decide. One with no cutoff, or ahead of the clock, supersedes nothing, and decides while it is in
    the source's last evidence and no real one has overtaken it.
#}
{% macro standing_snapshots(snapshots) -%}
    select
        ranked.*,
        is_newest or is_last_coherent or (
            read_audit_id = last_read
            and (cutoff_at is null or (is_ahead and coalesce(cutoff_at > last_cutoff_at, true)))
        ) as decides
    from (
        select
            kept.*,
            rank() over (partition by source order by is_ahead asc, cutoff_at desc nulls last) = 1 as is_newest,
            is_coherent and cutoff_at = max(case when is_coherent then cutoff_at end) over (partition by source)
                as is_last_coherent,
            max(case when not is_ahead then cutoff_at end) over (partition by source) as last_cutoff_at,
            max(read_audit_id) over (partition by source) as last_read
        from ({{ workaudit.current_snapshots(snapshots) }}) as kept
        where pruned is null
    ) as ranked
{%- endmacro %}


{# Every snapshot that history shows, and whether it decides its source's status. #}
{% macro standing() -%}
(
    {{ workaudit.standing_snapshots(ref('workaudit', 'hist_workaudit__snapshots')) }}
)
{%- endmacro %}


{#
    A query: each id's last row of `endings` or `owed` among those revisions, with its revision's source and cutoff.
    Few rows replace another, so this is a small join where a window would sort every id.
#}
{% macro latest(table, revisions, source='source') -%}
    select {{ workaudit.small('revisions') }} revisions.{{ source }}, revisions.cutoff_at as stored_at, stored.*
    from {{ table }} as stored
    inner join {{ revisions }} as revisions on stored.revision = revisions.revision
    left join (
        select revisions.{{ source }}, later.namespace, later.work_id, max(later.revision) as revision
        from {{ table }} as later
        inner join {{ revisions }} as revisions on later.revision = revisions.revision
        where later.replaces
        group by revisions.{{ source }}, later.namespace, later.work_id
    ) as lasts
        on
            revisions.{{ source }} = lasts.{{ source }}
            and stored.namespace = lasts.namespace and stored.work_id = lasts.work_id
    where coalesce(stored.revision >= lasts.revision, true)
{%- endmacro %}


{# The same, of what this audit continues from. #}
{% macro remembered(name) -%}
(
    {{ workaudit.latest(workaudit.stored(name), ref('workaudit', 'int_workaudit__revisions'), 'source_number') }}
)
{%- endmacro %}


{# Two tables' rows are of one id. Within an audit, a number stands for the source. #}
{% macro same_id(one, other, source='source_number') -%}
    {{ one }}.{{ source }} = {{ other }}.{{ source }}
    and {{ one }}.namespace = {{ other }}.namespace
    and {{ one }}.work_id = {{ other }}.work_id
{%- endmacro %}
