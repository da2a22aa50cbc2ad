"""A retry beneath the guard repeats the effect where the guard cannot see it."""

import inspect
import re
from typing import Any

from workaudit.errors import WorkauditError
from workaudit.guard.keys.marks import layers, package_of

_LIBRARIES = ("tenacity", "backoff", "stamina")
_NAMED_SO = re.compile("retry|retries|retrier", re.IGNORECASE)


def refuse_retry_beneath(tool: str, function: Any) -> None:
    *wrappers, _ = layers(function)
    for wrapper in reversed(wrappers):
        if package_of(wrapper) == "workaudit":
            return  # Whatever is left wraps a guarded function.
        if not inspect.ismethod(wrapper) and (name := retry_in(wrapper)):
            raise retry_beneath(tool, name, "put the retry above @guard.idempotent, or remove it")


def retry_in(wrapper: Any) -> str | None:
    """The name of a decorator or middleware that retries, as far as its package or its own name tells."""
    if (package := package_of(wrapper)) in _LIBRARIES:
        return package
    code = getattr(wrapper, "__code__", None)
    names = (code.co_qualname if code else type(wrapper).__qualname__).split(".")
    return next(filter(_NAMED_SO.search, names), None)


def retry_beneath(tool: str, retry: str, remedy: str) -> WorkauditError:
    return WorkauditError(
        f"{tool} cannot be guarded: {retry} retries beneath the guard, and would repeat its effect when a reply "
        f"is lost. Please {remedy}."
    )
