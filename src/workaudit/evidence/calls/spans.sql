-- OTLP JSON documents as one row for each span. Spans that are no tool call keep only their place in the trace.

create or replace temporary macro text_of(pairs, name) as nullif(pairs.texts[list_position(pairs.names, name)], '');

-- A span may follow several conventions: OpenTelemetry's, OpenInference's, OpenLLMetry's, those of Google's ADK and of
-- pydantic-ai before 1. The first that gives a part counts. The kind is null for a span that states none.
create or replace temporary macro stated_kind(pairs) as
list_bool_or([
    text_of(pairs, 'gen_ai.operation.name') = 'execute_tool', text_of(pairs, 'openinference.span.kind') = 'TOOL',
    text_of(pairs, 'traceloop.span.kind') = 'tool'
]);

create or replace temporary macro stated_reply(pairs) as
text_of(pairs, 'gen_ai.operation.name') in ('chat', 'text_completion', 'generate_content')
or text_of(pairs, 'openinference.span.kind') = 'LLM';

create or replace temporary macro stated_tool_name(pairs) as
coalesce(text_of(pairs, 'gen_ai.tool.name'), text_of(pairs, 'tool.name'), text_of(pairs, 'traceloop.entity.name'));

create or replace temporary macro stated_arguments(pairs) as
coalesce(
    text_of(pairs, 'gen_ai.tool.call.arguments'), text_of(pairs, 'input.value'), text_of(pairs, 'traceloop.entity.input'),
    text_of(pairs, 'gcp.vertex.agent.tool_call_args'), text_of(pairs, 'tool_arguments')
);

create or replace temporary macro stated_result(pairs) as
coalesce(
    text_of(pairs, 'gen_ai.tool.call.result'), text_of(pairs, 'output.value'), text_of(pairs, 'traceloop.entity.output'),
    text_of(pairs, 'gcp.vertex.agent.tool_response'), text_of(pairs, 'tool_response')
);

create or replace temporary macro span_time(nanoseconds) as make_timestamptz(nullif(nanoseconds, 0) // 1000);

-- Exporters write one id in hexadecimal, with 0x or without its leading zeros, or in base64.
create or replace temporary macro hex_id(id, digits) as
case
    when id like '%=' then coalesce(lower(hex(try(from_base64(id)))), id)
    when id ^@ '0x' then id[3:]
    when length(id) = digits then lower(id)
    when length(id) between 12 and digits and regexp_full_match(id, '[0-9a-f]+') then lpad(id, digits, '0')
    else nullif(id, '')
end;

-- OpenLLMetry wraps the arguments of a LangChain tool, and of a function that it decorates.
create or replace temporary macro unwrapped(arguments) as
coalesce(
    case
        when arguments ^@ '{"input_str": ' then try(arguments ->> 'inputs')
        when arguments ^@ '{"args": [], "kwargs": {' then try(arguments ->> 'kwargs')
    end,
    arguments
);

-- The ToolMessage of LangChain, as OpenInference and OpenLLMetry record it.
create or replace temporary macro tool_message(result) as
case
    when contains(result, '"tool_call_id"') then try(coalesce(
        result -> '$.output.kwargs', result -> '$.data', case when (result ->> 'type') = 'tool' then json(result) end
    ))
end;

-- The calls in a model's reply, which is either JSON or an attribute for each part of each call.
create or replace temporary macro asked_in(pairs) as
coalesce(
    [
        {'id': part ->> 'id', 'name': part ->> 'name', 'arguments': part ->> 'arguments'}
        for part in try(json_extract(text_of(pairs, 'gen_ai.output.messages'), '$[*].parts[*]'))
        if (part ->> 'type') = 'tool_call'
    ],
    [
        {
            'id': text_of(pairs, regexp_replace(key, '(function\.)?name$', 'id')),
            'name': text_of(pairs, key),
            'arguments': text_of(pairs, key[:-5] || 'arguments')
        }
        for key in pairs.names
        if key like '%.tool_calls.%.name' and (key ^@ 'llm.output_messages.' or key ^@ 'gen_ai.completion.')
    ]
);

-- The ids of the calls whose answers a model is given, or a step of an agent returns.
create or replace temporary macro answers_in(pairs) as
list_concat(
    [pair[2] for pair in list_zip(pairs.names, pairs.texts) if pair[1] like '%.tool_call_id'],
    [
        part ->> 'id' for part in try(json_extract(text_of(pairs, 'gen_ai.input.messages'), '$[*].parts[*]'))
        if (part ->> 'type') = 'tool_call_response'
    ],
    [split_part(rest, '"', 2) for rest in split(stated_result(pairs), '"tool_call_id":')[2:]]
);

-- Those of them whose answer only stands in for a result.
create or replace temporary macro placeholders_in(pairs) as
list_concat(
    [
        text_of(pairs, regexp_replace(pairs.names[place], 'content.*', 'tool_call_id'))
        for value, place in pairs.texts if regexp_matches(value, '^' || placeholder())
    ],
    [
        part ->> 'id' for part in try(json_extract(text_of(pairs, 'gen_ai.input.messages'), '$[*].parts[*]'))
        if regexp_matches(coalesce(part ->> 'response', part ->> 'result'), '^' || placeholder())
    ],
    regexp_extract_all(stated_result(pairs), '"content": ?"' || placeholder() || '.*?"tool_call_id": ?"([^"]+)"', 1)
);

create or replace temporary macro spans_of(documents, write_tools) as table
with

parsed as (
    select from_json(decode(document), '{"resourceSpans": [{"scopeSpans": [{"scope": {"name": "text"}, "spans": [{
        "traceId": "text", "spanId": "text", "parentSpanId": "text", "name": "text", "kind": "text",
        "startTimeUnixNano": "bigint", "endTimeUnixNano": "bigint", "status": {"code": "text", "message": "text"},
        "events": [{"attributes": [{"key": "text", "value": {"stringValue": "text"}}]}],
        "attributes": [{"key": "text", "value": {"stringValue": "text", "intValue": "text"}}]
    }]}]}]}').resourceSpans as resources, file_number
    from query_table(documents)
),

scopes as (
    select unnest(resource.scopeSpans) as library, file_number
    from (select unnest(resources) as resource, file_number from parsed)
),

opened as (
    select
        span.*,
        library_name,
        file_number,
        concat(span.status.message, [
            pair.value.stringValue for pair in flatten([event.attributes for event in span.events])
            if pair.key = 'exception.type'
        ]::text) as failure,
        {
            'names': list_transform(span.attributes, lambda pair: pair.key),
            'texts': list_transform(span.attributes, lambda pair: coalesce(pair.value.stringValue, pair.value.intValue))
        } as pairs
    from (select unnest(library.spans) as span, library.scope.name as library_name, file_number from scopes)
),

stated as (
    select
        *,
        stated_kind(pairs) as kind_is_call,
        coalesce(stated_reply(pairs), false) as is_reply,
        text_of(pairs, 'gen_ai.tool.name') is not null as names_a_tool
    from opened
),

sorted as (
    select
        *,
        coalesce(kind_is_call, names_a_tool) as is_call,
        case when coalesce(kind_is_call, names_a_tool) then stated_result(pairs) end as whole_result,
        -- A span of no known kind is a puzzle if it has a tool's name or arguments, or is named after a write tool.
        case when kind_is_call is null and not names_a_tool then [
            key for key in pairs.names
            if regexp_full_match(key, '(?i)(\D*[._])?tool[._]?(call[._]?)?(name|args|arguments|input)')
        ] end as hints
    from stated
),

hinted as (
    select
        *,
        case when hints is not null then coalesce(
            text_of(pairs, [hint for hint in hints if hint ilike '%name'][1]),
            [
                tool for tool in write_tools
                if name = tool or (contains(name, tool) and (len(hints) > 0 or name ilike '%tool%'))
            ][1]
        ) end as hinted_name,
        case when is_call then stated_arguments(pairs) end as whole_arguments,
        tool_message(whole_result) as message
    from sorted
)

select
    hex_id(traceId, 32) as trace_id,
    hex_id(spanId, 16) as span_id,
    hex_id(parentSpanId, 16) as parent_id,
    name,
    is_call,
    is_reply,
    -- A model also gives its structured output as a call, which nothing answers.
    case
        when is_reply and not contains(
            concat(text_of(pairs, 'metadata'), text_of(pairs, 'llm.invocation_parameters')), 'structured_output_format'
        ) then [call for call in asked_in(pairs) if not call.name ^@ 'final_result']
    end as asked,
    case when kind_is_call is false then answers_in(pairs) end as answers,
    case when len(answers) > 0 then placeholders_in(pairs) end as placeholders,
    -- LangGraph waits for a person by raising, and pydantic-ai by returning the calls to approve.
    regexp_matches(failure, 'GraphInterrupt|Interrupt\(value')
    or coalesce(contains(text_of(pairs, 'final_result'), '"approvals":'), false) as is_pause,
    coalesce(hinted_name is not null or len(hints) > 0, false) as is_puzzle,
    coalesce(kind in ('2', '2.0') or kind ilike '%server', false) as is_server,
    case
        when is_call then coalesce(stated_tool_name(pairs), case when name ^@ 'execute_tool ' then name[14:] end)
        else hinted_name
    end as tool_name,
    coalesce(text_of(pairs, 'gen_ai.tool.call.id'), message ->> 'tool_call_id') as request_id,
    span_time(startTimeUnixNano) as started_at,
    span_time(endTimeUnixNano) as ended_at,
    unwrapped(whole_arguments) as arguments,
    coalesce(message ->> 'content', whole_result) as result,
    case
        when text_of(pairs, 'pydantic_ai.tool.failure_stage') = 'validation' then 'no_effect'
        when text_of(pairs, 'pydantic_ai.tool.deferral.name') = 'ApprovalRequired' then 'held'
        when text_of(pairs, 'pydantic_ai.tool.deferral.name') is not null then 'deferred'
        when is_pause then 'deferred'
        when regexp_matches(failure, 'CancelledError|Function span cancelled') then 'unanswered'
        when status.code in ('2', '2.0', 'STATUS_CODE_ERROR') or text_of(pairs, 'error.type') is not null
            then if(
                regexp_matches(concat(text_of(pairs, 'error.type'), status.message), '(?i)time(d )?out'),
                'timeout',
                'error'
            )
        -- A guard's on_refusal returns its refusals as the tool's result.
        when result ^@ 'Outcome unknown: ' then 'unknown'
        when regexp_matches(result, 'Replay: \S+ was not run again\. This is the result of the same action') then 'replayed'
        when
            result ^@ (tool_name || ' was not run')
            or (result ^@ (tool_name || ' ') and regexp_matches(result, ' \(key [0-9a-f]{64}\)\.$'))
            then 'no_effect'
        when text_of(pairs, 'workaudit.chat.status') is not null then text_of(pairs, 'workaudit.chat.status')
        when ended_at is null then 'running'
        -- A failure that was handled, and handed to the model as the result.
        when (message ->> 'status') = 'error' or regexp_matches(result, '"is_?[eE]rror": ?true') then 'error'
        -- OpenAI Agents has no other sign of a call that waits for approval.
        when result is null and whole_arguments is not null and regexp_matches(library_name, 'openai.agents') then 'deferred'
        else 'completed'
    end as seen_status,
    text_of(pairs, 'workaudit.status') as stated_status,
    text_of(pairs, 'workaudit.idempotency_key') as idempotency_key,
    [if(is_unset(receipt), null, receipt) for receipt in [text_of(pairs, 'workaudit.receipt_id')]][1] as receipt_id,
    text_of(pairs, 'workaudit.scope') as scope,
    coalesce(
        text_of(pairs, 'gen_ai.conversation.id'), text_of(pairs, 'session.id'),
        text_of(pairs, 'traceloop.association.properties.thread_id')
    ) as conversation_id,
    file_number
from hinted;
