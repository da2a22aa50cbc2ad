{# Each id of this run's snapshots. Those that simply completed in a log are not copied to int_workaudit__ids. #}
{% macro every_id() -%}
    {%- set ids = workaudit.whole(ref('workaudit', 'int_workaudit__ids')) -%}
    {%- if workaudit.has_sources('events') -%}
        (
            select * from {{ ids }}
            union all
            select {{ workaudit.small('cuts') }}
                cuts.audit_id,
                cuts.cut_number,
                ids.namespace,
                ids.work_id,
                {{ workaudit.bits('acceptance') }} + {{ workaudit.bits_of_row("'completed'") }},
                ids.accepted_at,
                ids.task
            from {{ workaudit.whole(ref('workaudit', 'int_workaudit__log_ids')) }} as ids
            inner join {{ workaudit.whole(ref('workaudit', 'int_workaudit__cuts')) }} as cuts
                on ids.snapshot_id = cuts.snapshot_id
            where ids.completed_at is not null
        )
    {%- else -%}
        {{ ids }}
    {%- endif -%}
{%- endmacro %}
