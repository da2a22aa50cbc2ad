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

first_answers as (
    select pairs.request, arg_min(executions.trace_id, executions.started_at) as trace_id
    from pairs inner join executions on pairs.execution = executions.call_id
    group by pairs.request
),

asked as (
    select requests.*, first_answers.trace_id as answered_in
    from requests
    left join first_answers on requests.call_id = first_answers.request
    where requests.call_id in (select request from pairs)
),

-- A tool that has no spans, or a person who rejects the call, answers only in the messages.
told as (
    select asked.call_id, min(answers.ended_at) as told_at
    from asked
    inner join (select *, unnest(answers) as request_id from spans where len(answers) > 0) as answers using (request_id)
    where
        asked.answered_in is null and answers.ended_at >= asked.ended_at and answers.span_id <> asked.span_id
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
    told.told_at,
    -- Runs that are both called from an untraced service have the same top.
    not runs.has_ended and asked.trace_id is distinct from answered_in
    and not coalesce(list_has_any(runs.tops, answering.tops), false) as is_cut_off,
    coalesce(conversations.last_run_at > runs.ended_at, false) as has_gone_on,
    runs.is_paused or runs.is_only_replies as may_wait,
    runs.has_ended,
    runs.ended_at as run_ended_at
from asked
inner join runs using (trace_id)
left join runs as answering on asked.answered_in = answering.trace_id
left join told using (call_id)
left join conversations on asked.conversation_id = conversations.conversation_id;
