"""The shapes in which spans and transcripts are saved, each turned into OTLP's."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from workaudit.evidence.calls import messages, transcripts
from workaudit.evidence.calls.messages import Answer, Call, Json

_EPOCH = datetime.fromtimestamp(0, UTC)


def resources_in(value: Any) -> list[Json] | None:
    """The resourceSpans for the spans in a JSON value, wherever they lie. None if it is no export of spans."""
    match value:
        case str() | int() | float() | None:
            return None
        case {"resourceSpans": list(resources)} | {"batches": list(resources)}:  # The last is Tempo's.
            return resources
        case {"resource_spans": list()}:
            return list(_camel(value)["resourceSpans"])
        case {"resourceMetrics": _} | {"resourceLogs": _} | {"object": "trace"} | {"data": []}:
            return []
        case {"traceID": _, "spans": list(spans)}:
            return [resource for span in spans for resource in _jaeger(span)]
        case {"context": {"trace_id": _, "span_id": _}}:
            return _console(value)
        case {"object": "trace.span"}:
            return _openai_agents(value)
        case {"traceId": _, "type": str(), "startTime": _} | {"trace_id": _, "type": str(), "start_time": _}:
            return _langfuse({_camel_name(name): part for name, part in value.items()})
        case {"sessionId": session, "observations": [dict(), *_] as observations}:
            return resources_in([{"sessionId": session} | observation for observation in observations])
    if messages.role_of(value):
        return None
    found = map(resources_in, value.values() if isinstance(value, dict) else value)
    return [resource for resources in found for resource in resources or ()] or None


def _camel_name(name: str) -> str:
    return re.sub("_(.)", lambda after: after[1].upper(), name)


def _camel(value: Any) -> Any:
    """Protobuf's JSON may keep the names of the .proto file."""
    if isinstance(value, dict):
        return {_camel_name(name): _camel(part) for name, part in value.items()}
    return list(map(_camel, value)) if isinstance(value, list) else value


def as_text(part: Json) -> Json:
    """For json.loads: an attribute that is an OTLP key-value list, or a list of them, becomes JSON text."""
    for pair in part.get("attributes") or () if "spanId" in part else ():
        if pair.get("value", {}).keys() & {"kvlistValue", "arrayValue"}:
            pair["value"] = {"stringValue": json.dumps(_plain(pair["value"]))}
    return part


def _plain(value: Json) -> Any:
    if "kvlistValue" in value:
        return {pair["key"]: _plain(pair.get("value", {})) for pair in value["kvlistValue"].get("values", [])}
    if "arrayValue" in value:
        return [_plain(item) for item in value["arrayValue"].get("values", [])]
    # A 64-bit integer comes as text, and the audit takes "42" and 42 for one value.
    return next(iter(value.values()), None)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _nanoseconds(time: str | None) -> int | None:
    if not time:
        return None
    instant = datetime.fromisoformat(time)
    return (instant.replace(tzinfo=instant.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000


def _span(
    ids: tuple[str, str, str | None],
    times: tuple[int | None, int | None],
    attributes: Mapping[str, object],
    failure: str | None,
    scope: str = "",
    **more: str,
) -> list[Json]:
    span = {
        **dict(zip(("traceId", "spanId", "parentSpanId"), ids, strict=True)),
        **dict(zip(("startTimeUnixNano", "endTimeUnixNano"), times, strict=True)),
        "attributes": [{"key": k, "value": {"stringValue": _text(v)}} for k, v in attributes.items() if v is not None],
        "status": {} if failure is None else {"code": 2, "message": failure},
    }
    return [{"scopeSpans": [{"scope": {"name": scope}, "spans": [span | more]}]}]


def _call(name: object, arguments: object, result: object) -> dict[str, object]:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": arguments,
        "gen_ai.tool.call.result": result,
    }


def _jaeger(span: Json) -> list[Json]:
    tags = {tag["key"]: tag.get("value") for tag in span.get("tags") or ()}
    parents = [link["spanID"] for link in span.get("references") or () if link["refType"] == "CHILD_OF"]
    has_failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    return _span(
        (span["traceID"], span["spanID"], parents[0] if parents else None),
        (span["startTime"] * 1000, (span["startTime"] + span["duration"]) * 1000),
        tags,
        tags.get("otel.status_description", "") if has_failed else None,
        tags.get("otel.scope.name") or tags.get("otel.library.name", ""),
        name=span["operationName"],
        kind=tags.get("span.kind", ""),
    )


def _console(span: Json) -> list[Json]:
    status = span.get("status", {})
    return _span(
        (span["context"]["trace_id"], span["context"]["span_id"], span.get("parent_id")),
        (_nanoseconds(span["start_time"]), _nanoseconds(span.get("end_time"))),
        span.get("attributes") or {},
        status.get("description", "") if status.get("status_code") == "ERROR" else None,
        (span.get("instrumentation_scope") or {}).get("name", ""),
        name=span["name"],
        kind=span.get("kind", ""),
    )


def _reply(request: object, reply: object) -> dict[str, object]:
    """A call to a model, with only the parts of its messages that are about tools."""

    def parts(value: object, kind: type) -> list[Json]:
        sequence = transcripts.Sequence()
        chats = sequence.add(value) + sequence.chats()
        found = (step for chat in chats for message in chat.messages for step in messages.steps(message))
        return [
            {"type": "tool_call", "id": id, "name": step.tool_name, "arguments": step.arguments}
            if isinstance(step, Call)
            else {"type": "tool_call_response", "id": id, "response": step.text[:200]}
            for id, step in found
            if isinstance(step, kind)
        ]

    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": [{"parts": parts(request, Answer)}],
        "gen_ai.output.messages": [{"parts": parts(reply, Call)}],
    }


def _attributes(kind: str, name: object, given: object, returned: object) -> dict[str, object]:
    if kind in ("function", "tool"):
        return _call(name, given, returned)
    return _reply(given, returned) if kind == "generation" else {"gen_ai.operation.name": "other"}


def _openai_agents(span: Json) -> list[Json]:
    data = span["span_data"]
    return _span(
        (span["trace_id"], span["id"], span.get("parent_id")),
        (_nanoseconds(span["started_at"]), _nanoseconds(span.get("ended_at"))),
        _attributes(data["type"], data.get("name"), data.get("input"), data.get("output")),
        _text(span["error"]) if span.get("error") else None,
        "openai_agents",
        name=data.get("name") or "",
    )


def _langfuse(span: Json) -> list[Json]:
    kind = span["type"].lower()
    # A plain span has no kind, so one that is named after a write tool is not passed over.
    attributes = {} if kind == "span" else _attributes(kind, span.get("name"), span.get("input"), span.get("output"))
    return _span(
        (span["traceId"], span["id"], span.get("parentObservationId")),
        (_nanoseconds(span["startTime"]), _nanoseconds(span.get("endTime"))),
        attributes | {"session.id": span.get("sessionId")},
        (span.get("statusMessage") or "") if span.get("level") == "ERROR" else None,
        name=span.get("name") or "",
    )


def of_calls(calls: Mapping[str, Call], conversation: str) -> list[Json]:
    """Those of one chat."""
    return [
        resource
        for name, call in calls.items()
        for own in [{"workaudit.chat.status": call.status, "gen_ai.conversation.id": conversation}]
        for request in [{"gen_ai.tool.call.id": name.rpartition("@")[0] or None}]
        for attributes in [_call(call.tool_name, call.arguments, call.result) | own | request]
        for resource in _span(("chat", name, None), (None, None), attributes, None)
    ]
