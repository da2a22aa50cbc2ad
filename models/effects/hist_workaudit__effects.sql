-- A finding is stored when it opens or changes, and once more without a verdict when it clears.
{{ config(
    enabled=workaudit.audits_effects(), materialized='incremental', incremental_strategy=workaudit.appending(),
    full_refresh=false, on_schema_change='append_new_columns',
) }}
{% call set_sql_header(config) %}{{ workaudit.effects_header() }}{% endcall %}
{% set findings = ref('workaudit', 'int_workaudit__effect_findings') %}
{% set no_text = workaudit.null_as('text') %}
{% set described = [
    'scope', 'first_call_id', 'reason', 'absent_fields', 'call_count', 'effect_count', 'call_ids', 'receipt_ids',
    'idempotency_key', 'first_started_at', 'last_started_at', 'intent', 'likeness',
] | join(', ') %}
{% set compared = ['reason', 'call_count', 'effect_count', 'call_ids', 'intent', 'last_started_at'] %}
{% set is_same = 'standing.source = findings.source and standing.tool_name = findings.tool_name'
    ~ ' and standing.work_id = findings.work_id' %}

with

{% if is_incremental() %}
    standing as (
        select *
        from (
            select *, row_number() over (partition by source, tool_name, work_id order by audit_id desc) as place
            from {{ this }}
        ) as versions
        where place = 1 and verdict is not null
    ),
{% endif %}

changes as (
    select source, tool_name, work_id, verdict, {{ described }}, identifying_fields, found_in
    from {{ findings }} as findings
    {% if is_incremental() %}
        where
            not exists (
                select 1 from standing
                where {{ is_same }} and not {{ workaudit.differ('standing', 'findings', compared) }}
            )

        union all
        select source, tool_name, work_id, {{ no_text }}, {{ described }}, {{ no_text }}, {{ no_text }}
        from standing
        where not exists (select 1 from {{ findings }} as findings where {{ is_same }})
    {% endif %}
)

select
    source,
    tool_name,
    work_id,
    verdict,
    {{ described }},
    {{ workaudit.next_effects_audit() }} as audit_id,
    {{ workaudit.now() }} as audited_at,
    (select max(job) from ({{ workaudit.call_files() }}) as files) as job,
    identifying_fields,
    found_in
from changes
{{ workaudit.nothing_if_dry() }}
