"""A newcomer follows docs/team.md, with two real harnesses. The commands come from that page."""

import re
import subprocess

import pytest
from clients.rig import Rig, git
from support import ROOT, column, rule, until


def block(page, containing):
    """The lines of the page's first example that has these words."""
    examples = re.findall(r"(?s)```(?:sh|console)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))
    return next(each for each in examples if containing in each).splitlines()


def tree(folder):
    """Every file with its content and every folder, but of git's own only what `setup` edits."""
    paths = [path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts]
    return {path: path.is_file() and path.read_bytes() for path in [*paths, folder / ".git/info/exclude"]}


@pytest.fixture
def team(box, request):
    lead, worker = (Rig(box, harness, request.config.getoption("--clients")) for harness in ("claude", "codex"))
    worker.project = box.folder / "api"  # The page's own command makes it.
    yield {"web:lead": lead, "web:api": worker}
    lead.close(), worker.close()


def at_the_terminal(rig, line):
    done = subprocess.run(line, shell=True, cwd=rig.project, env=rig.env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done
    return done.stdout


def runs(rig, line):
    """The agent runs a command when its user asks, and finishes its turn."""
    rig.idle()
    rig.script_and_say([line], f"step {len(rig.model.turns)}")
    rig.idle()


def exchange(box, lead, worker):
    """The page's question and answer. The lead's hook does the `receive`."""
    lines = [line.removeprefix("$ ") for line in block("docs/team.md", "--blocks") if line.startswith("$ ")]
    ask, _, reply, resolve = (line.partition(" #")[0].rstrip(" &") for line in lines)
    worker.script_and_say([ask], "ask")
    lead.receives("Drop v1?")
    (question,) = column(box.ok("open")["open"], "id")
    runs(lead, re.sub(r"\b[0-9a-f]{8}\b", question[:8], reply))
    worker.receives("Re: Drop v1?")
    runs(worker, re.sub(r"\b[0-9a-f]{8}\b", question[:8], resolve))
    assert box.ok("open")["total"] == 0


def task_round(box, team):
    (assign, assigner), *others = (line.split("# ") for line in block("docs/team.md", "agent-mail assign"))
    runs(team[assigner], assign.strip())
    team["web:api"].receives("Page the list of orders")
    (task,) = column(box.ok("tasks")["tasks"], "id")
    for (line, agent), state in zip(others, ("working", "done", "resolved"), strict=True):
        runs(team[agent], line.strip().replace(" ID", f" {task[:8]}"))
        assert column(box.ok("tasks", "--all")["tasks"], "state") == [state]
    team["web:lead"].receives("It is on the branch api.")


@rule("team 6")
def test_the_first_minutes_go_as_the_pages_say(box, team):
    lead, worker = team.values()
    before = tree(lead.project)
    for line in block("docs/team.md", "agent-mail join"):
        at_the_terminal(lead, line)
    assert tree(lead.project) != before

    for name, rig in team.items():
        rig.interactive()
        rig.say("hello")
        rig.receives(f"you are {name}")
    until(lambda: {"web:api", "web:lead"} == {row["agent"] for row in box.ok("status") if row["activity"] == "idle"})
    exchange(box, lead, worker)
    task_round(box, team)
    (morning,) = block("docs/team.md", "--digest")
    assert re.search(r"(?s)Nothing needs you.*accepted +Page the list.*Drop v1\? +Yes", at_the_terminal(lead, morning))

    (worker.project / "paging.py").write_text("PAGE = 50\n")
    git(worker.project, "add", "-A"), git(worker.project, "commit", "-m", "Page"), git(lead.project, "merge", "api")
    assert at_the_terminal(lead, "git ls-files; git status --porcelain") == "paging.py\n"

    at_the_terminal(lead, "agent-mail setup --remove")
    assert tree(lead.project) == {**before, lead.project / "paging.py": b"PAGE = 50\n"}
    assert sorted(path.name for path in worker.project.iterdir()) == [".git", "paging.py"]
