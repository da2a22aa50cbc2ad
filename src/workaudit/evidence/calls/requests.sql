-- What models asked for, beside the executions of calls_of_spans.sql.

create or replace temporary table requests as
select distinct on (call_id)
    trace_id || '/' || span_id || '#' || place as call_id,
    asked[place].name as tool_name,
    nullif(asked[place].id, '') as request_id,
    asked[place].arguments as arguments,
    trace_id, span_id, parent_id, conversation_id, scope, started_at, ended_at, file_number
from (select *, generate_subscripts(asked, 1) as place from spans where len(asked) > 0 and started_at is not null)
where asked[place].name is not null;

create or replace temporary macro arguments_hash(arguments) as
case when arguments ^@ '{' and json_valid(arguments) then hash(json(arguments)) end;

create or replace temporary view steps as
select
    true as is_request, call_id, tool_name, request_id, arguments_hash(arguments), trace_id, conversation_id,
    cast(timezone('UTC', started_at) as timestamp) as started_at, timezone('UTC', ended_at), 'running'
from requests
union all (
    select distinct on (call_id)
        false, call_id, tool_name, request_id, arguments_hash(arguments), trace_id, conversation_id,
        timezone('UTC', started_at), timezone('UTC', ended_at), status
    from executions
    where status not in ('enclosing', 'not_understood') and started_at is not null and tool_name is not null
    order by call_id, ended_at desc nulls last
);

-- A span is exported when it ends, so the trace of a run that was killed, or still runs, lacks its top.
create or replace temporary view runs as
select
    trace_id,
    max(conversation_id) as conversation_id,
    min(started_at) as started_at,
    max(ended_at) as ended_at,
    bool_or(is_pause) as is_paused,
    bool_or(parent_id is null or is_server) as has_ended,
    bool_and(is_reply) as is_only_replies,
    list(distinct name) filter ((trace_id, parent_id) not in (select trace_id, span_id from spans)) as tops
from spans
where trace_id <> 'chat'
group by trace_id;

create or replace temporary table pairs (request text, execution text);

-- How each request stands.
create or replace temporary view standings as
with

carried_out as (
    select
        pairs.request,
        arg_min(executions.trace_id, executions.started_at) as trace_id,
        bool_and(executions.status in ('held', 'deferred', 'unanswered')) as has_no_result,
        bool_or(executions.status = 'unanswered') as was_cancelled,
        max(executions.ended_at) as ended_at
    from pairs inner join executions on pairs.execution = executions.call_id
    group by pairs.request
),

asked as (
    select
        requests.*,
        carried_out.trace_id as answered_in,
        carried_out.has_no_result is not false as is_open,
        carried_out.was_cancelled,
        greatest(requests.started_at, requests.ended_at, carried_out.ended_at) as last_seen_at
    from requests
    left join carried_out on requests.call_id = carried_out.request
    where requests.call_id in (select request from pairs)
),

-- A tool that has no spans, or a person who rejects the call, answers only in the messages.
told as (
    select asked.call_id, bool_or(list_contains(answers.placeholders, request_id)) is not true as has_answer
    from asked
    inner join (select *, unnest(answers) as request_id from spans where len(answers) > 0) as answers using (request_id)
    where
        asked.is_open and answers.ended_at >= asked.last_seen_at and answers.span_id <> asked.span_id
        and (
            answers.trace_id = asked.trace_id or answers.conversation_id = asked.conversation_id
            or (asked.conversation_id is null and length(request_id) >= 16)
        )
    group by asked.call_id
),

conversations as (
    select conversation_id, max(started_at) as last_run_at from runs where has_ended group by conversation_id
)

select
    asked.*,
    -- Runs that are both called from an untraced service have the same top.
    not runs.has_ended and asked.trace_id is distinct from answered_in
    and not coalesce(list_has_any(runs.tops, answering.tops), false) as is_cut_off,
    greatest(runs.ended_at, asked.last_seen_at) as run_ended_at,
    -- Of a request that has no result in a span.
    case
        when told.has_answer then if(asked.was_cancelled, 'failed', 'completed')
        when not told.has_answer or asked.was_cancelled or conversations.last_run_at > run_ended_at then 'unanswered'
        when answered_in is not null or runs.is_paused or runs.is_only_replies then 'paused'
        when runs.has_ended then 'unanswered'
        else 'started'
    end as standing
from asked
inner join runs using (trace_id)
left join runs as answering on asked.answered_in = answering.trace_id
left join told using (call_id)
left join conversations on asked.conversation_id = conversations.conversation_id;
