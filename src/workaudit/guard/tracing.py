"""Tell a trace what the guard did, or the audit of effects would take a replay for a second execution."""

import sys


def mark_span(tool_name: str, status: str) -> None:
    """Only where the application traces already, and only on this tool's own span."""
    agents = sys.modules.get("agents.tracing")
    if agents and (own := agents.get_current_span()) and getattr(own.span_data, "name", None) == tool_name:
        # OpenAI Agents' spans take no attributes.
        with agents.custom_span(f"workaudit.{status}"):
            pass
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return
    span = trace.get_current_span()
    if (getattr(span, "attributes", None) or {}).get("gen_ai.tool.name") == tool_name:
        span.set_attribute("workaudit.status", status)
