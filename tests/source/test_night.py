"""The short form of benchmarks/night.py, and proof that its checks can fail."""

import pytest
from support import posix_only, rule, slow

pytestmark = posix_only


@rule("run 15")
@slow
def test_a_short_night_needs_no_person():
    from night import night_run

    summary, broken = night_run(tasks=24)
    assert broken == []
    assert summary["restarts"] and summary["notes"]


@rule("run 15")
@pytest.mark.parametrize(
    "fault",
    [
        {},
        {"status": None},
        {"tasks": [{"state": "resolved"}, {"state": "done"}]},
        {"tasks": [{"state": "resolved"}] * 3},
        {"notes": ["note 0", "note 1"]},
        {"ledger": [{"what": "ended", "subjects": ["note 0"]}, {"what": "overlap"}]},
        {"events": [{"agent": "human:operator", "kind": "reopened"}]},
    ],
)
def test_each_fault_breaks_one_promise(fault):
    from night import broken_promises

    sound = {
        "status": 0,
        "tasks": [{"state": "resolved"}] * 2,
        "wanted": 1,
        "notes": ["note 0"],
        "ledger": [{"what": "ended", "subjects": ["note 0"]}],
        "events": [{"agent": "human:operator", "kind": "assigned"}],
    }
    assert len(broken_promises(**sound | fault)) == len(fault)
