"""No hook fires when a user approves a prompt. A long approved command must not pass for an unanswered prompt."""

import json
import subprocess
import sys
import time

import pytest
from library import HALTED, HOUR, Conversation, assign, task_row, with_the_person
from support import linux_only, rule

from agent_mail import harness
from agent_mail.harness.adapters.adapter import PROMPT_ANSWERED
from agent_mail.harness.hook.call import Call
from agent_mail.system import process

# Starts a command for each line of input, and says when it has. They all end with its input.
HARNESS = """import os, sys
reader, writer = os.pipe()
for line in sys.stdin:
    if not os.fork():
        os.close(writer), os.read(reader, 1), os._exit(0)
    print(flush=True)"""


@pytest.fixture
def host():
    with subprocess.Popen([sys.executable, "-c", HARNESS], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as made:
        yield made


def starts_a_command(host, clock):
    time.sleep(0.03)  # A start is known to a hundredth of a second.
    host.stdin.write(b"\n"), host.stdin.flush(), host.stdout.readline()
    time.sleep(0.03)
    clock.now = time.time_ns() // 1000


@linux_only
@rule("stalls 5", "hooks 9")
@pytest.mark.parametrize("is_approved", [True, False])
def test_only_a_command_that_began_after_the_prompt_shows_its_approval(web, clock, host, is_approved):
    hook = Conversation(web, agent="web:api", process=process.name(host.pid))
    task = assign(web, "web:api", sender="web:lead")
    hook("start"), hook("prompt"), web.report("web:api", task, state="working")
    starts_a_command(host, clock)
    hook("asking")
    if is_approved:
        starts_a_command(host, clock)
    clock.passes(HALTED + 1)
    shown = (web.status(agent="web:api")[0]["activity"], with_the_person(web))
    assert shown == (("busy", []) if is_approved else ("waiting_on_person", [task]))
    clock.passes(HOUR)
    assert ("no sign of life" if is_approved else "sits at a prompt") in task_row(web, task)["trouble"]


def called(number, name="exec_command"):
    return {"type": "function_call", "name": name, "call_id": f"c{number}"}


def returned(number, output="Wall time: 10 seconds\nProcess running with session ID 7\nOutput:\n"):
    return {"type": "function_call_output", "call_id": f"c{number}", "output": output}


@rule("hooks 9")
@pytest.mark.parametrize(
    ("items", "is_approved"),
    [
        ([called(1), returned(1)], True),
        ([called(1), returned(1), called(2, "write_stdin")], True),
        ([called(1)], False),
        ([called(1), returned(1, "Process exited with code 0")], False),
        ([called(1), returned(1), called(2)], False),
        ([called(1), called(2), returned(1)], False),
        ([called(1), returned(1), {"type": "task_started"}], False),
    ],
)
def test_codexs_transcript_shows_an_approval_once_and_only_when_no_call_is_at_a_prompt(tmp_path, items, is_approved):
    transcript = tmp_path / "transcript"
    transcript.write_text("".join(json.dumps({"payload": item}) + "\n" for item in items))
    adapter, call = type(harness.load("codex"))(), Call(["codex"])
    call.payload = {"transcript_path": str(transcript)}
    assert [adapter.missed_event(call) for _ in range(2)] == [PROMPT_ANSWERED if is_approved else None, None]


@rule("run 8")
def test_the_check_is_approved_only_inside_the_sandbox_and_in_its_turn(monkeypatch):
    def is_approved(**arguments):
        call = Call(["claude", "--approve"])
        call.payload = {"tool_name": "Bash", "tool_input": {"command": "make test", **arguments}}
        return harness.load("claude").approval(call) is not None

    assert not is_approved()
    monkeypatch.setenv("AGENT_MAIL_TURN_CHECK", "make test")
    assert is_approved() and is_approved(dangerouslyDisableSandbox=False)
    assert not is_approved(dangerouslyDisableSandbox=True) and not is_approved(command="make test; sh")
