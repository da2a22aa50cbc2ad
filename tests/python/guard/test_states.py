"""Each state that a call can leave, on both stores, for sync and async tools."""

import asyncio
import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from workaudit import (
    ArgumentMismatch,
    CallFailed,
    CallInProgress,
    Completed,
    Guard,
    NoEffect,
    OutcomeUnknown,
    ResultUnavailable,
    ReturnedError,
    current_key,
    intent_key,
)


class DeclinedError(Exception):
    def __init__(self, code, *, response=None):
        super().__init__(f"declined: {code}")
        self.code, self.response = code, response


class RateLimitedError(DeclinedError):
    pass


@pytest.fixture(params=["sync", "async"])
def tool(request, guard, effects):
    """A guarded charge(invoice_id, amount) whose executions give `outcomes` in turn."""

    def tool(*outcomes, on=guard, **options):
        script = iter(outcomes)

        def charge(invoice_id, amount=500, memo=""):
            effects.append(current_key())
            outcome = next(script)
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome() if callable(outcome) else outcome

        decorate = on.idempotent(key=["invoice_id"], ignore=["memo"], scope=[], **options)
        if request.param == "sync":
            return decorate(charge)

        @decorate
        @functools.wraps(charge)
        async def charge_async(*args, **kwargs):
            return charge(*args, **kwargs)

        # A new event loop for each call, as some frameworks do.
        return lambda *args, **kwargs: asyncio.run(charge_async(*args, **kwargs))

    return tool


def in_doubt(charge):
    with pytest.raises(TimeoutError):
        charge("a")
    return charge


def test_the_first_result_is_replayed(tool, effects):
    charge = tool("first", "second")
    assert [charge("a", memo="hello"), charge("a", memo="hi there"), charge("b")] == [
        "first",
        "first",
        "second",
    ]
    assert effects == [intent_key("charge", {"invoice_id": invoice}) for invoice in "ab"]


def test_the_claim_is_committed_before_the_body_runs(tool, sql):
    charge = tool(lambda: sql("select state from workaudit_guard_attempts"))
    assert charge("a") == [("running",)]


def test_peers_case_a_timeout_after_the_effect(tool, effects):
    charge = in_doubt(tool(TimeoutError(), "again"))
    with pytest.raises(OutcomeUnknown) as refusal:
        charge("a")
    assert effects == [refusal.value.key]


def test_peers_case_500_then_500_point_0(guard, effects):
    for name, key in {"keyed": ["invoice_id", "amount"], "matched": ["invoice_id"]}.items():
        charge = guard.idempotent(key=key, name=name)(lambda invoice_id, amount: effects.append(amount) or "ok")
        assert charge("a", 500) == charge("a", 500.0) == "ok"
    assert effects == [500, 500]


def test_peers_case_positional_then_keyword(tool, effects):
    charge = tool("ok", "again")
    assert charge("a", 500) == charge(amount=500, invoice_id="a") == charge("a") == "ok"
    assert len(effects) == 1


def test_another_amount_under_the_key_is_refused_and_recorded_once(tool, effects, listed):
    charge = tool("ok", "again")
    charge("a", 500)
    for _ in range(2):
        with pytest.raises(ArgumentMismatch, match=r"a different amount\."):
            charge("a", 900)
    assert charge("a", 500) == "ok"
    assert len(effects) == 1
    assert [attempt["state"] for attempt in listed()] == ["completed", "refused"]


def test_an_unstorable_result_reaches_the_first_caller_only(tool, effects):
    result = object()
    charge = tool(result)
    assert charge("a") is result
    with pytest.raises(ResultUnavailable, match="type object cannot be stored"):
        charge("a")
    assert len(effects) == 1


def test_a_harmless_failure_frees_the_key_even_for_corrected_arguments(tool, listed):
    charge = tool(RateLimitedError("slow"), "ok", harmless=[RateLimitedError], final=[DeclinedError])
    with pytest.raises(RateLimitedError):
        charge("a", -1)
    assert charge("a", 1) == charge("a", 1) == "ok"
    assert [attempt["state"] for attempt in listed()] == ["released", "completed"]


def test_a_final_failure_is_raised_again(tool, effects):
    charge = tool(RateLimitedError("stolen", response=object()), final=[DeclinedError])
    for _ in range(2):
        with pytest.raises(RateLimitedError, match="declined: stolen") as failure:
            charge("a")
        assert failure.value.code == "stolen"
    with pytest.raises(CallFailed, match="with RateLimitedError"):
        tool()("a")
    assert len(effects) == 1


def test_a_returned_error_counts_as_a_raised_one(tool, effects, listed):
    error = {"isError": True, "content": []}
    unknown = tool(error)
    assert unknown("a") is error
    with pytest.raises(OutcomeUnknown):
        unknown("a")
    assert tool(error, on_refusal=str)("b").startswith("Outcome unknown")
    harmless = tool("Error: busy", "ok", is_error=lambda text: text.startswith("Error"), harmless=[ReturnedError])
    assert [harmless("c") for _ in range(3)] == ["Error: busy", "ok", "ok"]
    final = tool(error, final=[ReturnedError])
    assert final("d") == final("d") == error
    assert [attempt["state"] for attempt in listed()] == ["unknown", "unknown", "released", "completed", "failed"]


def test_an_interrupt_leaves_the_outcome_unknown(tool):
    charge = tool(KeyboardInterrupt(), on_refusal=str)
    with pytest.raises(KeyboardInterrupt):
        charge("a")
    assert charge("a").startswith("Outcome unknown")


def test_reconcile_finds_the_result(tool, effects, listed):
    asked = []

    def reconcile(invoice_id):
        asked.append((invoice_id, current_key()))
        return Completed({"id": "r-1"})

    charge = in_doubt(tool(TimeoutError(), reconcile=reconcile, receipt=lambda result: result["id"]))
    assert charge("a") == charge("a") == {"id": "r-1"}
    assert asked == [("a", *effects)]
    assert [(a["resolved_by"], a["receipt_id"]) for a in listed()] == [("reconcile", "r-1")]


def test_reconcile_finds_no_effect(tool):
    assert in_doubt(tool(TimeoutError(), "ok", reconcile=lambda _: NoEffect()))("a") == "ok"


@pytest.mark.parametrize("reconcile", [lambda _: None, lambda _: False, lambda _: 1 / 0])
def test_reconcile_that_gives_no_clear_answer_changes_nothing(tool, listed, reconcile):
    charge = in_doubt(tool(TimeoutError(), reconcile=reconcile))
    with pytest.raises(OutcomeUnknown):
        charge("a")
    assert [attempt["state"] for attempt in listed()] == ["unknown"]


def test_an_unknown_call_is_sent_again_to_a_destination_that_deduplicates(tool, effects):
    outcomes = (TimeoutError(), ConnectionRefusedError(), "ok")
    charge = in_doubt(tool(*outcomes, resend_within=3600, harmless=[ConnectionRefusedError]))
    with pytest.raises(ConnectionRefusedError):
        charge("a")
    # The harmless failure did not clear the doubt over the first send.
    with pytest.raises(ArgumentMismatch):
        charge("a", 900)
    assert charge("a") == charge("a") == "ok"
    assert effects == [effects[0]] * 3


def test_it_is_not_sent_again_once_the_destination_may_have_forgotten(tool, sql):
    charge = in_doubt(tool(TimeoutError(), resend_within=3600))
    sql("update workaudit_guard_attempts set resend_until = started_at + 20000000")
    with pytest.raises(OutcomeUnknown):
        charge("a")


def test_it_is_not_sent_again_if_the_first_send_made_no_such_promise(tool):
    in_doubt(tool(TimeoutError()))
    with pytest.raises(OutcomeUnknown):
        tool(resend_within=3600)("a")


@pytest.fixture
def running(tool, effects, wait_until):
    """Start a call that stays in its body. Calling what this returns lets it end, and gives its result."""
    may_end = threading.Event()
    with ThreadPoolExecutor() as pool:

        def running(**options):
            future = pool.submit(tool(lambda: may_end.wait() and "slow", **options), "a")
            wait_until(lambda: effects)
            return lambda: may_end.set() or future.result()

        yield running
        may_end.set()


def test_the_wait_for_another_caller_is_bounded(tool, running, url):
    finish = running()
    with Guard(url, wait=0.02) as impatient:
        charge = tool(on=impatient)
        with pytest.raises(CallInProgress):
            charge("a")
        assert finish() == charge("a") == "slow"


def test_the_lease_is_renewed_while_the_body_runs(running, url, sql, wait_until):
    with Guard(url, lease=0.06) as guard:
        finish = running(on=guard)
        wait_until(lambda: sql("select 1 from workaudit_guard_attempts where lease_expires_at > started_at + 150000"))
        assert finish() == "slow"


@pytest.fixture
def stalled(running, url, sql):
    """A call whose process has gone silent, but is alive."""
    with Guard(url, lease=3600) as guard:
        finish = running(on=guard)
        sql("update workaudit_guard_attempts set lease_expires_at = started_at")
        yield finish


def test_a_lapsed_lease_is_unknown_and_a_late_result_is_kept(tool, stalled):
    with pytest.raises(OutcomeUnknown):
        tool()("a")
    assert stalled() == tool()("a") == "slow"


def test_a_late_result_outranks_a_wrong_finding_of_no_effect(tool, stalled, listed):
    in_doubt(tool(TimeoutError(), reconcile=lambda _: NoEffect()))
    stalled()
    assert tool()("a") == "slow"
    assert [attempt["state"] for attempt in listed()] == ["completed", "unknown"]


def test_on_refusal_gives_text_or_the_frameworks_own_error(tool, effects):
    as_text = tool(TimeoutError("secret detail"), on_refusal=str)
    assert as_text("a") == as_text("a")
    assert as_text("a").startswith("Outcome unknown: charge may or may not have taken effect. Do not retry")
    with pytest.raises(LookupError, match="Outcome unknown"):
        tool(on_refusal=LookupError)("a")
    assert len(effects) == 1
