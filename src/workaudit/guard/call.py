"""Whether one call of a guarded tool runs, waits, replays or is refused. The wrappers do as it tells them."""

import os
import platform
import re
import time
from dataclasses import dataclass
from enum import Enum, auto
from hashlib import sha256
from typing import Any, NamedTuple

from workaudit.guard import errors
from workaudit.guard.action import FINISHED, LOOKS_LIKE, OWN_CHANGES, Action, Lookalike
from workaudit.guard.background import Background, log
from workaudit.guard.keys.context import remedy
from workaudit.guard.keys.intent import warn_if_unstable
from workaudit.guard.keys.scopes import Scope
from workaudit.guard.run import Run, storable
from workaudit.guard.stores.results import UnstorableError
from workaudit.guard.stores.store import Store, instant
from workaudit.guard.tool import Completed, NoEffect, Tool

# No one should be told that these may be harmless.
_MAY_BE_A_LOST_REPLY = re.compile("timeout|cancel|connect|interrupt|exit|^OSError|^Exception", re.IGNORECASE)


class Move(Enum):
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
    ran_as: str | None
    context: str | None
    ended_at: int
    sent_as: str | None


@dataclass(frozen=True)
class Setting:
    """What all the calls under one guard share."""

    store: Store
    background: Background
    lease_us: int
    wait_seconds: float


class Call:
    result: Any
    is_replay = False
    # What the destination knows the action by, if not by its key.
    sent_as: str | None = None
    _found: Attempt | None = None
    _has_expired = False
    # Set once the move is RUN.
    run: Run | None = None
    _deadline: float | None = None
    # That of an attempt whose arguments differ from ours only by what a deploy added or took away.
    _agreed_fingerprint = ""
    # The running call that had changed this one's arguments. It may go on to change them again.
    _changed_by: Action | None = None

    def __init__(self, setting: Setting, tool: Tool, scope: Scope, args: tuple[Any, ...], kwargs: dict[str, Any]):
        self._setting, self._store, self._tool = setting, setting.store, tool
        self._action = Action(setting.store, tool, scope, args, kwargs)
        self.key = self._action.spelling.key

    def look(self) -> Move | None:
        """What can be told by reading. None if there is something to write. Raises the refusal, if there is one."""
        rows = self._store.read("find", {"key": self.key})
        self._fingerprint = self._action.fingerprint()
        if not rows:
            self._found = None
            return None
        row = rows[0] if len(rows) == 1 else min(rows, key=lambda row: (row[0] != "completed", row[3]))
        found = self._found = Attempt._make(row)
        self.sent_as = found.sent_as
        if self._tool.expires_after:
            self._has_expired = found.state in FINISHED and found.ended_at <= self._expired_by()
            if self._has_expired:
                return None
        self._tool.traits.refuse_if_anothers(found.ran_as, self._store.salt)
        if paths := self._action.other_context(found.context):
            if found.state == "running":
                return Move.WAIT  # It may yet turn out to have done nothing.
            raise self._other_context(found, paths)
        if found.fingerprint not in (self._fingerprint, self._agreed_fingerprint) or found.state == "unknown":
            return None
        if found.state == "running":
            return Move.WAIT
        self.is_replay = True
        if found.state == "failed" and found.error != errors.ReturnedError.__name__:
            raise self._stored_failure(found)
        self.result = self._stored_result(found)
        return Move.REPLAY

    def act(self) -> Move:
        """Write what `look` left open."""
        found, tool = self._found, self._tool
        if found is None:
            return self._claim()
        if self._has_expired:
            self._store.write("expire", self._naming(found))
            return Move.LOOK_AGAIN
        if found.fingerprint not in (self._fingerprint, self._agreed_fingerprint):
            differing = self._action.differences()
            if differing:
                raise self._mismatch(found, differing)
            if differing is not None:
                self._agreed_fingerprint = found.fingerprint
            return Move.LOOK_AGAIN
        if tool.resend_within is not None:
            same_attempt = self._naming(found) | {"lease": self._setting.lease_us, "worker_id": _worker_id()}
            if self._take("resend", self._action.columns() | same_attempt, sends=found.sends + 1):
                return Move.RUN
            # Either another caller was first, or the destination may have forgotten the key.
            if self.look() is not None or self._found != found:
                return Move.LOOK_AGAIN
        if tool.reconcile is None:
            raise self.outcome_unknown()
        return Move.RECONCILE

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
            outcome = {"state": "completed", **storable(self._tool, answer.result)}
        elif isinstance(answer, NoEffect):
            outcome = {"state": "released", "result": None, "error": self._found.error, "receipt_id": None}
        else:
            mistake = TypeError("reconcile must return Completed(result), NoEffect() or None")
            raise self.outcome_unknown(mistake) from mistake
        who = {"resolved_by": "reconcile", "reason": "the tool's callback asked the destination"}
        self._store.write("resolve", self._naming(self._found) | outcome | who)

    def abandon(self) -> None:
        """The caller left before the tool began."""
        if self.run:
            self.run.abandon()

    def let_lapse(self) -> None:
        if self.run:
            self.run.let_lapse()

    def lender(self, enclosing: "Call") -> Run | None:
        """The run of a framework's line that has claimed this very call, which would otherwise wait on itself."""
        run = enclosing.run
        is_open = run is not None and enclosing._tool.line is not None and not run.is_over
        return run if is_open and self._action.is_same_as(enclosing._action) else None

    def replay_notice(self) -> str:
        assert self._found is not None
        return (
            f"Replay: {self._tool.name} was not run again. This is the result of the same action, which ended at "
            f"{instant(self._found.ended_at):%Y-%m-%d %H:%M:%S} UTC."
        )

    def outcome_unknown(self, reconcile_error: Exception | None = None, more: str = "") -> errors.CallRefused:
        if reconcile_error is not None:
            log.warning("reconciling %s raised %s", self._tool.name, type(reconcile_error).__name__)
        error = self.run.error if self.run else self._found and self._found.error
        return errors.OutcomeUnknown(
            f"Outcome unknown: {self._tool.name} may or may not have taken effect. Do not retry it, "
            f"and do not try other arguments. Say that a person must check it (key {self.key})."
            + (more or self._if_harmless(error)),
            self.key,
        )

    def _if_harmless(self, error: str | None) -> str:
        if not error or _MAY_BE_A_LOST_REPLY.search(error):
            return ""
        line = self._tool.line.how_to_declare if self._tool.line else "harmless=[{}]"
        return (
            f" For that person: it ended with {error}. If that always means that nothing was done, declare "
            f"{line.format(error)}, and corrected calls will run. Free this one with `workaudit guard resolve URL "
            f"{self.key[:16]} --as no-effect`."
        )

    def _other_context(self, found: Attempt, paths: list[str]) -> errors.CallRefused:
        differing = f"{', '.join(paths[:5])}{', …' * (len(paths) > 5)}"
        advice = f" For that person: the calls may differ in {differing}. Please {remedy(paths)}."
        # A model may be the only one to read the refusal.
        log.warning("%s cannot tell whose action %s is.%s", self._tool.name, self.key, advice)
        if found.state == "unknown":
            return self.outcome_unknown(more=advice)
        return errors.ContextMismatch(
            f"{self._tool.name} was not run: an earlier call with this key has {found.state}, but it may have been "
            f"for another tenant or server. Do not retry it. Say that a person must check it (key {self.key}).{advice}",
            self.key,
        )

    def _expired_by(self) -> int:
        """Finished attempts that ended by this time no longer count."""
        span = self._tool.expires_after
        return 0 if span is None else max(0, self._store.read("now", {})[0][0] - round(span * 1e6))

    def _claim(self) -> Move:
        action, store, definition = self._action, self._store, self._tool.definition
        if action.adopt_earlier_key():
            self.key = action.spelling.key
            return Move.LOOK_AGAIN
        if not definition.is_agreed:
            definition.agree_with(store)
        warn_if_unstable(self._tool.name, action.spelling.keyed, stacklevel=6)
        # With the first action's key, the destination and the audit would take this one for a repeat.
        expired = store.read("last_expired", {"key": self.key}) if self._tool.expires_after else None
        self.sent_as = sha256(f"{self.key} {expired[0][0]}".encode()).hexdigest() if expired else None
        row = self._new_attempt()
        background = self._setting.background
        if background.changeable and not self._changed_by:
            self._changed_by = next(filter(action.is_changed_from, background.changeable.copy()), None)
        background.write_now()  # What the store has missed may show that this is a repeat.
        if self._changed_by and (first := store.read("find", {"key": (key := self._changed_by.spelling.key)})):
            if (state := first[0][0]) == "running":
                return Move.WAIT
            raise self._possible_repeat(row, Lookalike(key, state, OWN_CHANGES))
        # Usually nothing is like it, and that takes no read of its own.
        if self._take("claim", row):
            return Move.RUN
        alike, judged, told_apart = action.lookalikes(row, self._expired_by())
        if ended := [other for other in alike if other.state != "running"]:
            raise self._possible_repeat(row, ended[0])
        if alike:
            return Move.WAIT  # It may yet turn out to have done nothing.
        looked = {"judged": judged, "told_apart": told_apart}
        return Move.RUN if self._take("claim", row | looked) else Move.LOOK_AGAIN

    def _take(self, statement: str, row: dict[str, object], sends: int = 1) -> bool:
        if not self._store.write(statement, row):
            return False
        lease = {"key": self.key, "attempt_id": row["attempt_id"], "sends": sends, "lease": row["lease"]}
        self.run = Run(self._store, self._setting.background, self._tool, self._action, lease)
        return True

    def _naming(self, attempt: Attempt) -> dict[str, object]:
        return {"key": self.key, "attempt_id": attempt.attempt_id, "sends": attempt.sends}

    def _new_attempt(self) -> dict[str, object]:
        window = self._tool.resend_within
        return {
            **self._action.columns(),
            "attempt_id": os.urandom(12).hex(),
            "lease": self._setting.lease_us,
            "resend_for": None if window is None else round(window * 1e6),
            "worker_id": _worker_id(),
            "fingerprint": self._fingerprint,
            "ran_as": self._tool.traits.signature(self._store.salt),
            "judged": 0,
            "told_apart": 0,
            "sent_as": self.sent_as,
        }

    def _stored_result(self, found: Attempt) -> Any:
        cause: object = found.error
        if found.result is not None:
            try:
                return self._tool.results.decode(found.result)
            except UnstorableError as error:
                cause = error
        if found.state == "failed":
            raise self._stored_failure(found._replace(result=None))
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

    def _mismatch(self, found: Attempt, differing: list[str]) -> errors.CallRefused:
        self._store.write("refuse", self._new_attempt() | {"seat": self._fingerprint, "error": None})
        return errors.ArgumentMismatch(
            f"{self._tool.name} was not run: it was already called for this action with a different "
            f"{', '.join(differing)}. That call {_outcome(found.state)}. Call it with the first arguments to learn "
            f"more (key {self.key}).{self._if_harmless(found.error) if found.state == 'unknown' else ''}",
            self.key,
        )

    def _possible_repeat(self, row: dict[str, object], earlier: Lookalike) -> errors.CallRefused:
        self._store.write("refuse", row | {"seat": "lookalike", "error": f"{LOOKS_LIKE} {earlier.key[:16]}"})
        return errors.PossibleRepeat(
            f"{self._tool.name} was not run: an earlier call, which {_outcome(earlier.state)}, differs from "
            f"this one only in {earlier.difference}. Do not try other spellings. Call it exactly as before to learn "
            "that outcome. If this is another action, a person must allow it, with `workaudit guard resolve URL "
            f"{self.key[:16]} --as distinct` or with the tool's exact= option.",
            self.key,
        )

    def _refusal(self, refusal: type[errors.CallRefused], predicate: str) -> errors.CallRefused:
        return refusal(f"{self._tool.name} {predicate} (key {self.key}).", self.key)


def _outcome(state: str) -> str:
    return {"completed": "completed", "failed": "failed for good"}.get(state, "may have taken effect")


def _worker_id() -> str:
    return f"{platform.node()}:{os.getpid()}"
