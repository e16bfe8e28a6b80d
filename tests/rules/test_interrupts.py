"""What an interrupted turn leaves behind must not undo the interrupt."""

import json
import subprocess
import sys

import pytest
from library import assign, running, send
from support import needs, posix_only, rule

from agent_mail import harness
from agent_mail.harness.adapters import glue
from agent_mail.harness.hook import waiter


@pytest.fixture
def hook(web, clock):
    """An assignee that has been handed a message in its turn."""
    made, task = running(web, "web:api"), assign(web, "web:api", sender="web:lead")
    made("tool"), web.report("web:api", task, state="working"), made("stop"), made("prompt")
    send(web, to="web:api", subject="old")
    assert made("tool") == ["old"]
    return made


@pytest.fixture
def looks(monkeypatch):
    """The waiting hook looks once, and this list says whether it found a reason to wake."""
    found, settle = [], waiter._Waiter.settle

    def noting(waiter, inbox, has_found):
        found.append(has_found)
        return settle(waiter, inbox, has_found) if has_found else {}

    monkeypatch.setattr(waiter, "_LONGEST_WAIT", 0)
    monkeypatch.setattr(waiter._Waiter, "settle", noting)
    return found


@rule("stalls 5", "hooks 3")
@pytest.mark.parametrize("is_interrupt", [True, False])
def test_the_mail_of_a_failed_turn_wakes_an_assignee_and_that_of_an_interrupted_one_does_not(
    web, clock, hook, looks, is_interrupt
):
    hook("failure", failure="interrupted" if is_interrupt else "failed"), clock.passes(5)
    assert web.status(agent="web:api")[0]["unread"] == 1
    assert ("old" in hook.wait(), looks) == (not is_interrupt, [not is_interrupt])


@rule("stalls 5", "hooks 3")
def test_it_comes_again_with_the_users_next_prompt(hook):
    hook("failure", failure="interrupted")
    assert hook("prompt") == ["old"]


@rule("stalls 5", "hooks 6")
@pytest.mark.parametrize("comes_before", [True, False])
def test_mail_that_the_turn_never_had_still_wakes_it_and_brings_the_old(web, clock, hook, looks, comes_before):
    if comes_before:
        send(web, to="web:api", subject="new")
    hook("failure", failure="interrupted"), clock.passes(5)
    if not comes_before:
        send(web, to="web:api", subject="new")
    assert hook.wait() == ["old", "new"]


OPENCODE = """import { AgentMail } from "./plugin.mjs";
const plugin = await AgentMail({ client: {}, directory: "." }), session = { sessionID: "s" };
const prompt = () => plugin["chat.message"](session, { parts: [{}] });
const tool = () => plugin["tool.execute.after"](session, { output: "" });
const error = (name) => plugin.event({ event: { type: "session.error", properties: { ...session, error: { name } } } });
await prompt();
await Promise.all([tool(), error("MessageAbortedError"), tool()]);
await prompt(), await error("APIError"), await tool();
"""
NOTING_HOOK = """import json, sys, time
name = json.load(sys.stdin)["hook_event_name"]
time.sleep(0.2 if name == "tool" else 0)
print(name, file=open("events", "a"), flush=True)"""


@posix_only
@rule("stalls 5", "hooks 9")
def test_in_opencode_the_end_of_an_aborted_tool_never_follows_the_interrupt(tmp_path):
    caller = glue._CALLER % json.dumps([sys.executable, "-c", NOTING_HOOK])
    (tmp_path / "plugin.mjs").write_text(caller + harness.load("opencode").script)
    (tmp_path / "run.mjs").write_text(OPENCODE)
    subprocess.run([needs("node"), "run.mjs"], cwd=tmp_path, check=True)
    assert (tmp_path / "events").read_text() == "start\nprompt\ntool\nfailure\nprompt\nfailure\ntool\n"
