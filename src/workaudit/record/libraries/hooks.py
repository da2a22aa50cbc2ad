"""What the integrations share."""

import functools
import logging
from collections.abc import Callable
from typing import Any

from workaudit.record.event import named
from workaudit.record.recorder import Labeller, Recorder


class harmless:
    """A hook that meets what it does not expect, as after a library's upgrade, drops its event and raises nothing."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        if kind is None or not issubclass(kind, Exception):
            return False
        # The error's own text could quote a job's arguments.
        logging.getLogger("workaudit.recorder").error("The recorder dropped an event: %s", kind.__name__)
        self.recorder._writer.drop()
        return True


def labels_of(labeller: Labeller | None, task: Any, args: Any, kwargs: Any) -> dict[str, str] | None:
    """A job whose labels cannot be had is still recorded."""
    try:
        return named(labeller(task, args, kwargs)) if labeller else None
    except Exception as error:
        logging.getLogger("workaudit.recorder").error("The labels of %s raised %s", task, type(error).__name__)
        return None


def wrap(owner: Any, method: str, wrapper: Callable[..., Any]) -> None:
    """Where a library has no hook: call `wrapper(original, ...)` for the method. A later wrap replaces this one."""
    original = getattr(owner, method)
    # Another library's wrapper around ours has copies of its attributes, and must stay.
    if (earlier := getattr(original, "_workaudit_wrapper", None)) is not None:
        earlier[:] = [wrapper]
        return
    current = [wrapper]

    @functools.wraps(original)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        return current[0](original, *arguments, **keywords)

    wrapped._workaudit_wrapper = current  # type: ignore[attr-defined]
    setattr(owner, method, wrapped)
