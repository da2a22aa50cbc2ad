"""With no --tool: the server's tools, and a line for each that may have an effect."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from mcp import Client

from workaudit.guard.frameworks.mcp import tools_of
from workaudit.guard.frameworks.proxy.ends import Upstream
from workaudit.text import printable

_ID = re.compile(r"(?i:(^|[_-])(id|key|number|reference|ref|email|sku|path))$|[a-z](Id|ID|Key|Number)$")
_PROSE = re.compile(r"memo$|note|reason|comment|description|message$|summary|body$|text$", re.IGNORECASE)


async def suggestions(upstream: Upstream) -> list[str]:
    async with Client(upstream.connect()) as client:
        tools = await tools_of(client)
    lines = [line for tool in tools for line in _describe(tool)]
    advice = "These are guesses from names. A key must be the same on a retry, and differ between two actions."
    return [*map(printable, lines), "", f"{advice}\nAdd the lines that you want before the `--`."]


def _describe(tool: Any) -> Iterator[str]:
    names, required = list(tool.input_schema.get("properties") or ()), tool.input_schema.get("required") or ()
    yield f"{tool.name}({', '.join(names)})"
    if tool.annotations and tool.annotations.read_only_hint:
        yield "    only reads, by its own account"
        return
    ids = [name for name in names if _ID.search(name)]
    prose = [name for name in names if _PROSE.search(name) and name not in ids]
    key = [name for name in ids if name in required] or [name for name in required if name not in prose] or ids
    if not key:
        yield "    has no argument that looks like a key"
        return
    options = {"--tool": key, "--ignore": prose}.items()
    yield "    " + " ".join(
        f"{flag} {shlex.quote(tool.name + '=' + ','.join(given))}" for flag, given in options if given
    )
