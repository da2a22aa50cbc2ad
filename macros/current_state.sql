{#
    The one snapshot that speaks for each source. As in the gate, its newest does, and so does whatever was
    newest in the evidence of its last audit. The worst of those wins, so that no all-clear hides it.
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
                    recency,
                    snapshot_id
            ) as precedence
        from (
            select
                snapshots.*,
                rank() over (partition by source order by is_ahead, cutoff_at desc nulls last) as recency,
                max(cutoff_at) over (partition by source, rows_audit_id, is_ahead) as newest_in_its_audit,
                max(rows_audit_id) over (partition by source) as last_audit_id
            from ({{ workaudit.current_snapshots(history) }}) as snapshots
        ) as dated
        where recency = 1 or (rows_audit_id = last_audit_id and coalesce(cutoff_at = newest_in_its_audit, true))
    ) as ranked
    where precedence = 1
{%- endmacro %}
