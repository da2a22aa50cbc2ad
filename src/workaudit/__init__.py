"""Account for every accepted work id, and do each effect once."""

from importlib import import_module
from typing import TYPE_CHECKING

from workaudit.errors import WorkauditError
from workaudit.guard.errors import (
    ArgumentMismatch,
    CallFailed,
    CallInProgress,
    CallRefused,
    ContextMismatch,
    InvalidArgument,
    KeyChanged,
    OutcomeUnknown,
    PossibleRepeat,
    ResultUnavailable,
    ReturnedError,
    StoreUnavailable,
    UnstableKeyWarning,
)

__all__ = [
    "ArgumentMismatch",
    "CallFailed",
    "CallInProgress",
    "CallRefused",
    "Completed",
    "ContextMismatch",
    "Guard",
    "InvalidArgument",
    "KeyChanged",
    "NoEffect",
    "OutcomeUnknown",
    "PossibleRepeat",
    "Recorder",
    "ResultUnavailable",
    "ReturnedError",
    "StoreUnavailable",
    "UnstableKeyWarning",
    "WorkauditError",
    "current_key",
    "intent_key",
    "was_replayed",
]

if TYPE_CHECKING:
    from workaudit.guard.core import Guard
    from workaudit.guard.keys.intent import intent_key
    from workaudit.guard.tool import Completed, NoEffect
    from workaudit.guard.wrappers import current_key, was_replayed
    from workaudit.record.recorder import Recorder
else:
    # Imported on first use, because every start of the command pays for this module.
    _LAZY = {
        "Guard": "guard.core",
        "intent_key": "guard.keys.intent",
        "Completed": "guard.tool",
        "NoEffect": "guard.tool",
        "current_key": "guard.wrappers",
        "was_replayed": "guard.wrappers",
        "Recorder": "record.recorder",
    }

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"workaudit.{_LAZY[name]}"), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
