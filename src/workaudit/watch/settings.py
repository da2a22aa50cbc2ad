"""The options of a watch. Nothing heavy is imported."""

import re
from dataclasses import dataclass, field
from typing import Self

from workaudit.errors import WorkauditError

EVERY_SECONDS, TIMEOUT_SECONDS = 10, 60
HOST, PORT = "127.0.0.1", 9747
_ADDRESS = re.compile(r"(?::?(?P<alone>\d+))|(?:\[(?P<v6>[\da-fA-F:.]+)\]|(?P<host>[\w.-]+))(?::(?P<port>\d+))?")


@dataclass(frozen=True)
class Address:
    host: str = HOST
    port: int = PORT

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """A port alone stays on loopback."""
        if text.strip().lower() in ("off", "false"):
            return None
        match = _ADDRESS.fullmatch(text.strip())
        if not match or (port := int(match["alone"] or match["port"] or PORT)) > 65535:
            raise WorkauditError(f"listen takes a port, HOST:PORT or off, as in {HOST}:{PORT}.")
        return cls(match["v6"] or match["host"] or HOST, port)

    @property
    def is_loopback(self) -> bool:
        return self.host in ("localhost", "::1") or self.host.startswith("127.")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Settings:
    every: float = EVERY_SECONDS
    listen: Address | None = field(default_factory=Address)
    # Where people reach the page.
    url: str | None = None
    keep: float | None = None
    timeout: float = TIMEOUT_SECONDS
    # Either lets people decide from the page.
    token: str | None = field(default=None, repr=False)
    user_header: str | None = None
    notify: list[str] = field(default_factory=list, repr=False)


def page_url(text: str | None) -> str | None:
    if text and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[^\s?#]*)?", text, re.ASCII):
        raise WorkauditError("url is where people reach the page, as in https://ops.example.com/workaudit/.")
    return text and text.rstrip("/") + "/"
