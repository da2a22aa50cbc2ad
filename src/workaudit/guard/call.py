"""Every decision about one call of a guarded tool. The wrappers only wait and run as it tells them."""

import json
import os
import platform
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from json.encoder import encode_basestring_ascii
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, NamedTuple

from workaudit.errors import WorkauditError
from workaudit.guard import errors
from workaudit.guard.background import Background, log
from workaudit.guard.keys import NO_SCOPE, key_of, label, warn_if_unstable
from workaudit.guard.results import UnstorableError
from workaudit.guard.store import Store
from workaudit.guard.tool import Completed, NoEffect, Tool
from workaudit.guard.values import digest, stand_in
from workaudit.text import printable


class Step(Enum):
    RUN = auto()
    REPLAY = auto()
    WAIT = auto()
    RECONCILE = auto()
    LOOK_AGAIN = auto()


class Attempt(NamedTuple):
    state: str
    fingerprint: str
    result: str | None
    attempt_id: str
    sends: int
    error: str | None


@dataclass(frozen=True)
class Setting:
    """What all the calls under one guard share."""

    store: Store
    background: Background
    lease_us: int
    wait_seconds: float


class Call:
    result: Any
    _lease: dict[str, object] | None = None
    _deadline: float | None = None

    def __init__(self, setting: Setting, tool: Tool, scope: str, args: tuple[Any, ...], kwargs: dict[str, Any]):
        if tool.scoped and scope == NO_SCOPE:
            raise errors.InvalidArgument(f"{tool.name} was not run: it must be called inside guard.scope(...).")
        self._setting, self._store, self._tool, self._scope = setting, setting.store, tool, scope
        # As text, so that the body cannot change what was keyed.
        self._keyed, self._matched = tool.roles.split(args, kwargs)
        self.key = key_of(tool.name, scope, self._keyed)

    def advance(self) -> Step:
        """Do what can be done without waiting. Raises the refusal, if there is one."""
        return self.look() or self.act()

    def look(self) -> Step | None:
        """The part of `advance` that only reads. None if there is something to write."""
        rows = self._store.read("find", {"key": self.key})
        self._fingerprint = digest(
            "\n".join([f"{name}\n{text}" for name, text in self._matched.items()]), self._store.salt
        )
        if not rows:
            self._found = None
            return None
        row = rows[0] if len(rows) == 1 else min(rows, key=lambda row: (row[0] != "completed", row[3]))
        found = self._found = Attempt._make(row)
        if found.fingerprint != self._fingerprint or found.state == "unknown":
            return None
        if found.state == "running":
            return Step.WAIT
        if found.state == "failed":
            raise self._stored_failure(found)
        self.result = self._stored_result(found)
        return Step.REPLAY

    def act(self) -> Step:
        """The part of `advance` that writes."""
        found, tool = self._found, self._tool
        if found is None:
            warn_if_unstable(tool.name, self._keyed, stacklevel=6)
            return self._take("claim", self._new_attempt())
        if found.fingerprint != self._fingerprint:
            raise self._mismatch(found)
        if tool.resend_within is not None:
            same_attempt = self._naming(found) | {"lease": self._setting.lease_us, "worker_id": _worker_id()}
            if self._take("resend", same_attempt, sends=found.sends + 1) is Step.RUN:
                return Step.RUN
            # Either another caller was first, or the destination may have forgotten the key.
            if self.look() is not None or self._found != found:
                return Step.LOOK_AGAIN
        if tool.reconcile is None:
            raise self.outcome_unknown()
        return Step.RECONCILE

    def pause(self) -> float:
        """How long to sleep before the next look at another caller's attempt."""
        now, limit = time.monotonic(), self._setting.wait_seconds
        if self._deadline is None:
            self._deadline = now + limit
        left = self._deadline - now
        if left <= 0:
            raise self._refusal(
                errors.CallInProgress,
                "is already running for this action, and was not started again. "
                "Call it later with the same arguments to get the result",
            )
        return min(left, 0.25, 0.002 + (limit - left) / 4)

    def reconciled(self, answer: object) -> None:
        assert self._found is not None
        if answer is None:
            raise self.outcome_unknown()
        if isinstance(answer, Completed):
            outcome = {"state": "completed", **self._storable(answer.result)}
        elif isinstance(answer, NoEffect):
            outcome = {"state": "released", "result": None, "error": self._found.error, "receipt_id": None}
        else:
            mistake = TypeError("reconcile must return Completed(result), NoEffect() or None")
            raise self.outcome_unknown(mistake) from mistake
        who = {"resolved_by": "reconcile", "reason": "the tool's callback asked the destination"}
        self._store.write("resolve", self._naming(self._found) | outcome | who)

    def returned(self, result: object) -> None:
        if isinstance(result, CoroutineType | GeneratorType | AsyncGeneratorType):
            mistake = WorkauditError(
                f"{self._tool.name} returned a {type(result).__name__}, whose work is still to come and "
                "would not be guarded. Put the guard directly on the function that does the work."
            )
            if isinstance(result, CoroutineType):
                result.close()
            self.raised(mistake)
            raise mistake
        self._finish("complete", self._storable(result))

    def raised(self, error: BaseException) -> str:
        """Record the exception, and return the state that it leaves."""
        state, stored = self._tool.state_after(error), None
        if state == "released" and not self._is_first_send():
            # This send did nothing, but the one before it is still in doubt.
            state = "unknown"
        if state == "failed":
            try:
                stored = self._tool.results.encode_failure(error)
            except UnstorableError as cause:
                log.warning("the failure of %s was not stored: %s", self._tool.name, cause)
        name = type(error).__name__
        if state == "unknown":
            log.warning("%s raised %s, so its outcome is unknown (key %s)", self._tool.name, name, self.key)
        self._finish("release" if state == "released" else "end", {"state": state, "result": stored, "error": name})
        return state

    def abandon(self) -> None:
        """The caller left before the body began."""
        if self._lease is not None:
            outcome = {"state": "unknown", "result": None, "error": "CancelledError"}
            self._finish("release" if self._is_first_send() else "end", outcome)

    def let_lapse(self) -> None:
        self._setting.background.drop(self)

    def outcome_unknown(self, reconcile_error: Exception | None = None) -> errors.CallRefused:
        if reconcile_error is not None:
            log.warning("reconciling %s raised %s", self._tool.name, type(reconcile_error).__name__)
        return errors.OutcomeUnknown(
            f"Outcome unknown: {self._tool.name} may or may not have taken effect. Do not retry it, "
            f"and do not try other arguments. Say that a person must check it (key {self.key}).",
            self.key,
        )

    def _take(self, statement: str, row: dict[str, object], sends: int = 1) -> Step:
        if not self._store.write(statement, row):
            return Step.LOOK_AGAIN
        self._lease = {
            "key": self.key,
            "attempt_id": row["attempt_id"],
            "sends": sends,
            "lease": row["lease"],
        }
        self._setting.background.keep(self, self._lease)
        return Step.RUN

    def _is_first_send(self) -> bool:
        return self._lease is not None and self._lease["sends"] == 1

    def _finish(self, statement: str, outcome: Mapping[str, object]) -> None:
        assert self._lease is not None
        row = {**self._lease, **outcome}
        try:
            self._store.write(statement, row)
        except errors.StoreUnavailable as error:
            # The caller still gets what the tool gave: an error here would invite a retry.
            log.warning("the outcome of %s is not stored yet (key %s): %s", self._tool.name, self.key, error)
            self._setting.background.write_soon(statement, row)
        finally:
            self.let_lapse()

    def _naming(self, attempt: Attempt) -> dict[str, object]:
        return {"key": self.key, "attempt_id": attempt.attempt_id, "sends": attempt.sends}

    def _new_attempt(self) -> dict[str, object]:
        salt, window = self._store.salt, self._tool.resend_within
        fields = self._keyed | self._matched
        arguments = [f'{encode_basestring_ascii(name)}:"{stand_in(text, salt)}"' for name, text in fields.items()]
        return {
            "key": self.key,
            "attempt_id": os.urandom(12).hex(),
            "lease": self._setting.lease_us,
            "resend_for": None if window is None else round(window * 1e6),
            "worker_id": _worker_id(),
            "tool": self._tool.name,
            "scope": self._scope,
            "label": label(self._keyed),
            "arguments": "{" + ",".join(arguments) + "}",
            "fingerprint": self._fingerprint,
        }

    def _storable(self, result: object) -> dict[str, object]:
        tool = self._tool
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

    def _stored_result(self, found: Attempt) -> Any:
        cause: object = found.error
        if found.result is not None:
            try:
                return self._tool.results.decode(found.result)
            except UnstorableError as error:
                cause = error
        raise self._refusal(
            errors.ResultUnavailable,
            f"has already completed this action. Do not repeat it. Its result cannot be given again: {cause}",
        )

    def _stored_failure(self, found: Attempt) -> BaseException:
        if found.result is not None:
            try:
                return self._tool.results.decode_failure(found.result, self._tool.final)
            except UnstorableError:
                pass
        how = f" with {found.error}" if found.error else ""
        return self._refusal(errors.CallFailed, f"has already failed for good{how}, and was not run again")

    def _mismatch(self, found: Attempt) -> errors.CallRefused:
        attempt = self._new_attempt()
        self._store.write("refuse", attempt)
        now = json.loads(str(attempt["arguments"]))
        rows = self._store.read("find_arguments", self._naming(found))
        before = json.loads(rows[0][0]) if rows else {}
        differing = ", ".join(name for name in before | now if before.get(name) != now.get(name))
        return self._refusal(
            errors.ArgumentMismatch,
            f"was not run: it was already called for this action with a different {differing}. "
            "Call it with the first arguments to learn that outcome",
        )

    def _refusal(self, refusal: type[errors.CallRefused], predicate: str) -> errors.CallRefused:
        return refusal(f"{self._tool.name} {predicate} (key {self.key}).", self.key)


def _worker_id() -> str:
    return f"{platform.node()}:{os.getpid()}"
