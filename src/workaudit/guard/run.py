"""An attempt that this process holds: its lease, and the record of how the tool ended."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import AsyncGeneratorType, CoroutineType, GeneratorType

from workaudit.errors import WorkauditError
from workaudit.guard import errors
from workaudit.guard.action import Action
from workaudit.guard.background import Background, log
from workaudit.guard.stores.results import UnstorableError
from workaudit.guard.stores.store import Parameters, Store
from workaudit.guard.tool import Tool
from workaudit.text import printable


class Run:
    is_over = False
    error: str | None = None
    # The inner layer that the tool last ran through, and whether that run may have had an effect.
    _borrower: Tool | None = None
    _is_spent = False

    def __init__(self, store: Store, background: Background, tool: Tool, action: Action, lease: Parameters) -> None:
        self._store, self._background, self._tool, self._action, self._lease = store, background, tool, action, lease
        self.key = action.spelling.key
        background.keep(self, lease)
        self._can_change = action.can_change()
        if self._can_change:
            background.changeable.add(action)

    @contextmanager
    def lent_to(self, inner: Tool) -> Iterator[None]:
        """Let a tool that is guarded twice run under this claim, once."""
        if self._is_spent:
            raise errors.OutcomeUnknown(f"{inner.name} has already been started (key {self.key}).", self.key)
        self._borrower, self._is_spent = inner, True
        try:
            yield
        except BaseException as error:
            self._is_spent = self._state_after(error) != "released"
            raise

    def _state_after(self, error: BaseException) -> str:
        state = self._tool.state_after(error)
        return self._borrower.state_after(error) if self._borrower and state == "unknown" else state

    def returned(self, result: object) -> str:
        """Record the result, and return the state that it leaves."""
        if isinstance(result, CoroutineType | GeneratorType | AsyncGeneratorType):
            mistake = WorkauditError(
                f"{self._tool.name} returned a {type(result).__name__}, whose work is still to come and "
                "would not be guarded. Put the guard directly on the function that does the work."
            )
            if isinstance(result, CoroutineType):
                result.close()
            self.raised(mistake)
            raise mistake
        if self._is_error(result):
            return self.raised(errors.ReturnedError(result))
        self._finish("complete", storable(self._tool, result))
        return "completed"

    def raised(self, error: BaseException) -> str:
        """Record the exception, and return the state that it leaves."""
        state, stored = self._state_after(error), None
        if state == "released" and not self._is_first_send():
            # This send did nothing, but the one before it is still in doubt.
            state = "unknown"
        if state == "failed":
            try:
                results = self._tool.results
                if type(error) is errors.ReturnedError:
                    stored = results.encode(error.result)
                else:
                    stored = results.encode_failure(error)
            except UnstorableError as cause:
                log.warning("the failure of %s was not stored: %s", self._tool.name, cause)
        name = self.error = type(error).__name__
        if state == "unknown":
            log.warning("%s raised %s, so its outcome is unknown (key %s)", self._tool.name, name, self.key)
        self._finish("release" if state == "released" else "end", {"state": state, "result": stored, "error": name})
        return state

    def abandon(self) -> None:
        """The tool never began."""
        outcome = {"state": "unknown", "result": None, "error": "CancelledError"}
        self._finish("release" if self._is_first_send() else "end", outcome)

    def let_lapse(self) -> None:
        self._background.drop(self)

    def _is_error(self, result: object) -> bool:
        try:
            return bool(self._tool.is_error(result))
        except Exception as error:
            log.warning("the is_error callback of %s raised %s", self._tool.name, type(error).__name__)
            return True

    def _is_first_send(self) -> bool:
        return self._lease["sends"] == 1

    def _finish(self, statement: str, outcome: Mapping[str, object]) -> None:
        self.is_over = True
        try:
            if self._can_change and (left_as := self._action.changed_likeness()):
                self._record("leave_as", {**self._lease, "left_as": left_as})
            self._record(statement, {**self._lease, **outcome})
        finally:
            self._background.changeable.discard(self._action)
            self.let_lapse()

    def _record(self, statement: str, row: Mapping[str, object]) -> None:
        try:
            self._store.write(statement, row)
        except errors.StoreUnavailable as error:
            # The caller still gets what the tool gave: an error here would invite a retry.
            log.warning("the outcome of %s is not stored yet (key %s): %s", self._tool.name, self.key, error)
            self._background.write_soon(statement, row)


def storable(tool: Tool, result: object) -> dict[str, object]:
    """The columns of a completed attempt."""
    stored: dict[str, object] = {"result": None, "error": None, "receipt_id": None}
    try:
        stored["result"] = tool.results.encode(result)
    except UnstorableError as cause:
        log.warning("the result of %s was not stored, so it cannot be replayed: %s", tool.name, cause)
        stored["error"] = str(cause)
    if tool.receipt is not None:
        try:
            receipt = tool.receipt(result)
            stored["receipt_id"] = None if receipt is None else printable(receipt)
        except Exception as error:
            log.warning("the receipt callback of %s raised %s", tool.name, type(error).__name__)
    return stored
