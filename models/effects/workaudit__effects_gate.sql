-- What fails the audit of effects, and what only warns. Its tests read nothing else, and nothing reads this.
{{ config(enabled=workaudit.audits_effects(), contract={'enforced': true}) }}
{% set write_tools = workaudit.write_tools() %}
{% set no_text = workaudit.null_as('text') %}

with

tools as (
    select * from {{ ref('workaudit', 'workaudit__tools') }}
),

files as (
    {{ workaudit.call_files() }}
),

-- Files that were audited before are not read again, and their calls still count.
unread_tools as (
    select distinct tool_name
    from {{ ref('workaudit', 'hist_workaudit__calls') }}
    where exists (
            select 1 from files
            where state = 'audited before'
        )
),

findings as (
    select
        source,
        tool_name,
        verdict,
        reason,
        absent_fields as detail,
        sum(case when verdict = 'UNVERIFIABLE' then call_count else 1 end) as occurrences,
        next_step
    from {{ ref('workaudit', 'workaudit__duplicate_effects') }}
    where not is_acknowledged
    group by source, tool_name, verdict, reason, absent_fields, next_step

    union all
    select source, tool_name, verdict, field_kind, field_name, count(*) as occurrences, next_step
    from {{ ref('workaudit', 'workaudit__unstable_keys') }}
    where not is_acknowledged
    group by source, tool_name, verdict, field_kind, field_name, next_step
),

-- Ways to find nothing because nothing was looked at.
blind_spots as (
    select {{ no_text }} as tool_name, 'no_calls' as reason, {{ no_text }} as detail
    from {{ workaudit.one_row() }}
    where not (select coalesce(sum(call_count), 0) > 0 from tools)

    union all
    select {{ no_text }} as tool_name, 'unreadable_evidence' as reason, path as detail
    from files
    where state = 'refused'

    {% if not write_tools %}
        -- Only the guard's keys are known to come from the identifying fields.
        union all
        select {{ no_text }} as tool_name, 'no_write_tools' as reason, {{ no_text }} as detail
        from {{ workaudit.one_row() }}
        where exists (select 1 from tools where call_count > guarded_count)
    {% endif %}

    -- A mistyped year or zone would excuse duplicates that have not happened yet. Five minutes allow for clocks.
    union all
    select {{ no_text }} as tool_name, 'since_is_ahead' as reason, {{ no_text }} as detail
    from {{ workaudit.one_row() }}
    where {{ workaudit.is_before_since(workaudit.seconds_after('current_timestamp', 300)) }}

    union all
    select tool_name, 'tool_never_called' as reason, {{ no_text }} as detail
    from tools
    where
        call_count = 0 and not {{ workaudit.has_rule('may_be_idle') }}
        and tool_name not in (select tool_name from unread_tools)

    union all
    select tool_name, 'field_never_occurs' as reason, fields_never_seen as detail
    from tools
    where fields_never_seen is not null
),

raised as (
    select * from findings
    union all
    select
        {{ no_text }} as source,
        tool_name,
        'UNVERIFIABLE' as verdict,
        reason,
        detail,
        1 as occurrences,
        {{ workaudit.effects_next_step('reason') }} as next_step
    from blind_spots
)

select
    source,
    tool_name,
    verdict,
    reason,
    detail,
    cast(occurrences as bigint) as occurrences,
    verdict in ('CONFIRMED', 'POSSIBLE', 'UNVERIFIABLE') or {{ workaudit.is_strict() }} as fails_job,
    next_step
from raised
