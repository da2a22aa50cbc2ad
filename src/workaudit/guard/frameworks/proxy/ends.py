"""The proxy's two ends, on the SDK's transports: the host on stdio, and the server on stdio or streamable HTTP."""

import asyncio
import os
import re
import sys
import threading
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import httpx2
from mcp import StdioServerParameters, stdio_client, stdio_server
from mcp.client.streamable_http import streamable_http_client

# Set anew by each login, terminal or shell. Any other variable may be the key to an account.
_PASSING = re.compile(
    r"_.*|(OLD)?PWD|SHLVL|PATH|TMPDIR|TE?MP|DISPLAY|WINDOWID|INVOCATION_ID|JOURNAL_STREAM|SECURITYSESSIONID"
    r"|(I?TERM|TMUX|SSH|XDG|XPC|DBUS|GNOME|GPG|VSCODE|WT)(_.*)?"
)


@dataclass(frozen=True)
class Upstream:
    """A command, or one URL."""

    command: Sequence[str]
    headers: Mapping[str, str]

    @property
    def is_http(self) -> bool:
        return self.command[0].startswith(("http://", "https://"))

    def address(self) -> dict[str, Any]:
        if self.is_http:
            return {"url": self.command[0], "headers": dict(self.headers)}
        environment = repr(sorted(item for item in os.environ.items() if not _PASSING.fullmatch(item[0])))
        return {"command": list(self.command), "folder": str(Path.cwd()), "environment": environment}

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Any]:
        target, *arguments = self.command
        if not self.is_http:
            # The host chose this environment for the server.
            async with stdio_client(
                StdioServerParameters(command=target, args=arguments, env=dict(os.environ))
            ) as ends:
                yield ends
            return
        # How long a call may take is for the host to say.
        async with (
            httpx2.AsyncClient(headers=self.headers, timeout=httpx2.Timeout(30, read=None)) as client,
            streamable_http_client(
                target, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
            ) as ends,
        ):
            yield ends


@asynccontextmanager
async def connect_host() -> AsyncIterator[Any]:
    """The SDK's own read cannot be cancelled, so the proxy would outlive its server and the host would not know."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str]()

    async def each_line() -> AsyncIterator[str]:
        while line := await lines.get():
            yield line

    def read() -> None:
        with suppress(RuntimeError), open(0, encoding="utf-8", errors="replace", closefd=False) as file:
            with suppress(OSError):
                for line in file:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, "")

    threading.Thread(target=read, daemon=True).start()
    async with stdio_server(cast(Any, each_line()), cast(Any, _Output())) as (incoming, outgoing), incoming, outgoing:
        try:
            yield incoming, outgoing
        finally:
            lines.put_nowait("")
            async for _ in incoming:  # Its reader ends only once all that it has read is taken.
                pass


class _Output:
    """With no thread in between. A host that has gone must not stop an outcome from being stored."""

    async def write(self, text: str) -> None:
        unsent = memoryview(text.encode())
        with suppress(BrokenPipeError, ConnectionResetError):
            while unsent:
                unsent = unsent[os.write(sys.stdout.fileno(), unsent) :]

    async def flush(self) -> None:
        pass
