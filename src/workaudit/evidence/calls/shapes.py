"""The shapes in which spans and transcripts are saved, each turned into OTLP's."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from workaudit.evidence.calls import transcripts

Json = dict[str, Any]
Converter = Callable[[Any], list[Json]]

_EPOCH = datetime.fromtimestamp(0, UTC)


def converter(value: object) -> Converter | None:
    """What gives a JSON value's resourceSpans, if it has a known shape."""
    match value:
        case {"resourceSpans": list()} | {"resource_spans": list()} | {"batches": list()}:  # The last is Tempo's.
            return lambda otlp: (
                otlp.get("resourceSpans") or otlp.get("batches") or _camel(otlp).get("resourceSpans", [])
            )
        case {"resourceMetrics": _} | {"resourceLogs": _} | {"object": "trace"}:
            return lambda _: []
        case {"trace": {"resourceSpans": list()}} | {"result": {"resourceSpans": list()}}:  # Tempo v2, Jaeger v3
            return lambda reply: list((reply.get("trace") or reply["result"])["resourceSpans"])
        case {"traceID": _, "spans": list()}:
            return lambda trace: [resource for span in trace["spans"] for resource in _jaeger(span)]
        case {"context": {"trace_id": _, "span_id": _}}:
            return _console
        case {"object": "trace.span"}:
            return _openai_agents
        case {"data": [*items]} if not items or converter(items[0]):
            return lambda reply: _each(reply["data"])
        case _ if transcripts.messages_of(value):
            return _transcript
        case [first, *_] if converter(first):
            return _each
    return (lambda _: []) if value == {} else None


def _each(values: list[Any]) -> list[Json]:
    resources = []
    for value in values:
        if (convert := converter(value)) is None:
            raise TypeError("Not all items have a known shape.")
        resources += convert(value)
    return resources


def _camel(value: Any) -> Any:
    """Protobuf's JSON may keep the names of the .proto file."""
    if isinstance(value, dict):
        return {re.sub("_(.)", lambda after: after[1].upper(), name): _camel(part) for name, part in value.items()}
    return list(map(_camel, value)) if isinstance(value, list) else value


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _nanoseconds(time: str | None) -> int | None:
    return (datetime.fromisoformat(time) - _EPOCH) // timedelta(microseconds=1) * 1000 if time else None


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


def _openai_agents(span: Json) -> list[Json]:
    data = span["span_data"]
    is_call = data["type"] == "function"
    return _span(
        (span["trace_id"], span["id"], span.get("parent_id")),
        (_nanoseconds(span["started_at"]), _nanoseconds(span.get("ended_at"))),
        _call(data["name"], data.get("input"), data.get("output")) if is_call else {"gen_ai.operation.name": "other"},
        _text(span["error"]) if span.get("error") else None,
        "openai_agents",
    )


def _transcript(chat: object) -> list[Json]:
    return [
        resource
        for name, call in transcripts.calls_in(chat).items()
        for attributes in [_call(call.tool_name, call.arguments, call.result) | {"workaudit.chat.status": call.status}]
        for resource in _span(("chat", name, None), (None, None), attributes, None)
    ]
