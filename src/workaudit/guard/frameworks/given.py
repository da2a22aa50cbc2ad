"""The context that reaches a tool through its caller: the parts that the application put there. It imports nothing."""

import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any

# Under this name a line hands over LangChain's config.
CONFIG = "the config"
# LangGraph's own.
_OWN_CONFIG = ("__", "checkpoint_")
_OWN_STATE = frozenset(("messages", "jump_to", "is_last_step", "remaining_steps", "structured_response"))
_CARRIERS = {"RunContext": "deps", "RunContextWrapper": "context", "ToolRuntime": "context"}


def given_by_frameworks(
    values: Mapping[str, Any], ignored: Iterable[str], from_line: Mapping[str, Any], words: Collection[str]
) -> dict[str, Any]:
    """Ignoring `self` or a framework's own object is the only way to have one, so it says nothing about tenants."""
    given: dict[str, Any] = {}
    if (configs := sys.modules.get("langchain_core.runnables.config")) and (
        config := from_line.get(CONFIG) or configs.var_child_runnable_config.get()
    ):
        given |= _from_config(config, words)
    if (auth := sys.modules.get("mcp.server.auth.middleware.auth_context")) and (token := auth.get_access_token()):
        given["user"] = {"client_id": token.client_id, "subject": token.subject}
    for name in ignored:
        value = values.get(name)
        if name in ("self", "cls"):
            given[name] = value
        elif type(value) is not str:
            given |= carried_by(value)
    return given | {name: value for name, value in from_line.items() if name != CONFIG} if from_line else given


def _from_config(config: Mapping[str, Any], words: Collection[str]) -> dict[str, Any]:
    """A retry in another conversation is still a retry, so its thread and metadata count only if named."""
    configurable = config.get("configurable") or {}
    return {
        "context": getattr(configurable.get("__pregel_runtime"), "context", None),
        "configurable": {
            name: value
            for name, value in configurable.items()
            if not name.startswith(_OWN_CONFIG) and (name != "thread_id" or name in words)
        },
        "metadata": {name: value for name, value in (config.get("metadata") or {}).items() if name in words},
    }


def carried_by(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {"state": {k: v for k, v in value.items() if k not in _OWN_STATE}} if "messages" in value else {}
    for cls in type(value).__mro__:
        if part := _CARRIERS.get(cls.__name__):
            state = getattr(value, "state", None) if cls.__name__ == "ToolRuntime" else None
            return {part: getattr(value, part, None)} | carried_by(getattr(state, "__dict__", state))
    return {}
