"""The short form of benchmarks/night.py, and proof that its checks can fail."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import linux_only, rule, slow

pytestmark = linux_only

NIGHT = Path(__file__).resolve().parents[2] / "benchmarks" / "night.py"


@rule("run 15")
@slow
def test_a_short_week_ends_green_or_in_front_of_the_person():
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"], check=False).returncode:
        pytest.skip("This machine allows no mount namespace.")
    week = subprocess.run([sys.executable, NIGHT, "--jobs", "5"], capture_output=True, text=True, check=False)
    assert week.returncode == 0, week.stdout + week.stderr
    figures = json.loads(week.stdout)
    assert (figures["green"], len(figures["seconds to alert"])) == (4, 1)
    assert all(figures[fault] for fault in ("restart", "limited", "full disk", "push", "failed checks", "conflicts"))


def began(job, at, prompt_bytes):
    return {"what": "began", "agent": "week:lead", "jobs": [job], "at": at, "prompt_bytes": prompt_bytes}


LIMITED = {"what": "limited", "agent": "week:w1", "until": 50}
LANDED = {"passes": True, "parts": ["000a", "000b", "first"], "changes": ["first", "000a", "000b", "pushed"]}
SOUND = {
    "status": None,
    "tasks": [
        {"id": "green", "subject": "Job 000: plain", "state": "done", "result": {"commit": "of the job"}},
        {"id": "stuck", "subject": "Job 001: never mended", "state": "blocked"},
    ],
    "with_person": {"001"},
    "ledger": [
        began("000", at=0, prompt_bytes=3000),
        began("001", at=100, prompt_bytes=3000),
        {"what": "alert", "at": 130, "alert": {"id": "stuck", "subject": "Job 001: never mended"}},
        {"what": "push", "line": "pushed"},
        {"what": "note", "subject": "Note 1"},
        {"what": "ended", "subjects": ["Note 1"]},
        {"what": "memory", "process": 1, "mb": 20},
        {"what": "memory", "process": 1, "mb": 30},
        LIMITED,
    ],
    "events": [{"agent": "human:operator", "kind": "assigned"}],
    "commits": {"of the job": LANDED, "of a part": {**LANDED}},
    "main": {**LANDED},
    "is_checkout_kept": True,
}
FAULTS = {
    "goes on until": lambda facts: facts.update(status=1),
    "ends green": lambda facts: facts["commits"]["of the job"].update(parts=["000a", "first"]),
    "in front of the person": lambda facts: facts["with_person"].clear(),
    "the stated time": lambda facts: facts["ledger"][2].update(at=200),
    "said to pass": lambda facts: facts["commits"]["of a part"].update(passes=False),
    "conflict marker": lambda facts: facts["commits"]["of a part"].update(changes=["======="]),
    "finished work once": lambda facts: facts["main"].update(changes=[*LANDED["changes"], "000a"]),
    "and no other": lambda facts: facts["main"].update(parts=["000a", "000b", "001b", "first"]),
    "checkout": lambda facts: facts.update(is_checkout_kept=False),
    "the person's name": lambda facts: facts["events"].append({"agent": "human:operator", "kind": "resolved"}),
    "one turn at a time": lambda facts: facts["ledger"].append({"what": "overlap"}),
    "for one job": lambda facts: facts["ledger"][1]["jobs"].append("000"),
    "usage limit": lambda facts: facts["ledger"].append(LIMITED),
    "plain mail": lambda facts: facts["ledger"].append({"what": "note", "subject": "Note 2"}),
    "prompt": lambda facts: facts["ledger"][1].update(prompt_bytes=3200),
    "memory": lambda facts: facts["ledger"].append({"what": "memory", "process": 1, "mb": 34}),
}


@rule("run 15")
@pytest.mark.parametrize("promise", FAULTS)
def test_each_fault_breaks_one_promise(promise):
    from night_checks import broken_promises

    facts = copy.deepcopy(SOUND)
    assert broken_promises(facts) == []
    FAULTS[promise](facts)
    (broken,) = broken_promises(facts)
    assert promise in broken
