"""This release together with the real 0.7.0 and 0.8.0, which are run from the repository's history."""

import json
import shutil

import pytest
from support import RELEASE_0_7, RELEASE_0_8, ROOT, column, linux_only, local_only, released, rule

from agent_mail import __version__
from agent_mail.harness.setup import entries

pytestmark = [local_only, linux_only]
each_release = pytest.mark.parametrize("release", [RELEASE_0_7, RELEASE_0_8], ids=["0.7.0", "0.8.0"])
SERVE = "from agent_mail.cli import program; sys.argv[1:] = ['serve']; sys.exit(program())"
# What is worked out from the time of the call.
CHANGES_WITH_TIME = ("age", "age_seconds", "waiting_seconds", "idle_seconds", "last_seen", "due")


@pytest.fixture
def old(box):
    """Options that run 0.7.0."""
    return released(box.folder, RELEASE_0_7)


def upgrade(old):
    """Put this release where 0.7.0's hook entries look for their code."""
    shutil.rmtree(old["env"]["PYTHONPATH"])
    shutil.copytree(ROOT / "src", old["env"]["PYTHONPATH"])


def within(new, before):
    """`new`, less the keys that `before` lacks: a release may add to a result, but not change it."""
    if isinstance(new, dict) and isinstance(before, dict):
        kept = [key for key in before if key in new]
        return {key: before[key] if key in CHANGES_WITH_TIME else within(new[key], before[key]) for key in kept}
    if isinstance(new, list) and isinstance(before, list) and len(new) == len(before):
        return [within(*pair) for pair in zip(new, before, strict=True)]
    return new


def fill(box, old):
    """Work in every state. Returns the ids by subject."""
    ids = {}

    def run(*words):
        return box.ok(*words, **old)

    def assign(subject, to, *flags):
        ids[subject] = run("assign", "--from=a:lead", "--to", to, "--subject", subject, *flags)["id"]
        return ids[subject]

    run("join", "a:lead", "--coordinator", "human:owner")
    for agent in ("a:dev", "a:qa", "a:gone"):
        run("join", agent, "--coordinator", "a:lead")
    assign("waiting", "a:dev", "--after", assign("offered", "a:qa", "--path", "db/**", "--due", "3d"))
    for state in ("working", "blocked", "done", "declined"):
        run("report", "a:dev", assign(state, "a:dev"), "--state", state, "--body", f"It is {state}.")
    run("report", "a:dev", assign("resolved", "a:dev"), "--state=done")
    run("resolve", "a:lead", ids["resolved"], "--note", "merged")
    run("retract", "a:lead", assign("retracted", "a:qa"), "--note", "not needed")
    assign("pool", "a:*")
    run("report", "a:qa", assign("taken pool", "a:*"), "--state=working")
    run("escalate", "a:lead", ids["blocked"], "--note", "needs a budget")
    ids["question"] = box.send("a:dev", "a:lead", "question", "--blocks=halted", "--choice=A", "--choice=B", **old)[
        "id"
    ]
    run("escalate", "a:lead", ids["question"], "--note", "yours to decide")
    assign("inherited", "a:gone")
    box.send("a:lead", "a:gone", "unread", **old)
    box.send("a:lead", "*", "to everyone", **old)
    run("leave", "a:gone", "--successor", "a:qa")
    return ids


@rule("care 10")
@each_release
def test_a_mailbox_of_an_earlier_release_opens_whole(box, release):
    old = released(box.folder, release)
    fill(box, old)
    looks = [
        ("tasks", "--all"),
        ("open",),
        ("search", "--limit=100"),
        ("status", "--fields=agent,unread,unacked,owes,awaits,coordinator"),
    ]
    before = [box.ok(*words, **old) for words in looks]
    assert {task["subject"]: task["state"] for task in before[0]["tasks"]} == {
        **{state: state for state in ("waiting", "offered", "working", "blocked", "done", "declined")},
        "resolved": "resolved",
        "retracted": "retracted",
        "pool": "offered",
        "taken pool": "working",
        "inherited": "offered",
    }
    assert within([box.ok(*words) for words in looks], before) == before
    assert box.ok("doctor")["findings"] == []


@rule("care 10")
@each_release
def test_work_that_an_earlier_release_began_goes_on(box, release):
    ids = fill(box, released(box.folder, release))
    climbed = json.dumps(box.read("human:owner"))
    assert "needs a budget" in climbed and "yours to decide" in climbed
    box.ok("reply", "human:owner", ids["question"], "--choice=2")
    box.ok("resolve", "a:dev", ids["question"])
    assert {"unread", "inherited", "to everyone"} <= set(column(box.read("a:qa")))
    assert "waiting" not in column(box.read("a:dev"))
    box.ok("report", "a:qa", ids["offered"], "--state=done")
    assert "waiting" in column(box.read("a:dev"))
    assert box.fails("report", "a:dev", ids["taken pool"], "--state=working")["code"] == "taken"
    box.ok("report", "a:dev", ids["pool"], "--state=working")
    box.ok("assign", "--from=a:lead", "--reopen", ids["done"], "--body=Again")
    box.ok("assign", "--from=a:lead", "--move", ids["declined"], "--to=a:qa")
    assert box.ok("doctor")["findings"] == []


def event(name, **more):
    return json.dumps({"hook_event_name": name, "session_id": "c1", **more}).encode()


@rule("remote 3")
def test_ends_that_differ_in_protocol_get_one_error_that_says_what_to_install_where(box):
    old = released(box.folder, RELEASE_0_8)

    def served_by(source):
        line = box.script(f"serve-{len(str(source))}.py", f"import sys; sys.path.insert(0, {str(source)!r})\n{SERVE}")
        return {"AGENT_MAIL_DB": None, "AGENT_MAIL_REMOTE": line}

    sending = ("send", "--from=a:lead", "--to=a:dev", "--subject=s")
    error = box.fails(*sending, env=served_by(old["env"]["PYTHONPATH"]))
    assert error["code"] == "remote_too_old"
    assert f"Install agent-mail {__version__} on the server" in error["error"]
    error = box.fails(*sending, program=old["program"], env={**old["env"], **served_by(ROOT / "src")})
    assert error["code"] == "remote_too_old"
    newer = {
        "AGENT_MAIL_DB": None,
        "AGENT_MAIL_REMOTE": """sh -c 'echo "$0"; cat' '{"agent_mail":"7.0","protocol":9}'""",
    }
    assert "Install agent-mail 7.0 on this machine" in box.fails(*sending, env=newer)["error"]
    assert box.ok("status") == []
    assert box.ok(*sending, env=served_by(ROOT / "src"))["recipient"] == "a:dev"


@rule("care 12")
@pytest.mark.parametrize(
    ("harness", "start"),
    [
        ("claude", "SessionStart"),
        ("codex", "SessionStart"),
        ("gemini", "SessionStart"),
        ("cursor", "sessionStart"),
        ("copilot", "sessionStart"),
    ],
)
def test_the_hook_entries_that_release_0_7_wrote_run_after_an_upgrade(box, old, harness, start):
    with open(box.ok("setup", harness, **old)["path"], encoding="utf-8") as file:
        hooks = json.load(file)["hooks"]
    box.send(subject="sent before the upgrade", **old)
    upgrade(old)
    env = {"AGENT_MAIL_ID": "a:dev", "PYTHONPATH": None}
    said = {}
    for name in sorted(hooks, key=lambda name: name != start):
        lines = [line for line in entries.lines_in(hooks[name]) if "--watch" not in line.split()]
        said[name] = [box.shell(line, input=event(name), env=env) for line in lines]
    assert "you are a:dev" in str(said[start]) and len(said) > 2
    assert "agent-mail hook:" not in str(said)
    assert "sent before the upgrade" in str(said) or harness == "cursor"  # There mail is only announced.


@rule("care 12")
def test_the_waiting_entry_that_release_0_7_wrote_wakes_after_an_upgrade(box, old):
    with open(box.ok("setup", "claude", **old)["path"], encoding="utf-8") as file:
        stop, waiting = entries.lines_in(json.load(file)["hooks"]["Stop"])
    upgrade(old)
    env = {"AGENT_MAIL_ID": "a:dev", "PYTHONPATH": None}
    box.shell(stop, input=event("Stop"), env=env)
    (box.folder / "event").write_bytes(event("Stop"))
    with open(box.folder / "event", "rb") as stdin:
        waiter = box.armed("a:dev", waiting, program=["/bin/sh", "-c"], stdin=stdin, env=env)
    box.send(subject="while idle")
    _, woken = waiter.communicate(timeout=60)
    assert (waiter.returncode, b"while idle" in woken) == (2, True)
