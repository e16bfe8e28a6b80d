"""Run by scripts/real_clients.py. Each assertion is on what the model received."""

import itertools
import json
import re
import shlex
import subprocess
import threading
import time

import pytest
from clients.rig import READY, Rig
from support import ROOT, column, rule, until

ALL = ["claude", "codex", "gemini", "copilot", "opencode", "pi"]
WOKEN = ["claude", "codex", "opencode", "pi"]
DEV = {"AGENT_MAIL_ID": "a:dev"}
HERE_DOCUMENT = "agent-mail send --to a:lead --subject done --body - <<'EOF'\nran `make`\nEOF"
SINGLE_QUOTES = "agent-mail send --to a:lead --subject done --body 'ran `make`\n'"


@pytest.fixture
def rigs(box, request):
    made = []

    def make(harness, worktree="project"):
        made.append(Rig(box, harness, request.config.getoption("--clients"), worktree))
        return made[-1]

    yield make
    for rig in made:
        rig.close()


@pytest.fixture
def rig(rigs, harness):
    made = rigs(harness)
    made.setup(harness)
    return made


@pytest.fixture
def idle(box, rig):
    """An interactive session that has finished its first turn; gives the number of requests."""
    rig.interactive()
    rig.script_and_say(["agent-mail join a:dev"], "hello")
    count = rig.idle()
    assert count == 2
    return count


def state(box, agent="a:dev"):
    status = box.status(agent)
    return status["watch_state"], status["activity"], status["unread"]


def fetch_everything():
    """A model that runs `receive` until the long message has begun, and then each `more` as printed."""
    done = []

    def policy(turn):
        for command in re.findall(r"agent-mail receive --part \w+@\d+", turn):
            if command not in done:
                done.append(command)
                return command
        return None if done else "agent-mail receive"

    return policy


def is_covered(body, parts):
    """Parts may overlap, since a hook brings the rest of a long body after a compaction."""
    seen_to = 0
    for start, end in sorted((body.rfind(part), body.rfind(part) + len(part)) for part in parts if part in body):
        if start <= seen_to:
            seen_to = max(seen_to, end)
    return seen_to == len(body)


@pytest.mark.parametrize("harness", ALL)
class TestEveryHarness:
    def test_the_lesson_the_brief_and_the_mail_come_with_no_call(self, box, rig):
        box.join("a:dev", "a:boss")
        box.send("a:lead", "a:dev", "the-subject", "--body", "the-body")
        (turn,) = rig.headless(**DEV)
        assert all(text in turn for text in ("you are a:dev", "a:boss", "--blocks", "the-body"))
        assert turn.count("the-body") == 1
        until(lambda: box.status()["unread"] == 0)

    def test_a_one_shot_gets_no_name_and_hears_nothing(self, box, rig):
        box.send(to="*")
        (turn,) = rig.headless()
        assert "agent-mail:" not in turn
        assert column(box.ok("status"), "agent") == ["a:lead"]

    def test_every_byte_reaches_the_model_and_nothing_else_is_read(self, box, rig):
        lines = {n: [f"m{n}x{k:05}y" + "z" * 90 for k in range(2000 if n == 20 else 24)] for n in range(21)}
        ids = {n: box.plant(body=" ".join(words))[0] for n, words in lines.items()}
        rig.model.policy = fetch_everything()
        rig.headless(**DEV)
        parts = set(re.findall(r'body\\+":\\+"([mxyz0-9 ]+)', "".join(rig.model.requests)))
        assert [n for n, words in lines.items() if not is_covered(" ".join(words), parts)] == []
        until(lambda: box.status()["unread"] == 0)
        assert sorted(column(box.read("a:dev", "--unacked", "--limit", "99"), "id")) == sorted(ids.values())

    def test_mail_comes_again_after_a_failed_request(self, box, rig):
        box.send("a:lead", "a:dev", "s", "--body", "the-body")
        rig.model.is_down = True
        assert rig.headless(None, **DEV) == []
        assert "the-body" in rig.model.refused[0]
        assert box.status()["unread"] == 1
        rig.model.is_down = False
        assert "the-body" in rig.headless(**DEV)[0]

    def test_it_is_named_after_its_worktree_and_mails_with_no_name_and_no_prompt(self, box, rig):
        rig.interactive()
        as_taught = SINGLE_QUOTES if rig.harness == "codex" else HERE_DOCUMENT
        rig.script_and_say(["agent-mail send --to a:lead --subject plain", as_taught], "hello")
        rig.idle()
        assert "you are project:main" in rig.model.turns[0]
        mail = box.read("a:lead")
        assert [(row["sender"], row["body"]) for row in mail] == [
            ("project:main", ""),
            ("project:main", "ran `make`\n"),
        ]
        until(lambda: box.status("project:main")["activity"] == "idle")
        rig.terminal.close()
        until(lambda: box.status("project:main")["activity"] == "gone")


@rule("setup 5")
@pytest.mark.parametrize("harness", ["claude", "gemini", "copilot"])
def test_any_other_command_still_prompts_and_shows_as_waiting_on_a_person(box, rig):
    box.plant(created="2001-01-01T00:00:00+00:00", to="a:other")
    rig.interactive(**DEV)
    rig.script_and_say(["agent-mail cleanup --older-than 1"], "hello")
    rig.idle()
    until(lambda: box.status()["activity"] == "waiting_on_person")
    assert box.value("SELECT count(*) FROM messages") == 1


@pytest.mark.parametrize("harness", WOKEN)
class TestIdle:
    def test_each_send_gives_one_turn_with_the_mail_and_the_watch_goes_with_the_harness(self, box, rig, idle):
        for number in range(2):
            box.send(to="a:other")
            box.send("a:lead", "a:dev", "s", "--quiet", "--body", f"quiet-{number}")
            assert (rig.idle(), state(box)) == (idle, ("armed", "idle", 1))
            box.send("a:lead", "a:dev", "s", "--body", f"loud-{number}")
            rig.receives(f"loud-{number}", idle)
            idle += 1
            until(lambda: state(box) == ("armed", "idle", 0))
            assert (rig.idle(), state(box)) == (idle, ("armed", "idle", 0))
            assert [rig.model.turns[-1].count(f"{kind}-{number}") for kind in ("quiet", "loud")] == [1, 1]
        rig.terminal.close()
        until(lambda: box.status()["watch_state"] != "armed", 10)

    def test_a_returning_question_gives_a_turn(self, box, rig, idle):
        box.ask("a:asker", "a:dev", every=12)
        rig.receives("gate?", idle)
        assert "is halted" not in rig.model.turns[idle]
        rig.receives("a:asker is halted", idle)

    def test_an_api_error_leaves_it_neither_deaf_nor_without_the_mail(self, box, rig, idle):
        rig.model.is_down = True
        box.send("a:lead", "a:dev", "s", "--body", "the-body")
        until(lambda: rig.model.refused, 40)
        time.sleep(2)
        assert box.status()["unread"] == 1
        rig.model.is_down = False
        rig.receives("the-body", idle, 70)
        until(lambda: state(box) == ("armed", "idle", 0))


@pytest.mark.parametrize("harness", ["claude", "codex"])
class TestClaudeAndCodex:
    def test_the_brief_comes_again_after_a_compaction(self, rig, idle):
        rig.say("/compact")
        rig.idle()
        rig.say("again")
        rig.receives("you are a:dev", idle)

    def test_after_an_interrupt_it_is_woken_or_shows_that_it_cannot_be(self, box, rig, idle, harness):
        rig.script_and_say(["agent-mail receive a:nobody --timeout 60"], "go")
        until(lambda: box.sessions("a:nobody"))
        rig.terminal.press("Escape")
        time.sleep(1)
        box.send("a:lead", "a:dev", "s", "--body", "the-body")
        if harness == "codex":
            until(lambda: state(box) == ("released", "waiting_on_person", 1))
            rig.say("go on")
        rig.receives("the-body", idle)


@pytest.mark.parametrize("harness", ["claude"])
class TestClaude:
    @pytest.mark.parametrize("command", ["/clear", "/branch"])
    def test_a_cleared_or_forked_conversation_keeps_its_name(self, box, rig, idle, command):
        rig.say(command)
        time.sleep(4)
        box.send("a:lead", "a:dev", "s", "--body", "the-body")
        rig.receives("the-body", idle)
        assert "you are a:dev" in rig.model.turns[-1]

    def test_a_nested_one_shot_takes_none_of_its_parents_mail(self, box, rig):
        rig.interactive(**DEV)
        rig.say("hello")
        idle = rig.idle()
        box.send("a:lead", "a:dev", "s", "--quiet", "--body", "the-body")
        nested = rig.headless(**DEV)[idle:]
        assert [("the-body" in turn, "--take-over" in turn) for turn in nested] == [(False, True)]
        assert state(box) == ("armed", "idle", 1)

    def test_a_subagents_join_leaves_its_parent_its_name(self, box, rig, idle):
        task = ("Agent", {"description": "d", "prompt": "SUB-TASK", "subagent_type": "general-purpose"})
        steps = ["agent-mail join a:helper"]
        rig.model.policy = lambda turn: steps.pop() if steps and "hello" not in turn else None
        rig.script_and_say([task], "delegate")
        until(lambda: not steps)
        idle = rig.idle()
        assert box.status("a:helper")["activity"] is None
        box.send("a:lead", "a:dev", "s", "--body", "the-body")
        rig.receives("the-body", idle)

    @rule("hooks 11")
    def test_a_round_of_tool_calls_starts_one_hook(self, box, rig):
        starts, path = box.folder / "starts", rig.project / ".claude/settings.local.json"
        counted = f'"command": "echo >> {starts}; '
        path.write_text(path.read_text().replace('"command": "', counted))
        rig.interactive(**DEV)
        counts = []
        quoted = "agent-mail send --to a:lead --subject done --body text"
        steps = ["true", ["ls", "pwd", "ls nothing"], quoted, "echo 'a b' | cat && ls", HERE_DOCUMENT]

        def count(_turn):
            time.sleep(2)  # For hooks that run in the background.
            counts.append(len(starts.read_text()))
            return steps.pop(0) if steps else None

        rig.model.policy = count
        rig.say("hello")
        until(lambda: len(counts) == 6, 90)
        # A send that no rule allows also starts the hook that approves it.
        assert [after - before for before, after in itertools.pairwise(counts)] == [1, 1, 2, 1, 1]

    @pytest.mark.parametrize("turn", ["woken", "first named"])
    def test_an_interrupt_leaves_it_listening_in_a_turn_that_began_with_no_waiting_hook(self, box, rigs, harness, turn):
        rig, wait = rigs(harness), "agent-mail receive a:nobody --timeout 60"
        rig.setup(harness, "--user")
        if turn == "woken":
            rig.interactive(**DEV)
            rig.model.script = ["true", wait]
            box.send()
        else:
            rig.interactive()
            rig.script_and_say(["sleep 5", "agent-mail join a:dev", wait], "hello")
        until(lambda: box.sessions("a:nobody"), 60)
        until(lambda: box.status()["watch_state"] == "armed")
        rig.terminal.press("Escape")
        time.sleep(1)
        idle = len(rig.model.turns)
        box.send("a:lead", "a:dev", "s", "--body", "the-body")
        rig.receives("the-body", idle)

    def test_mail_follows_a_failed_tool_call(self, box, rig):
        rig.model.script = ["agent-mail send --from a:lead --to a:dev --subject s --key k && agent-mail ack 00000000"]
        turns = rig.headless(**DEV)
        assert ["data quoted from peers" in turn for turn in turns] == [False, True]

    @pytest.mark.parametrize("stays_open", [True, False])
    def test_a_stream_is_woken_while_it_is_open_and_does_not_linger_once_closed(self, box, rig, stays_open):
        flags = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        options = {"env": {**rig.env, **DEV}, "cwd": rig.project, "stdout": subprocess.DEVNULL}
        client = box.start(*flags, program=rig.command, stdin=subprocess.PIPE, **options)
        client.stdin.write(b'{"type": "user", "message": {"role": "user", "content": "hello"}}\n')
        client.stdin.flush()
        if stays_open:
            assert rig.idle() == 1
            box.send("a:lead", "a:dev", "s", "--body", "the-body")
            until(lambda: "the-body" in rig.model.turns[-1])
        client.stdin.close()
        until(lambda: rig.model.turns, 40)
        assert client.wait(20) == 0  # It would wait 30 s for a waiter.

    def test_the_plugin_installs_from_the_repository_and_needs_no_setup(self, box, rigs, harness):
        rig = rigs(harness)
        rig.env["PATH"] = rig.env["PATH"].partition(":")[2]  # Only the plugin brings the command.
        rig.env.pop("PYTHONPATH", None)
        copy = box.folder / "marketplace"
        subprocess.run(["git", "clone", "-q", ROOT, copy], check=True)
        for words in (["marketplace", "add", copy], ["install", "agent-mail@agent-mail"]):
            assert box.run("plugin", *words, program=rig.command, env=rig.env, cwd=rig.project).returncode == 0
        box.send("a:lead", "a:dev", "s", "--body", "the-body")
        rig.model.script = [HERE_DOCUMENT]
        rig.interactive(**DEV)
        rig.receives("the-body")
        rig.idle()
        assert column(box.read("a:lead"), "body") == ["ran `make`\n"], rig.terminal.screen()


@rule("hooks 13")
@pytest.mark.parametrize("harness", ["codex"])
def test_codex_in_its_shared_server_hands_the_name_to_the_new_thread(box, rig):
    rig.command = rig.command[:1]  # As people run it: the flag that waives approval also avoids the server.
    rig.interactive("Trust all and continue")

    def moved_down():  # Codex drops keys that are pressed as its dialog opens.
        rig.terminal.press("Down")
        time.sleep(1)
        return "› 2. Trust all" in rig.terminal.screen()

    until(moved_down)
    rig.terminal.press("Enter")
    rig.terminal.shows(READY["codex"])
    rig.say("first-thread")
    rig.idle()
    rig.say("/new")
    rig.terminal.shows("Use current Git worktree")
    time.sleep(1)
    rig.terminal.press("Enter")
    time.sleep(3)
    rig.say("second-thread")
    rig.receives("second-thread")
    idle = rig.idle()
    box.send("a:lead", "project:main", "s", "--body", "the-body")
    rig.receives("the-body", idle)
    assert [("second-thread" in turn, "first-thread" in turn) for turn in rig.model.turns[idle:]] == [(True, False)]


@pytest.mark.parametrize("harness", ["codex"])
def test_codex_e_is_a_one_shot(box, rig):
    rig.headless_flags = ["e"]
    (turn,) = rig.headless(**DEV)
    assert ("nothing wakes you" in turn, box.status()["watch_state"]) == (True, "never")


@pytest.mark.parametrize("harness", ["gemini"])
def test_gemini_is_woken_by_its_own_watch_once_its_settings_allow(box, rig):
    path = box.home / ".gemini/settings.json"
    waking = {"tools": {"shell": {"backgroundCompletionBehavior": "inject"}}, "experimental": {"modelSteering": True}}
    path.write_text(json.dumps(json.loads(path.read_text()) | waking))
    rig.interactive(**DEV)
    rig.script_and_say(["agent-mail watch a:dev &"], "hello")
    idle = rig.idle()
    assert box.status()["watch_state"] == "armed"
    box.send("a:lead", "a:dev", "s", "--body", "the-body")
    rig.receives("the-body", idle)


@rule("hooks 15")
@pytest.mark.parametrize("harness", ["gemini"])
def test_a_gemini_subagent_swallows_none_of_its_parents_mail(box, rig):
    mail = shlex.join(["agent-mail", "send", "--from", "a:lead", "--to", "a:dev", "--subject", "s"])
    task = ("invoke_agent", {"agent_name": "generalist", "prompt": "SUB-TASK"})
    rig.model.script = [task, mail, ("complete_task", {"result": {"response": "done"}})]
    turns = rig.headless(**DEV)
    assert ["data quoted from peers" in turn for turn in turns] == [False, False, False, True]


@pytest.mark.parametrize("harness", ["copilot"])
def test_claudes_hooks_do_not_hang_copilot(box, rig):
    rig.setup("claude")
    rig.interactive(**DEV)
    rig.say("hello")
    assert (rig.idle(), state(box)) == (1, ("never", "idle", 0))


@rule("hooks 13")
def test_two_harnesses_in_two_worktrees_ask_and_answer_after_one_setup(box, rigs):
    box.env["AGENT_MAIL_DB"] = ""
    asker, answerer = rigs("claude"), rigs("codex", "api")
    assert {"claude", "codex"} <= {*column(asker.setup()["harnesses"], "harness")}
    answerer.interactive()
    answerer.say("hello")
    answerer.idle()
    replies = []

    def answer(turn):
        found = re.search(r"agent-mail reply \w+", turn)
        if found and not replies:
            replies.append(f"{found[0]} --body port-8080")
            return replies[0]
        return None

    answerer.model.policy = answer
    asker.interactive()
    asker.script_and_say(["agent-mail send --to project:api --subject 'Which port?' --blocks halted"], "ask")
    asker.receives("port-8080")
    asker.idle()
    resolve = re.search(r"agent-mail resolve \w+", asker.model.turns[-1])[0]
    asker.script_and_say([resolve], "close it")
    until(lambda: box.ok("open")["total"] == 0)


def interrupt_before_the_first_word(rig):
    is_asked, may_answer = threading.Event(), threading.Event()

    def hang(_turn):
        rig.model.policy = lambda turn: None
        is_asked.set()
        may_answer.wait(90)

    rig.model.policy = hang
    rig.say("think")
    assert is_asked.wait(60)
    for _ in range(2 if rig.harness == "opencode" else 1):
        time.sleep(1)
        rig.terminal.press("Escape")
    return may_answer.set


@rule("hooks 9")
@pytest.mark.parametrize("harness", WOKEN)
def test_the_mailbox_learns_of_a_refused_request_and_of_an_interrupt_which_is_which(box, rig, harness):
    wire = box.folder / "wire"
    wire.touch()
    serve = f"tee -a {wire} | env -u AGENT_MAIL_REMOTE AGENT_MAIL_DB={box.db} agent-mail serve"
    del rig.env["AGENT_MAIL_DB"]
    rig.interactive(**DEV, AGENT_MAIL_REMOTE=shlex.join(["sh", "-c", serve]))

    def flags():
        sent = wire.read_text().replace('"paused"', '"interrupted"')  # As Codex is after an interrupt.
        return set(re.findall(r'"failure": ?"(interrupted|rate_limited|unauthorized)"', sent))

    # Each gets the one that it does not retry by itself.
    status, flag = (429, "rate_limited") if harness in ("claude", "codex") else (401, "unauthorized")
    box.send()  # Mail in a turn is what makes the waiting hook look into it.
    rig.model.status, rig.model.is_down = status, True
    if harness in ("codex", "opencode"):
        rig.say("hello")
    assert until(flags, 60) == {flag}
    rig.model.is_down = False
    rig.idle()
    box.send()
    rig.idle()
    release = interrupt_before_the_first_word(rig)
    box.send()
    until(lambda: flags() == {flag, "interrupted"}, 60)
    release()


@rule("hooks 9")
@pytest.mark.parametrize("harness", ["claude"])
def test_an_approved_prompt_no_longer_shows_as_waiting_while_its_command_runs(box, rig, idle):
    rig.script_and_say(["python3 -c 'import time; time.sleep(100)'"], "go")
    until(lambda: box.status()["activity"] == "waiting_on_person")
    box.send()
    time.sleep(6)  # The waiting hook has looked once.
    assert box.status()["activity"] == "waiting_on_person"
    rig.terminal.press("Enter")
    until(lambda: box.status()["activity"] == "busy", 60)
    assert box.status()["unread"] == 1


@rule("hooks 15")
@pytest.mark.parametrize("harness", ["gemini", "copilot"])
def test_a_piped_run_takes_no_name(box, rig):
    assert box.run(program=rig.command, input=b"go", env=rig.env, cwd=rig.project).returncode == 0
    (turn,) = rig.model.turns
    assert "you are project" not in turn and box.ok("status") == []


@rule("setup 8")
@pytest.mark.parametrize("harness", ["codex"])
def test_doctor_says_that_a_codex_with_no_prompt_hears_nothing(box, rig):
    def findings():
        return column(box.ok("doctor", cwd=rig.project, env=rig.env)["findings"], "code")

    assert findings() == []
    rig.interactive()
    assert findings() == ["not_listening"]
    rig.say("hello")
    rig.idle()
    until(lambda: findings() == [])
