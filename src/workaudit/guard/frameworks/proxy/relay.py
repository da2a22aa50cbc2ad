"""Pass every message on as it is, but for the calls of the named tools."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx2
from anyio import BrokenResourceError, ClosedResourceError
from mcp import types
from mcp.shared import inbound
from mcp.shared.exceptions import SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp.types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from workaudit.errors import WorkauditError
from workaudit.guard.background import log
from workaudit.guard.errors import ReturnedError
from workaudit.guard.frameworks.mcp_tools import Server
from workaudit.guard.frameworks.named import NamedTools, NotRunError
from workaudit.guard.frameworks.proxy.ends import Upstream, connect_host

# How long a call that nobody waits for any more may still deliver its outcome.
GRACE_SECONDS = 2

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout)


class Relay:
    def __init__(self, upstream: Upstream, tools: NamedTools, harmless: Mapping[str, list[str]]) -> None:
        self._upstream, self._tools, self._harmless = upstream, tools, harmless
        tools.how_to_declare = "--harmless 'TOOL=PART OF THE ERROR'"
        self._server: Server | None = None
        self._listing = asyncio.Lock()
        self._server_name = self._version = ""
        # By the request's id: the host's calls that are being guarded, and our requests that await a reply.
        self._calls: dict[Any, asyncio.Task[None]] = {}
        self._replies: dict[Any, asyncio.Future[SessionMessage]] = {}
        self._cancelled: set[Any] = set()
        self._has_server_gone = False

    async def run(self) -> None:
        async with self._upstream.connect() as (from_server, self._to_server), connect_host() as ends:
            from_host, self._to_host = ends
            readers = [asyncio.create_task(self._read_host(from_host)), asyncio.create_task(self._read(from_server))]
            try:
                done, _ = await asyncio.wait(readers, return_when=asyncio.FIRST_COMPLETED)
                if self._calls:
                    await asyncio.wait(self._calls.values(), timeout=None if self._has_server_gone else GRACE_SECONDS)
                done.pop().result()
            finally:
                for task in (tasks := [*readers, *self._calls.values()]):
                    task.cancel()
                await asyncio.wait(tasks)
        if self._has_server_gone:
            raise WorkauditError("the server has gone")

    async def _read_host(self, messages: Any) -> None:
        async for item in messages:
            if isinstance(item, Exception):
                continue  # The transport has answered it.
            message = item.message
            if isinstance(message, JSONRPCRequest) and message.method == "tools/call":
                self._start(message)
                # Unless it has to wait, it goes before whatever the host sent next.
                await asyncio.sleep(0)
            elif isinstance(message, JSONRPCNotification) and message.method == "notifications/cancelled":
                await self._cancel(message)
            elif getattr(message, "method", None) == "tools/call":
                log.warning("dropped a tools/call that has no id, as its outcome could never be known")
            else:
                await self._send(message)

    async def _cancel(self, message: JSONRPCNotification) -> None:
        request = (message.params or {}).get("requestId")
        if isinstance(request, str | int) and (task := self._calls.get(request)):
            self._cancelled.add(request)
            # One that the server has not heard of ends at once.
            if request in self._replies:
                asyncio.get_running_loop().call_later(GRACE_SECONDS, task.cancel)
            else:
                task.cancel()
        await self._send(message)

    async def _read(self, messages: Any) -> None:
        async for item in messages:
            if isinstance(item, Exception):
                continue  # The transport has logged it.
            message = item.message
            if isinstance(message, JSONRPCResponse):
                self._learn(message.result)
            elif getattr(message, "method", None) == "notifications/tools/list_changed" and self._server:
                self._server.may_have_changed = True
            reply = self._replies.get(message.id) if isinstance(message, JSONRPCResponse | JSONRPCError) else None
            if reply and not reply.done():
                reply.set_result(item)
            else:
                await self._to_host.send(SessionMessage(message))
            if getattr(item.metadata, "error_type", None) is SessionNotFoundError:
                break  # A host on stdio starts a new session only with a new process.
        self._has_server_gone = True
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(ConnectionResetError("the server has gone"))

    def _learn(self, result: Mapping[str, Any]) -> None:
        info = (result.get("_meta") or {}).get(types.SERVER_INFO_META_KEY)
        if "protocolVersion" in result and "serverInfo" in result:
            info, self._version = result["serverInfo"], result["protocolVersion"]
        if isinstance(info, dict):
            self._server_name = str(info.get("name", ""))

    async def _answer(self, request: JSONRPCRequest) -> None:
        params = request.params or {}
        name, arguments = str(params.get("name")), params.get("arguments") or {}
        try:
            server = await self._listed(params.get("_meta") or {})
            if name not in self._tools:
                await self._send(request)
                return
            result = await server.call(name, arguments, lambda: self._call(request, name))
            answer = (
                result if isinstance(result, JSONRPCError) else JSONRPCResponse(**_reply_to(request), result=result)
            )
        except Exception as error:
            cause = error if isinstance(error, WorkauditError | OSError) else type(error).__name__
            log.error("%s was not run: %s", name, cause)
            failure = types.ErrorData(code=types.INTERNAL_ERROR, message=f"workaudit guard proxy: {cause}")
            answer = JSONRPCError(**_reply_to(request), error=failure)
        if request.id not in self._cancelled:
            await self._to_host.send(SessionMessage(answer))

    def _start(self, request: JSONRPCRequest) -> None:
        def forget(_: object) -> None:
            self._calls.pop(request.id, None)
            self._cancelled.discard(request.id)

        self._calls[request.id] = asyncio.create_task(self._answer(request))
        self._calls[request.id].add_done_callback(forget)

    async def _call(self, request: JSONRPCRequest, name: str) -> Any:
        if self._has_server_gone:
            gone = types.ErrorData(code=types.CONNECTION_CLOSED, message="The server has gone. Nothing was sent.")
            raise NotRunError(JSONRPCError(**_reply_to(request), error=gone))
        item = await self._ask(request)
        reply: Any = item.message
        if isinstance(reply, JSONRPCError):
            answer: Any = reply
            said = [{"type": "text", "text": reply.error.message}]
            is_unsent = (
                reply.error.code in (types.URL_ELICITATION_REQUIRED, types.HEADER_MISMATCH)
                or isinstance(getattr(item.metadata, "cause", None), _NEVER_SENT)
                or getattr(item.metadata, "error_type", None) is SessionNotFoundError
            )
        else:
            answer, said = reply.result, reply.result.get("content") or []
            is_unsent = answer.get("resultType") == "input_required"
            if not is_unsent and answer.get("isError") is not True:
                return answer
        text = "\n".join(str(part.get("text", "")) for part in said)
        if is_unsent or any(harmless in text for harmless in self._harmless.get(name, ())):
            raise NotRunError(answer)
        raise ReturnedError({"content": said})

    async def _listed(self, meta: Mapping[str, Any]) -> Server:
        """The host may have kept the list from an earlier run, so the proxy asks for its own."""
        async with self._listing:
            if self._server is None or self._server.may_have_changed:
                # Newer versions of the protocol have no handshake, and each request says who asks.
                own = {key: value for key, value in meta.items() if key.startswith("io.modelcontextprotocol/")}
                params: dict[str, Any] = {"_meta": own} if types.PROTOCOL_VERSION_META_KEY in own else {}
                schemas: dict[str, Any] = {}
                while True:
                    request = JSONRPCRequest(jsonrpc="2.0", id=os.urandom(8).hex(), method="tools/list", params=params)
                    reply: Any = (await self._ask(request)).message
                    if isinstance(reply, JSONRPCError):
                        raise WorkauditError(f"the server did not list its tools: {reply.error.message}")
                    schemas |= {tool["name"]: tool.get("inputSchema", {}) for tool in reply.result["tools"]}
                    if not (cursor := reply.result.get("nextCursor")):
                        break
                    params = params | {"cursor": cursor}
                self._server = Server(self._tools, self._server_name, self._upstream.address(), schemas, dict)
            return self._server

    async def _ask(self, request: JSONRPCRequest) -> SessionMessage:
        if self._has_server_gone:
            raise ConnectionResetError("the server has gone")
        reply = self._replies[request.id] = asyncio.Future[SessionMessage]()
        try:
            await self._send(request)
            return await reply
        finally:
            self._replies.pop(request.id, None)

    async def _send(self, message: Any) -> None:
        metadata = ClientMessageMetadata(headers=self._headers(message)) if self._upstream.is_http else None
        with suppress(BrokenResourceError, ClosedResourceError):  # Its reader ends too, and says so.
            await self._to_server.send(SessionMessage(message, metadata))

    def _headers(self, message: Any) -> dict[str, str]:
        """What HTTP repeats of a message, which a host on stdio had no reason to send."""
        params, method = getattr(message, "params", None) or {}, getattr(message, "method", "")
        if not (version := (params.get("_meta") or {}).get(types.PROTOCOL_VERSION_META_KEY)):
            is_agreed = self._version and method != "initialize"
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._version} if is_agreed else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method)), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        if method == "tools/call" and self._server:
            mirrored = inbound.x_mcp_header_map(self._server.schemas.get(str(name), {}))
            headers |= inbound.mcp_param_headers(mirrored, params.get("arguments") or {})
        return headers


def _reply_to(request: JSONRPCRequest) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request.id}
