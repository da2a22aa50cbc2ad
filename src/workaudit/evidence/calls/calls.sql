-- Each execution, and each request that may have been carried out unseen.
with

asked_for as (
    select pairs.execution as call_id, any_value(requests.arguments) as arguments
    from pairs inner join requests on pairs.request = requests.call_id
    group by pairs.execution
),

calls as (
    select
        executions.* exclude (request_id, span_id) replace (
            case when status = 'held' then 'no_effect' when status in ('deferred', 'unanswered') then 'unknown' else status end
                as status,
            -- OpenInference records a tool's only argument without its name.
            if(executions.arguments ^@ '{', executions.arguments, coalesce(asked_for.arguments, executions.arguments)) as arguments,
            nullif(trace_id, 'chat') as trace_id
        )
    from executions
    left join asked_for using (call_id)

    union all by name
    select
        tool_name, call_id, started_at, arguments, scope, conversation_id, trace_id, file_number,
        case
            when is_cut_off then 'unknown'
            -- An earlier audit may have seen it unanswered, so it is loaded too.
            when answered_in is not null then 'enclosing'
            when (tool_name, request_id) in (select tool_name, request_id from executions where trace_id = 'chat') then 'enclosing'
            when tool_name not in (select tool_name from executions where trace_id <> 'chat' and tool_name is not null) then 'unknown'
            when standing in ('completed', 'paused') then 'no_effect'
            else 'unknown'
        end as status
    from standings
)

-- Not every warehouse can keep a NUL.
select
    replace(columns('_id$|^tool_name$|^scope$'), chr(0), '\x00'),
    started_at, ended_at, status, arguments, idempotency_key, result_digest, file_number
from calls
