-- name: standings
select call_id, standing, timezone('UTC', if(standing = 'unanswered', run_ended_at, last_seen_at))
from standings
where is_open

-- name: callers
-- The nearest tool call around each request and execution.
with recursive

within (trace_id, span_id, is_call, caller) as (
    select spans.trace_id, spans.span_id, spans.is_call, executions.call_id
    from executions inner join spans on executions.trace_id = spans.trace_id and executions.span_id = spans.parent_id
    where executions.status <> 'enclosing'
    union
    select spans.trace_id, spans.span_id, spans.is_call, within.caller
    from within inner join spans on within.trace_id = spans.trace_id and within.span_id = spans.parent_id
    where not within.is_call
)

select trace_id || '/' || span_id, min(caller) from within group by all

-- name: others
-- The calls of transcripts, of which a log of requests has many copies, and spans that are not understood.
select
    call_id,
    any_value(tool_name),
    min(conversation_id) filter (conversation_id not like '#%'),
    timezone('UTC', min(started_at)),
    arg_min(status, coalesce(list_position(['unanswered', 'running'], status), 0))
from executions
where status <> 'enclosing' and (started_at is null or tool_name is null or status = 'not_understood')
group by call_id

-- name: last_time
select timezone('UTC', max(coalesce(ended_at, started_at))), bool_or(trace_id = 'chat') from spans
