"""Who may decide from the page, and whether a request really came from it."""

import base64
import hmac
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit
from wsgiref.types import WSGIEnvironment

from workaudit.errors import WorkauditError

TOKEN_VARIABLE = "WORKAUDIT_TOKEN"
LEAST_TOKEN_LENGTH = 16


@dataclass(frozen=True)
class Access:
    """With neither, nobody may."""

    token: str | None = field(default=None, repr=False)
    user_header: str | None = None

    def __post_init__(self) -> None:
        if self.token and len(self.token.strip()) < LEAST_TOKEN_LENGTH:
            raise WorkauditError(
                f"{TOKEN_VARIABLE} needs {LEAST_TOKEN_LENGTH} characters or more: `openssl rand -hex 16`."
            )
        if self.user_header and not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", self.user_header):
            raise WorkauditError("user_header is the name of a header, such as X-Forwarded-Email.")

    @property
    def is_on(self) -> bool:
        return bool(self.token or self.user_header)

    def user(self, request: WSGIEnvironment) -> str | None:
        """The name that the proxy gives, or else the one that came with the token."""
        if self.user_header and (name := request.get(f"HTTP_{self.user_header.upper().replace('-', '_')}", "").strip()):
            return str(name).encode("latin-1").decode(errors="replace")
        scheme, _, signed = request.get("HTTP_AUTHORIZATION", "").partition(" ")
        with suppress(ValueError):
            name, _, token = base64.b64decode(signed).decode().partition(":")
            if (
                self.token
                and scheme.lower() == "basic"
                and hmac.compare_digest(token.encode(), self.token.strip().encode())
            ):
                return name.strip() or None
        return None


def is_from_another_site(request: WSGIEnvironment, url: str | None) -> bool:
    """A browser signs any site's request for the person who uses it, but says where each came from."""
    if site := request.get("HTTP_SEC_FETCH_SITE"):
        return bool(site != "same-origin")
    # Over plain HTTP there is only the origin. A request with neither is no browser's.
    origin = request.get("HTTP_ORIGIN")
    public = "{0.scheme}://{0.netloc}".format(urlsplit(url.lower())) if url else None
    return origin not in (None, public, f"http://{request.get('HTTP_HOST')}")
