"""What the guard raises. The text of a refusal is fit for a model to read, and quotes no argument."""

from typing import Any, Self

from workaudit.errors import WorkauditError


class CallRefused(WorkauditError):
    """The guard has no result to give, and will not run the tool."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class OutcomeUnknown(CallRefused):
    """A call with this key may or may not have taken effect."""


class CallInProgress(CallRefused):
    """Another call with this key was still running when the wait ended."""


class ArgumentMismatch(CallRefused):
    """The key was already used with other arguments."""


class ContextMismatch(CallRefused):
    """The key was already used, and nothing shows that it was for this tenant or server."""


class PossibleRepeat(CallRefused):
    """The key is new, but differs from an earlier action's only in spelling or in having no scope."""


class KeyChanged(CallRefused):
    """The tool's name, key fields or function are not those of its earlier actions, and nothing says why."""

    @classmethod
    def of(cls, tool: str, what: str, remedy: str) -> Self:
        return cls(
            f"{tool} was not run, and cannot be until a person changes its code. Do not retry it. "
            f"For that person: {what}. Please {remedy}."
        )


class ResultUnavailable(CallRefused):
    """The call completed, but its result cannot be given again."""


class CallFailed(CallRefused):
    """The call failed for good, and there is no exception of the tool's own to raise again."""


class InvalidArgument(CallRefused):
    """An argument has no stable form to be keyed or compared by."""


class StoreUnavailable(CallRefused):
    """The store could not be read or written."""


class ReturnedError(WorkauditError):
    """Stands for an error that a tool returned instead of raising it. List it in `harmless` or `final`."""

    def __init__(self, result: Any) -> None:
        super().__init__("the tool returned an error")
        self.result = result


class UnstableKeyWarning(UserWarning):
    """A key holds a value that a retry would probably change."""
