"""Decide through a running watch, from any folder or machine that reaches its page."""

import base64
import os
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import msgspec

from workaudit.audit.decisions import Decided, Decision
from workaudit.errors import WorkauditError
from workaudit.views.incidents import Filter
from workaudit.watch.access import TOKEN_VARIABLE

ANSWER_SECONDS = 120


def decide_through(url: str, wanted: Filter, decision: Decision) -> Decided:
    if not url.startswith(("http://", "https://")):
        raise WorkauditError("--watch takes the address of the page, as in http://127.0.0.1:9747/.")
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise WorkauditError(f"Set {TOKEN_VARIABLE} to the token that the watch was started with.")
    if ":" in decision.by:
        raise WorkauditError("With --watch, the name in --by cannot hold a colon.")
    address = url.partition("?")[0].rstrip("/") + "/decide"
    request = Request(address, msgspec.json.encode([wanted, decision]), {"Content-Type": "application/json"})
    signed = base64.b64encode(f"{decision.by}:{token}".encode()).decode()
    request.add_unredirected_header("Authorization", f"Basic {signed}")
    try:
        with urlopen(request, timeout=ANSWER_SECONDS) as answer:
            return msgspec.json.decode(answer.read(), type=Decided)
    except HTTPError as refusal:
        with refusal:
            is_plain = refusal.headers.get_content_type() == "text/plain"
            said = refusal.read(8000).decode(errors="replace").strip() if is_plain else ""
        raise WorkauditError(said or f"{address} answered {refusal.code} {refusal.reason}.") from None
    except msgspec.DecodeError:
        raise WorkauditError(f"What answered at {address} is not a watch. It may be a proxy's sign-in page.") from None
    except OSError as error:
        problem = getattr(error, "reason", error)
        raise WorkauditError(f"{address} did not answer: {problem}. Its page shows what was decided.") from None
