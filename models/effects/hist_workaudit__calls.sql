-- Every call to a write tool that an audit has seen, stored again only when a record of it says something new.
{{ config(
    enabled=workaudit.audits_effects(), materialized='incremental', incremental_strategy=workaudit.appending(),
    full_refresh=false, on_schema_change='append_new_columns',
) }}
{% call set_sql_header(config) %}{{ workaudit.effects_header() }}{% endcall %}
{% set compared = ['scope', 'status', 'receipt_id', 'result_digest', 'intent', 'likeness', 'problem'] %}

with

calls as (
    select * from {{ ref('workaudit', 'int_workaudit__calls') }}
    where is_write
),

{% if is_incremental() %}
    -- An earlier release may have stored a placeholder as a receipt.
    seen_again as (
        select *, {{ workaudit.real_receipt('receipt_id') }} as real_receipt_id from {{ this }}
        where call_id in (select call_id from calls)
    ),

    remembered as (
        {{ workaudit.remembered_calls(this, 'seen_again') }}
    ),

    {% set is_known %}
        {{ workaudit.is_same_call('remembered', 'calls') }}
        and remembered.identified_by = calls.identified_by and not remembered.is_reread
        and {{ workaudit.is_same_start('remembered', 'calls') }}
        and (
            not {{ workaudit.differ('remembered', 'calls', compared) }}
            -- An older export, or part of a trace, knows less than is known already.
            or remembered.status = 'enclosing'
            or (calls.status = 'running' and remembered.status <> 'running')
            or (calls.ended_at < remembered.ended_at and calls.receipt_id is null)
            or (calls.receipt_id is null and remembered.real_receipt_id is not null)
            or (
                calls.problem is not null and calls.problem not in ('call_id_reused', 'field_given_twice')
                and remembered.problem is null
            )
        )
    {% endset %}
    changed as (
        {{ workaudit.unmatched('calls', 'calls', 'remembered', 'remembered', is_known) }}
    ),

    -- A transcript's call may be stored under its id alone, without the @ and its conversation.
    {% set is_stored_bare %}
        bare.call_id = changed.bare_id and bare.source = changed.source and bare.intent = changed.intent
        and coalesce(bare.result_digest = changed.result_digest, true)
    {% endset %}
    named as (
        select
            *,
            case when call_id like 'chat/%@%' then {{ dbt.split_part('call_id', "'@'", 1) | trim }} end as bare_id
        from changed
    ),

    news as (
        {{ workaudit.unmatched('named', 'changed', this, 'bare', is_stored_bare) }}
    ),

    earlier as (
        select
            source, tool_name, call_id, min(started_at) as started_at,
            {{ workaudit.any_row("is_id_reused or problem = 'call_id_reused'") }} as is_id_reused
        from seen_again
        where call_id in (select call_id from news)
        group by source, tool_name, call_id
    ),
{% else %}
    news as (
        select * from calls
    ),

    earlier as (
        select source, tool_name, call_id, started_at, false as is_id_reused from calls
        where false
    ),
{% endif %}

numbered as (
    select {{ workaudit.next_effects_audit() }} as audit_id
)

select
    numbered.audit_id,
    {% for name in ['source', 'tool_name', 'call_id', 'started_at', 'ended_at', 'from_guard', 'may_have_effect',
        'idempotency_key', 'arguments_digest', 'identified_by', 'absent_fields'] + compared %}
        news.{{ name }},
    {% endfor %}
    earlier.call_id is not null as is_revision,
    -- An id stays reused when its other rows have left the export.
    coalesce(earlier.is_id_reused, false) or not {{ workaudit.is_same_start('earlier', 'news') }} as is_id_reused,
    news.found_in
from news
cross join numbered
left join earlier on {{ workaudit.is_same_call('earlier', 'news') }}
{{ workaudit.nothing_if_dry() }}
