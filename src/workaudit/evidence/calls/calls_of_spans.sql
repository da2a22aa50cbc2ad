-- One execution may have several spans: the agent's, an MCP client's, an MCP server's. The innermost is the
-- execution, and knows best how it ended. It takes what it lacks from those around it.
with recursive

calls as not materialized (
    select spans.* replace (coalesce(spans.stated_status, marks.status) as stated_status)
    from spans
    -- Where a span can have no attributes, the guard gives it a child.
    left join (
        select trace_id, parent_id, max(name[11:]) as status from spans
        where name in ('workaudit.replayed', 'workaudit.no_effect', 'workaudit.unknown')
        group by all
    ) as marks on spans.trace_id = marks.trace_id and spans.span_id = marks.parent_id
    where is_call
),

descendants (trace_id, outer_id, span_id) as (
    select calls.trace_id, calls.span_id, spans.span_id
    from calls inner join spans on calls.trace_id = spans.trace_id and calls.span_id = spans.parent_id
    union
    select descendants.trace_id, descendants.outer_id, spans.span_id
    from descendants inner join spans on descendants.trace_id = spans.trace_id and descendants.span_id = spans.parent_id
),

enclosed as (
    from descendants
    union
    -- Two instrumentations of one call, side by side.
    select around.trace_id, around.span_id, within.span_id
    from calls as around
    inner join calls as within using (trace_id, request_id)
    where
        trace_id <> 'chat' and around.started_at <= within.started_at and within.ended_at <= around.ended_at
        and (around.started_at, within.ended_at, around.span_id) < (within.started_at, around.ended_at, within.span_id)
        and (within.trace_id, within.span_id, around.span_id) not in (from descendants)
),

same_call as (
    select around.*, enclosed.span_id as inner_id
    from enclosed
    inner join calls as around on enclosed.trace_id = around.trace_id and enclosed.outer_id = around.span_id
    inner join calls as within on enclosed.trace_id = within.trace_id and enclosed.span_id = within.span_id
    where
        -- Both may be spellings of one write tool.
        loose_name(within.tool_name) = loose_name(around.tool_name)
        and (
            within.is_server or within.arguments is null or within.arguments = around.arguments
            or within.request_id = around.request_id
        )
        -- Spans that name each other as parents must not cancel each other out.
        and (around.trace_id, within.span_id, around.span_id) not in (from descendants)
),

around_innermost as (
    select *, count(distinct inner_id) over (partition by trace_id, span_id) = 1 as is_sole
    from same_call
    where (trace_id, inner_id) not in (select trace_id, span_id from same_call)
),

-- A transcript names a call by the provider's id, where that is unique. A span of that call says more,
-- unless it shows no run: a call that was held for approval may have run untraced.
traced_requests as (
    select tool_name, request_id from calls
    where
        trace_id <> 'chat' and request_id is not null and arguments is not null
        and coalesce(stated_status, seen_status) not in ('no_effect', 'held', 'refused')
),

inherited as (
    select
        trace_id,
        inner_id as span_id,
        arg_max(arguments, started_at) as arguments,
        arg_max(idempotency_key, started_at) as idempotency_key,
        arg_max(request_id, started_at) as request_id,
        arg_max(scope, started_at) as scope,
        arg_max(conversation_id, started_at) as conversation_id,
        -- A span around two executions reports the outcome of only one.
        arg_max(stated_status, started_at) filter (is_sole) as stated_status,
        arg_max(receipt_id, started_at) filter (is_sole) as receipt_id,
        arg_max(result, started_at) filter (is_sole) as result
    from around_innermost
    group by trace_id, inner_id
)

select
    calls.tool_name,
    -- Not gen_ai.tool.call.id: a framework's own retry keeps it, and some models number every call 0.
    calls.trace_id || '/' || calls.span_id as call_id,
    calls.started_at,
    calls.ended_at,
    -- An earlier audit may have taken an outer span for the execution, so these are loaded too.
    case
        when (calls.trace_id, calls.span_id) in (select trace_id, span_id from same_call) then 'enclosing'
        when calls.trace_id = 'chat' and (calls.tool_name, calls.request_id) in (from traced_requests) then 'enclosing'
        else coalesce(calls.stated_status, inherited.stated_status, calls.seen_status)
    end as status,
    coalesce(calls.arguments, inherited.arguments) as arguments,
    coalesce(calls.idempotency_key, inherited.idempotency_key) as idempotency_key,
    coalesce(calls.receipt_id, inherited.receipt_id) as receipt_id,
    -- "ok" twice says nothing of a replay. The same id twice may. The loader digests this.
    case
        when regexp_matches(coalesce(calls.result, inherited.result), '\d') then coalesce(calls.result, inherited.result)
    end as result_digest,
    coalesce(calls.scope, inherited.scope) as scope,
    coalesce(calls.conversation_id, inherited.conversation_id) as conversation_id,
    coalesce(calls.request_id, inherited.request_id) as request_id,
    calls.trace_id,
    calls.span_id,
    calls.file_number
from calls
left join inherited using (trace_id, span_id)

union all by name
select tool_name, trace_id || '/' || span_id as call_id, started_at, ended_at, 'not_understood' as status,
    trace_id, span_id, file_number
from spans as puzzles
where
    is_puzzle
    and not exists (select 1 from descendants where trace_id = puzzles.trace_id and span_id = puzzles.span_id)
    and not exists (select 1 from calls where trace_id = puzzles.trace_id and parent_id = puzzles.span_id)
