"""What each instrumentation calls the parts of a tool call."""

from typing import NamedTuple

from workaudit.record.agents.placeholders import PLACEHOLDER
from workaudit.text import sql_string


class Convention(NamedTuple):
    # The attribute that says what a span is, and its value for a tool call.
    kind: str
    tool: str
    tool_name: str
    arguments: str
    result: str


# A span may follow several. The first that gives a part counts.
CONVENTIONS = {
    "OpenTelemetry": Convention(
        "gen_ai.operation.name",
        "execute_tool",
        "gen_ai.tool.name",
        "gen_ai.tool.call.arguments",
        "gen_ai.tool.call.result",
    ),
    "OpenInference": Convention("openinference.span.kind", "TOOL", "tool.name", "input.value", "output.value"),
    "OpenLLMetry": Convention(
        "traceloop.span.kind", "tool", "traceloop.entity.name", "traceloop.entity.input", "traceloop.entity.output"
    ),
    "Google's ADK": Convention(
        "gen_ai.operation.name",
        "execute_tool",
        "gen_ai.tool.name",
        "gcp.vertex.agent.tool_call_args",
        "gcp.vertex.agent.tool_response",
    ),
    "pydantic-ai before 1": Convention(
        "gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", "tool_arguments", "tool_response"
    ),
}
# The attributes and values that mark a call to a model.
REPLIES = {
    "gen_ai.operation.name": ("chat", "text_completion", "generate_content"),
    "openinference.span.kind": ("LLM",),
}
CONVERSATIONS = ("gen_ai.conversation.id", "session.id", "traceloop.association.properties.thread_id")


def macros() -> str:
    """For spans.sql: each part of a span's `pairs`, and whether its kind is a tool call, or null if it has no kind."""

    def text(attribute: str) -> str:
        return f"text_of(pairs, {sql_string(attribute)})"

    kinds = dict.fromkeys(f"{text(one.kind)} = {sql_string(one.tool)}" for one in CONVENTIONS.values())
    marks = (f"{text(name)} = {sql_string(value)}" for name, values in REPLIES.items() for value in values)
    bodies = {
        "text_of(pairs, name)": "nullif(pairs.texts[list_position(pairs.names, name)], '')",
        "placeholder()": sql_string(PLACEHOLDER),
        "stated_kind(pairs)": f"list_bool_or([{', '.join(kinds)}])",
        "stated_reply(pairs)": " or ".join(marks),
        "stated_conversation(pairs)": f"coalesce({', '.join(map(text, CONVERSATIONS))})",
    }
    for part in ("tool_name", "arguments", "result"):
        texts = dict.fromkeys(text(getattr(one, part)) for one in CONVENTIONS.values())
        bodies[f"stated_{part}(pairs)"] = f"coalesce({', '.join(texts)})"
    return "".join(f"create or replace temporary macro {name} as {sql};" for name, sql in bodies.items())
