"""What the live server sends back."""

from collections.abc import Sequence
from http import HTTPStatus
from io import BytesIO
from typing import IO, NamedTuple

from workaudit.views.report import page


class Answer(NamedTuple):
    status: HTTPStatus
    body: IO[bytes]
    kind: str = "text/html"
    headers: Sequence[tuple[str, str]] = ()


def of_text(status: HTTPStatus, text: str, kind: str = "text/html", **headers: str) -> Answer:
    return Answer(status, BytesIO(text.encode()), kind, list(headers.items()))


def notice(status: HTTPStatus, text: str, back: str = "", **headers: str) -> Answer:
    return of_text(status, page.render_answer(status.phrase, text, back), **headers)
