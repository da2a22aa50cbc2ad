"""The context that reaches a tool through its caller: the parts that the application put there. It imports nothing."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

# LangGraph's own. A retry in another conversation is still a retry.
_OWN_CONFIG = ("__", "checkpoint_", "thread_id")
_OWN_STATE = frozenset(("messages", "jump_to", "is_last_step", "remaining_steps", "structured_response"))
_CARRIERS = {"RunContext": "deps", "RunContextWrapper": "context", "ToolRuntime": "context"}


def given_by_frameworks(values: Mapping[str, Any], ignored: Iterable[str]) -> dict[str, Any]:
    """Ignoring `self` or a framework's own object is the only way to have one, so it says nothing about tenants."""
    given: dict[str, Any] = {}
    if (configs := sys.modules.get("langchain_core.runnables.config")) and (
        config := configs.var_child_runnable_config.get()
    ):
        given |= from_config(config)
    if (auth := sys.modules.get("mcp.server.auth.middleware.auth_context")) and (token := auth.get_access_token()):
        given["user"] = {"client_id": token.client_id, "subject": token.subject}
    for name in ignored:
        value = values.get(name)
        if name in ("self", "cls"):
            given[name] = value
        elif type(value) is not str:
            given |= carried_by(value)
    return given


def from_config(config: Mapping[str, Any]) -> dict[str, Any]:
    configurable = config.get("configurable") or {}
    return {
        "context": getattr(configurable.get("__pregel_runtime"), "context", None),
        "configurable": {name: value for name, value in configurable.items() if not name.startswith(_OWN_CONFIG)},
    }


def carried_by(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {"state": {k: v for k, v in value.items() if k not in _OWN_STATE}} if "messages" in value else {}
    for cls in type(value).__mro__:
        if part := _CARRIERS.get(cls.__name__):
            state = getattr(value, "state", None) if cls.__name__ == "ToolRuntime" else None
            return {part: getattr(value, part, None)} | carried_by(getattr(state, "__dict__", state))
    return {}
