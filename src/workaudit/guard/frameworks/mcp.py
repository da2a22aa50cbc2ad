"""An MCP Client or ClientSession. OpenAI Agents' MCPServer classes have the same two methods, and work too."""

import functools
import inspect
from typing import Any

from mcp import types

from workaudit.guard.frameworks.mcp_tools import Server
from workaudit.guard.frameworks.named import NamedTools, NotRunError
from workaudit.guard.retries import retry_beneath, retry_in


def guard_session(session: Any, tools: NamedTools) -> None:
    """In place, so that whatever already holds the session is guarded too."""
    call_tool = session.call_tool
    signature = inspect.signature(call_tool)
    for name in (name for name, options in tools.options.items() if not options.get("resend_within")):
        if getattr(session, "max_retry_attempts", 0):
            raise retry_beneath(name, "max_retry_attempts", "set max_retry_attempts=0")
        for retry in filter(None, map(retry_in, getattr(session, "middleware", None) or ())):
            raise retry_beneath(name, retry, "take it out of the client's middleware")
    server: Server | None = None

    @functools.wraps(call_tool)
    async def guarded(*args: Any, **kwargs: Any) -> Any:
        nonlocal server
        given = signature.bind(*args, **kwargs).arguments
        name, arguments = next(iter(given.values())), given.get("arguments") or {}
        if server is None or server.may_have_changed:
            schemas = {t.name: t.model_dump(by_alias=True)["inputSchema"] for t in await tools_of(session)}
            info = getattr(getattr(session, "session", session), "server_info", None)
            build = types.CallToolResult.model_validate
            server = Server(tools, info.name if info else "", _address(session), schemas, build)
        if name not in tools:
            return await call_tool(*args, **kwargs)

        async def run() -> Any:
            result = await call_tool(*args, **kwargs)
            # The server asks for input, and the client is to call again with it.
            if getattr(result, "result_type", None) == "input_required":
                raise NotRunError(result)
            return result

        return await server.call(name, arguments, run)

    session.call_tool = guarded


def _address(session: Any) -> dict[str, Any]:
    """A bare session does not say where it leads, so it is the same server only as itself."""
    address = getattr(session, "server", None) or getattr(session, "params", None) or session
    return {"address": address, "auth": getattr(session, "auth", None)}


async def tools_of(session: Any) -> list[Any]:
    page = await session.list_tools()
    listed = list(getattr(page, "tools", page))
    takes_params = "params" in inspect.signature(session.list_tools).parameters
    while cursor := getattr(page, "next_cursor", None):
        where = {"params": types.PaginatedRequestParams(cursor=cursor)} if takes_params else {"cursor": cursor}
        page = await session.list_tools(**where)
        listed += page.tools
    return listed
