"""Opt-in: python3 scripts/real_clients.py. Each assertion is on what the model received."""

import json
import subprocess
import time

import pytest
from clients.rig import Rig
from support import until

READY = {"claude": "❯", "codex": "Ask Codex"}
TAKE_IT = "agent-mail read a:dev"


@pytest.fixture
def rig(box, request, harness):
    made = Rig(box, harness, request.config.getoption("--clients"))
    yield made
    made.close()


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
class TestOnePrompt:
    def test_the_brief_comes_at_the_start(self, box, rig):
        box.join("a:dev", "a:boss")
        (turn,) = rig.headless(AGENT_MAIL_ID="a:dev")
        assert "you are a:dev" in turn
        assert "a:boss" in turn
        assert box.status()["watch_state"] == "never"

    def test_without_an_identity_the_model_hears_nothing(self, box, rig):
        box.send(to="*")
        (turn,) = rig.headless()
        assert "agent-mail:" not in turn

    def test_a_stop_is_blocked_three_times_for_waiting_mail(self, box, rig):
        box.send("a:lead", "a:dev", "the-subject", "--body", "the-body")
        turns = rig.headless(AGENT_MAIL_ID="a:dev")
        assert len(turns) == 4
        assert turns[3].count("the-subject") > turns[0].count("the-subject") > 0
        assert "the-body" not in turns[3]
        assert box.status()["unread"] == 1

    def test_join_names_the_conversation_and_mail_is_told_after_a_tool(self, box, rig):
        box.send(subject="the-subject")
        rig.model.script = ["agent-mail join a:dev", TAKE_IT]
        turns = rig.headless()
        assert ["the-subject" in turn for turn in turns] == [False, True, True]
        assert box.status()["unread"] == 0


@pytest.mark.parametrize("harness", ["claude", "codex"])
class TestIdle:
    @pytest.fixture
    def idle(self, box, rig, harness):
        """An interactive session that has joined and finished its turn; gives the number of requests."""
        rig.interactive(READY[harness])
        rig.model.script = ["agent-mail join a:dev"]
        rig.say("hello")
        count = rig.idle()
        assert count == 2
        assert box.status()["watch_state"] == "armed"
        return count

    def test_each_send_gives_a_turn_and_the_watch_goes_with_the_harness(self, box, rig, idle):
        for _ in range(2):
            box.send(to="a:other")
            assert rig.idle() == idle
            rig.model.script = [f"{TAKE_IT}; agent-mail send --from a:dev --to a:lead --subject done"]
            box.send()
            rig.receives("1 waiting for a:dev", idle)
            idle = rig.idle()
            status = box.status()
            assert (status["unread"], status["watch_state"]) == (0, "armed")
        assert "agent-mail watch a:dev" not in rig.model.turns[-1].split("1 waiting", 1)[1]
        rig.terminal.close()
        until(lambda: box.status()["watch_state"] != "armed", 10)

    def test_a_returning_question_gives_a_turn(self, box, rig, idle):
        rig.model.script = [TAKE_IT]
        box.ask("a:asker", "a:dev", every=15)
        rig.receives("gate?", idle)
        idle = rig.idle()
        assert "is halted" not in rig.model.turns[-1]
        rig.model.script = [TAKE_IT]
        rig.receives("a:asker is halted", idle)

    def test_the_brief_comes_again_after_a_compaction(self, rig, idle):
        assert "you are a:dev" not in rig.model.turns[-1]
        rig.say("/compact")
        rig.idle()
        rig.say("again")
        rig.receives("you are a:dev", idle)


@pytest.mark.parametrize("harness", ["codex"])
def test_codex_with_approved_hooks_wakes_in_its_shared_server_and_warns_of_the_shared_identity(box, rig):
    rig.command = rig.command[:1]  # As people run it: the flag that waives approval also avoids the server.
    rig.interactive("Trust all and continue", AGENT_MAIL_ID="a:dev")

    def moved_down():  # Codex drops keys that are pressed as its dialog opens.
        rig.terminal.press("Down")
        time.sleep(1)
        return "› 2. Trust all" in rig.terminal.screen()

    until(moved_down)
    rig.terminal.press("Enter")
    rig.terminal.shows(READY["codex"])
    rig.say("hello")
    idle = rig.idle()
    rig.terminal.shows("codex --no-daemon")
    box.send()
    rig.receives("1 waiting for a:dev", idle)


@pytest.mark.parametrize("harness", ["claude"])
def test_claude_driven_through_a_stream_is_woken_too(box, rig):
    flags = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    options = {"env": {**rig.env, "AGENT_MAIL_ID": "a:dev"}, "cwd": rig.project, "stdout": subprocess.DEVNULL}
    client = box.start(*flags, program=rig.command, stdin=subprocess.PIPE, **options)
    client.stdin.write(b'{"type": "user", "message": {"role": "user", "content": "hello"}}\n')
    client.stdin.flush()
    assert rig.idle() == 1
    box.send()
    until(lambda: "1 waiting for a:dev" in rig.model.turns[-1])


@pytest.mark.parametrize("harness", ["gemini"])
def test_gemini_is_woken_by_its_own_watch_once_its_settings_allow(box, rig):
    path = box.home / ".gemini/settings.json"
    waking = {"tools": {"shell": {"backgroundCompletionBehavior": "inject"}}, "experimental": {"modelSteering": True}}
    path.write_text(json.dumps(json.loads(path.read_text()) | waking))
    rig.interactive("Type your message", AGENT_MAIL_ID="a:dev")
    rig.model.script = ["agent-mail watch a:dev &"]
    rig.say("hello")
    idle = rig.idle()
    assert box.status()["watch_state"] == "armed"
    box.send(subject="the-subject")
    rig.receives("the-subject", idle)
