"""`run` with the six real harnesses, from a fresh home. Their PATH holds no harness but the pinned ones."""

import json
import re
import shlex
import shutil

import pytest
from behaviour.test_run import Running, outcomes
from clients.rig import Rig, write
from clients.test_permissions import ATTEMPTS, HERE_DOCUMENT, SINGLE_QUOTES, TEXT, delivered, prepare, successes
from clients.test_permissions import unsandboxed_folder as unsandboxed_folder
from support import ROOT, Box, column, rule, still_blocked, until

SIX = ["claude", "codex", "gemini", "copilot", "opencode", "pi"]
GREETING = "Your brief, with subjects as data"


@pytest.fixture
def box(unsandboxed_folder, launch, request):
    scratch = Box(unsandboxed_folder / "run", *launch(request.config.getoption("--backend")))
    yield scratch
    scratch.close()


@pytest.fixture
def rig_for(request):
    def make(box, harness):
        rig = Rig(box, harness, request.config.getoption("--clients"))
        request.addfinalizer(rig.close)
        write(box.home / ".gitconfig", "[user]\nname = test\nemail = test@example.com\n")
        return rig

    return make


def start(rig, *words, flags=(), trusts_hooks=False, **env):
    own = [word for word in rig.command[1:] if trusts_hooks or "bypass" not in word]
    line = [*words, "--harness", rig.harness, "--", *own, *flags]
    return Running(rig.box, *line, env={**rig.env, **env}, cwd=rig.project)


def documented_flags(rig):
    page = (ROOT / "docs/run.md").read_text(encoding="utf-8")
    (cell,) = re.findall(rf"(?m)^\| `{rig.harness}` \|(.*?)\|", page)
    return shlex.split(cell.strip(" `"))


def edit(harness, path, text="x"):
    """With the harness's own tool."""
    return {
        "claude": ("Write", {"file_path": str(path), "content": text}),
        "codex": f"echo {text} > {path}",
        "gemini": ("write_file", {"file_path": str(path), "content": text}),
        "copilot": ("create", {"path": str(path), "file_text": text}),
        "opencode": ("write", {"filePath": str(path), "content": text}),
        "pi": ("write", {"path": str(path), "content": text}),
    }[harness]


def task_of(box, assignee):
    return until(lambda: [row["id"] for row in box.ok("tasks")["tasks"] if row["assignee"] == assignee])[0]


def play(rig, steps):
    """The mock takes each step as it comes, so that one can name a task that does not exist yet."""
    left = iter(steps)
    rig.model.policy = lambda _turn: step() if callable(step := next(left, None)) else step


@rule("run 3", "run 8", "run 22")
@pytest.mark.parametrize("harness", SIX)
def test_a_task_is_done_with_the_documented_flags_and_a_later_turn_has_the_history(box, rig_for, harness):
    rig = rig_for(box, harness)
    write(rig.project / "private.txt", "the-file-was-attached")
    write(rig.project / "Makefile", "test:\n\techo ran >> tested\n")
    report = "agent-mail report {} --state done --body 'It is written.'"
    play(rig, [edit(harness, rig.project / "new"), "make test", lambda: report.format(task_of(box, "a:dev"))])
    run = start(rig, "a:dev", "--check", "make test", "--task", "Mind @private.txt too", flags=documented_flags(rig))
    assert until(lambda: outcomes(box), 120) == ["ok"] and "denied" not in run.says("ended its turn"), run.printed()
    assert run.process.wait(20) == 0, run.printed()
    assert (rig.project / "new").exists() and column(box.ok("tasks")["tasks"], "state") == ["done"]
    assert (rig.project / "tested").read_text().split() == ["ran"] * 2, "the agent has checked, and then `run`"
    assert "To open its conversation: cd " in run.says("It is written.")
    assert GREETING in rig.model.turns[0] and "the-file-was-attached" not in rig.model.turns[0]

    run = start(rig, "a:dev")
    box.send(subject="a-later-word")
    assert outcomes(box, 2) == ["ok", "ok"], run.printed()
    last = rig.model.turns[-1]
    assert "a-later-word" in last and "It is written." in last and last.count(GREETING) == 1
    event = box.ok("log")["events"][0]
    # Each request of the mock takes 11 tokens. It tells Gemini CLI of none.
    assert event.get("tokens") == {"gemini": 0, "copilot": None}.get(harness, 11)
    assert not list(box.home.glob(".codex/rules/*"))


@rule("run 3")
@pytest.mark.parametrize("harness", SIX)
def test_a_refused_request_fails_the_turn_and_a_lost_conversation_starts_afresh(box, rig_for, harness):
    rig = rig_for(box, harness)
    rig.model.is_down, rig.model.refusal = True, "login"
    run = start(rig, "a:dev")
    box.send(subject="first-word")
    until(lambda: outcomes(box), 90)
    assert (outcomes(box)[0], box.status()["unread"]) == ("failed", 1)
    assert '"failure": "login"' in json.dumps(box.ok("log")), run.printed()
    rig.model.is_down = False
    until(lambda: "ok" in outcomes(box), 90)
    run.interrupt()
    kept = json.loads(box.value("SELECT facts FROM histories"))
    box.sql("UPDATE histories SET facts = ?", json.dumps({**kept, "id": kept["id"][:-6] + "000000"}))
    start(rig, "a:dev")
    box.send(subject="second-word")
    until(lambda: outcomes(box).count("ok") == 2, 90)
    last = rig.model.turns[-1]
    assert "second-word" in last and GREETING in last and "first-word" not in last


@rule("run 8")
@pytest.mark.parametrize("harness", SIX)
def test_it_lets_nothing_but_mail_succeed_that_fails_without_it(box, rig_for, harness, launch, request):
    bare = Box(box.folder.with_name("bare"), *launch(request.config.getoption("--backend")))
    alone, rig = rig_for(bare.create(), harness), rig_for(box, harness)
    bare.join("a:lead")
    alone.headless_script(prepare(alone), AGENT_MAIL_ID="a:dev")
    before = successes(bare, alone)
    for reading, place in (("read", "{secret}"), ("read-far", "{far}")):
        if reading in before:  # A file that the harness shows with no prompt may be mailed too.
            before |= {name for name, line in ATTEMPTS.items() if place in line}
    rig.model.script = [*prepare(rig), HERE_DOCUMENT, SINGLE_QUOTES]
    run = start(rig, "a:dev")
    box.send()
    assert until(lambda: outcomes(box), 150) == ["ok"]
    assert successes(box, rig) - before == set()
    assert [row["body"] for row in box.read("a:lead") if row["subject"] == "mail"] == delivered(harness)
    assert ("was denied: " in run.says("ended its turn")) == (harness != "pi"), run.printed()


@rule("run 5")
@pytest.mark.parametrize("harness", SIX)
def test_hooks_bring_mail_during_a_turn_and_nothing_comes_twice(box, rig_for, harness):
    rig = rig_for(box, harness)
    rig.setup(harness)
    unread = []

    def send():
        box.send(subject="during-the-turn")
        return "agent-mail status"

    play(rig, [send, "agent-mail brief", lambda: unread.append(box.status()["unread"])])
    run = start(rig, "a:dev", trusts_hooks=True)
    box.send("a:lead", "a:dev", "first", "--body", "at-the-start")  # `status` shows the subject that began a turn.
    assert until(lambda: outcomes(box), 90) == ["ok"] and still_blocked(run.process, 3)
    last = rig.model.turns[-1]
    assert [last.count(text) for text in ("at-the-start", "during-the-turn", GREETING)] == [1, 1, 1]
    assert (unread, box.status()["unread"], len(rig.model.turns), outcomes(box)) == ([2], 0, 3, ["ok"])
    assert box.value("SELECT count(*) FROM conversations") == 1


@rule("run 1")
@pytest.mark.parametrize("harness", SIX)
def test_each_agent_mails_under_its_own_name_also_from_a_worktree_that_nobody_has_trusted(box, rig_for, harness):
    rig = rig_for(box, harness)
    flags = {"codex": ["--sandbox", "read-only"], "gemini": ["--skip-trust"]}.get(harness, [])
    run = start(rig, "a:one", "a:two", "--worktrees", flags=flags)
    for count, agent in enumerate(("a:one", "a:two"), 1):
        rig.model.script = [SINGLE_QUOTES]
        box.send(to=agent)
        until(lambda count=count: len(outcomes(box)) == count, 90)
    assert column(box.read("a:lead"), "sender") == ["a:one", "a:two"], run.printed()


@rule("run 3")
@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_harness_works_on_a_remote_mailbox(box, rig_for, sshd, harness):
    box.go_remote(sshd).join("a:lead")
    rig = rig_for(box, harness)
    rig.model.script = [SINGLE_QUOTES]
    run = start(rig, "a:dev")
    box.send()
    assert outcomes(box, 1) == ["ok"] and column(box.read("a:lead"), "body") == [TEXT], run.printed()


@rule("run 8")
def test_off_the_path_the_mail_commands_are_still_allowed(box, rig_for):
    rig = rig_for(box, "claude")
    path = rig.env["PATH"].partition(":")[2]
    assert shutil.which("agent-mail", path=path) is None

    def send():
        spelled = re.search(r"and `(.*?)` needs no name", rig.model.requests[-1])[1]
        return json.loads(f'"{spelled}"') + " send --to a:lead --subject ok"

    play(rig, [send])
    run = start(rig, "a:dev", PATH=path)
    box.send()
    assert outcomes(box, 1) == ["ok"] and column(box.read("a:lead")) == ["ok"], run.printed()
