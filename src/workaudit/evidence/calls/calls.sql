-- Each execution, and each request that may have been carried out unseen.
with

asked_for as (
    select pairs.execution as call_id, any_value(requests.arguments) as arguments
    from pairs inner join requests on pairs.request = requests.call_id
    group by pairs.execution
)

select
    executions.* exclude (request_id, span_id) replace (
        case status when 'held' then 'no_effect' when 'deferred' then 'unknown' when 'unanswered' then 'unknown' else status end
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
        when told_at is not null or (may_wait and not has_gone_on) then 'no_effect'
        else 'unknown'
    end as status
from standings
