"""The short forms of the fault runs in benchmarks/, and proof that their checks can fail."""

import pytest
from faults import fault_run
from mishaps import mishap_run
from support import posix_only, rule, slow

pytestmark = [posix_only, slow]


@rule("inbox 2")
@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_no_promise_breaks_under_kills_stalls_and_size_limits(journal):
    summary, broken = fault_run(400, journal)
    assert {promise: list(map(str, cases)) for promise, cases in broken.items()} == {}
    assert summary["killed"] and summary["output_failed"] and summary["disk_full"]


@rule("inbox 2")
@pytest.mark.parametrize(
    ("sabotage", "plan", "calls", "promise"),
    [
        ("swap-mail", "send", 4, "every receipt has exactly one message"),
        ("mark-unprinted", "broadcast read", 8, "all mail marked read was printed"),
        ("mark-nothing", "broadcast read read", 12, "undisturbed reads are disjoint"),
        ("close-on-read", "ask broadcast read", 9, "no question closed without a resolve"),
        ("deliver-retracted", "retract read", 16, "withheld mail is never delivered"),
        ("forget-report", "task", 4, "a task is at least as far as its last receipt"),
        ("miscount", "broadcast read", 8, "the counts equal a recount"),
        ("no-checkpoint", "send", 220, "the WAL stays small"),
    ],
)
def test_the_checker_fails_when_a_promise_is_broken_on_purpose_and_only_then(sabotage, plan, calls, promise):
    assert promise in fault_run(calls, "wal", sabotage=sabotage, workers=1, plan=plan.split())[1]
    assert not fault_run(calls, "wal", workers=1, plan=plan.split())[1]


@rule("care 1")
@pytest.mark.parametrize("sabotage", [False, True])
def test_every_receipt_outlasts_copies_moves_restores_and_clock_jumps(sabotage):
    summary, broken = mishap_run(rounds=12, sabotage=sabotage)
    assert ("every receipt is in a mailbox" in broken, bool(broken), summary["receipts"]) == (sabotage, sabotage, 72)
