"""Tell a trace what the guard did, or the audit of effects would take a replay for a second execution."""

import sys


def mark_span(tool_name: str, status: str) -> None:
    """Only where the application traces already, and only on this tool's own span."""
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return
    span = trace.get_current_span()
    if (getattr(span, "attributes", None) or {}).get("gen_ai.tool.name") == tool_name:
        span.set_attribute("workaudit.status", status)
