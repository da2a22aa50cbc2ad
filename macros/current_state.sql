{#
    The one snapshot that speaks for each source: its newest. A snapshot with no cutoff may be the newest
    until the source is audited again, and among equals the worst wins, so that no all-clear hides it.
#}
{% macro speaking_snapshots(history) -%}
    select *
    from (
        select
            dated.*,
            row_number() over (
                partition by source
                order by
                    case when open_count > 0 then 0 when not is_coherent then 1 else 2 end,
                    case when verdict = 'CONSERVED' then 1 else 0 end,
                    snapshot_id
            ) as precedence
        from (
            select
                snapshots.*,
                max(cutoff_at) over (partition by source) as newest_cutoff_at,
                max(rows_audit_id) over (partition by source) as last_audit_id
            from ({{ workaudit.current_snapshots(history) }}) as snapshots
        ) as dated
        where cutoff_at = newest_cutoff_at or (cutoff_at is null and rows_audit_id = last_audit_id)
    ) as ranked
    where precedence = 1
{%- endmacro %}
