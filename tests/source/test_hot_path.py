"""Guards on what a call imports and how much of the mailbox it walks. Counted, never timed."""

import json
import sys

import mailboxes
import pytest
from support import Box, rule

SLOW = {
    "dataclasses",
    "typing",
    "pathlib",
    "uuid",
    "subprocess",
    "shutil",
    "contextlib",
    "hashlib",
    "difflib",
    "textwrap",
}
UNNEEDED = {
    f"agent_mail.{name}"
    for name in (
        "work",
        "base.migrations",
        "describe",
        "text",
        "mailbox",
        "harness.adapters",
    )
}
MODULES = """import atexit, sys
before = set(sys.modules)
atexit.register(lambda: sys.stderr.write(" ".join(set(sys.modules) - before)))"""
# Counts SQLite's own instructions, in tens. A scan of history multiplies them; a seek does not.
STEPS = """import atexit, sys
from agent_mail.base import db
steps, connect = [], db.connect
def counted(*words, **options):
    connection = connect(*words, **options)
    connection.set_progress_handler(lambda: steps.append(1), 10)
    return connection
db.connect = counted
atexit.register(lambda: sys.stderr.write(str(len(steps))))"""
TOOL_EVENT = b'{"hook_event_name": "PostToolUse", "session_id": "c"}'


def imports(box, *words):
    python, *start = box.patched(MODULES)
    done = box.run(*words, program=[python, "-S", *start], input=TOOL_EVENT)
    assert done.returncode == 0
    return set(done.stderr.decode().split())


@rule("calls 7")
def test_the_hot_commands_import_nothing_slow_and_no_other_command(box):
    box.join("a:dev")
    sent = box.send()["id"]
    for words in (
        ["send", "--from=a:lead", "--to=a:dev", "--subject=s"],
        ["watch", "a:dev"],
        ["read", "a:dev"],
        ["ack", "a:dev", sent],
        ["reply", "a:lead", sent],
        ["receive", "a:dev"],
    ):
        loaded = imports(box, *words)
        assert not loaded & {*SLOW, *UNNEEDED}


@rule("calls 7")
def test_the_commands_for_tasks_and_questions_import_nothing_slow(box):
    task = box.ok("assign", "--from=a:lead", "--to=a:dev", "--subject=s")["id"]
    for words in (
        ["assign", "--from=a:lead", "--to=a:dev", "--subject=s"],
        ["send", "--from=a:lead", "--to=a:dev", "--subject=s", "--blocks=halted"],
        ["receive", "a:dev"],
        ["report", "a:dev", task, "--state=done"],
        ["tasks"],
        ["resolve", "a:lead", task],
    ):
        assert not imports(box, *words) & SLOW, words


@rule("calls 7")
def test_send_loads_few_of_our_modules(box):
    box.send()
    loaded = imports(box, "send", "--from=a:lead", "--to=a:dev", "--subject=s")
    assert len([name for name in loaded if name.startswith("agent_mail")]) <= 35


@rule("calls 7")
def test_a_hook_with_nothing_to_tell_does_not_even_import_argparse(box):
    box.join("a:dev")
    box.env.pop("AGENT_MAIL_COMMAND", None)
    box.env["PATH"] = ""  # It must then work out its own command.
    _, loaded = [imports(box, "hook", "claude", "--as", "a:dev") for _ in range(2)]
    assert "agent_mail.team.conversations" in loaded and "agent_mail.mail" not in loaded
    assert not loaded & {*SLOW, "argparse", "signal", "agent_mail.calls", "agent_mail.harness.hook.texts"}


@pytest.fixture(scope="module")
def sizes(tmp_path_factory, launch):
    """A small mailbox, one with 40 times the history, and one with 500 open questions among strangers."""
    boxes = [Box(tmp_path_factory.mktemp("plans"), *launch("module")) for _ in range(3)]
    for box, count, questions in zip(boxes, (1000, 40_000, 1000), (0, 0, 500), strict=True):
        box.db.parent.mkdir()
        mailboxes.build(box.db, count, agents=10, watches=count // 10)
        box.ok("status")
        mailboxes.add_questions(box.db, questions)
        mailboxes.add_events(box.db, count, agents=20)
        for agent in ("team:agent-1", "team:new"):
            box.send("team:agent-2", agent)
        box.send("team:agent-2", "*")
    return boxes


CALLS = [
    "send --from {} --to team:agent-3 --subject s",
    "watch {} --once",
    "hook claude --as {}",
    "read {} --no-mark-read",
    "read {} --thread " + mailboxes.message_id(5),
    "read {} --all --newest --no-mark-read",
    "read {} --limit 5",
    "tasks {}",
    "ack {} --all",
    "brief {}",
    "open {}",
    "status --agent {}",
    "describe",
    "status",
    "receive team:agent-1",
    "open",
    "view --once",
    "log",
    "log --agent team:agent-1 --limit 10",
    "log --project team",
    "log --digest",
]


@rule("calls 7")
@pytest.mark.parametrize("agent", ["team:agent-1", "team:new"])
@pytest.mark.parametrize("call", CALLS)
def test_a_calls_work_follows_its_answer_not_the_history(sizes, call, agent):
    def steps(box):
        if call.startswith("hook"):
            box.join(agent)  # A first hook would do that, and a first join counts the stored broadcasts.
        done = box.run(*call.format(agent).split(), program=box.patched(STEPS), input=TOOL_EVENT)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stderr)

    small, large, questioned = map(steps, sizes)
    assert large <= 2 * small + 20
    if "{}" in call:
        assert questioned <= 2 * small + 20


def test_only_the_first_collection_of_garbage_is_put_off(box):
    code = """import gc
usual = gc.get_threshold()
import agent_mail.cli
at_first = gc.get_threshold()
kept = [[] for _ in range(200_000)]
print([int(at_first > usual), int(gc.get_threshold() == usual)])"""
    assert box.ok("-c", code, program=[sys.executable]) == [1, 1]
