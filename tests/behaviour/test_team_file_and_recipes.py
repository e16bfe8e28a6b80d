"""A team from a file under a real `run`, and the recipes as they are printed."""

import itertools
import json
import re
import shlex
import subprocess

import pytest
from behaviour.test_jobs import CHECK, ME, question, reaches, row, team
from behaviour.test_jobs import shop as shop
from behaviour.test_run import Running, member, outcomes, refusal, turns
from behaviour.test_view import terminal as terminal
from support import ROOT, column, kill, local_only, posix_only, rule, until

pytestmark = posix_only
ASKS = "agent-mail send --to human:operator --subject Which --blocks halted; false"


def line_of(words):
    return shlex.join(map(str, words[words.index("--") + 1 :]))


def recipe(title):
    page = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    return re.search(rf"(?s)## {title}\n.*?```\w+\n(.*?)```", page)[1]


@pytest.fixture
def plan(box, shop):
    """Writes team.ini. The repository is also `~/shop`, and has a remote."""
    (box.home / "shop").symlink_to(shop.folder)
    shop.sh("git clone -q --bare . ../origin; git remote add origin ../origin")

    def write(**lines):
        settings = f"program = {line_of(team(box, **lines))}\nworktrees = yes\ncheck = {CHECK}"
        (shop.folder / "team.ini").write_text(f"[team]\n{settings}\n[web:lead]\n[web:api]\n")

    return write


def sh(box, shop, script, *words, **env):
    return box.run("-c", script, "sh", *words, program=["/bin/sh"], cwd=shop.folder, env=env)


@rule("run 16", "run 17")
def test_the_file_gives_each_agent_its_part_and_is_read_only_at_the_start(box):
    text = f"""[team]
program = {line_of(member(box))}
max-turns = 5
max-parallel = 2
[web:lead]
instructions = Be brief.
coordinator = human:pat
[web:api]
note = Paging
flags = -x
pool = no
"""
    (box.folder / "team.ini").write_text(text.replace("note", "nite"))
    assert "Did you mean note?" in refusal(box, "--team", "team.ini") and box.ok("status") == []
    (box.folder / "team.ini").write_text(text)
    assert "AGENT" in refusal(box)
    run = Running(box, "--team", "team.ini", "--max-turns", "7")
    said = run.says("Its note: Paging")
    assert "--max-turns 7 --max-parallel 2" in said and "member.py -x" in said
    (box.folder / "team.ini").write_text("[broken")
    assert [box.status(name)["coordinator"] for name in ("web:lead", "web:api")] == ["human:pat", "web:lead"]
    box.ok("assign", "--from", ME, "--to", "web:*", "--subject", "job")
    outcomes(box, 1)
    box.send(ME, "web:api")
    outcomes(box, 2)
    lead, api = turns(box)
    assert "web:api (Paging)" in lead["notices"][0]["message"] and lead["notices"][1]["message"] == "Be brief."
    assert (api["argv"], api["subjects"], "notices" in api, box.status("web:api")["note"]) == (
        ["-x"],
        ["hi"],
        False,
        "Paging",
    )


@rule("run 23")
@local_only
def test_a_programs_last_lines_are_its_steps_and_a_flood_of_them_is_few_writes(box, terminal):
    code = "for n in range(300):\n print(f'\\x1b[31mline {n}\\x07', flush=True); time.sleep(0.01)\nwait_for('go')"
    Running(box, "a:dev", *member(box, code))
    box.sql("CREATE TABLE writes (at, steps)")
    box.sql("CREATE TRIGGER log AFTER UPDATE ON turns BEGIN INSERT INTO writes VALUES (new.seen, new.steps); END")
    box.ok("assign", "--from", ME, "--to", "a:dev", "--subject", "job")
    until(lambda: box.status().get("doing", {}).get("step") == "line 299", 40)
    assert box.status()["doing"]["steps"] == [f"line {n}" for n in range(280, 300)]
    pulses = [at for (at,) in box.sql("SELECT DISTINCT at FROM writes WHERE steps <> '' ORDER BY at")]
    assert all(later - earlier > 4e6 for earlier, later in itertools.pairwise(pulses))
    one, everyone = (box.run("status", *flags, "--text").stdout.decode() for flags in (["--agent", "a:dev"], []))
    assert "\n  line 280\n  line 281\n" in one and "line 299" in everyone and "line 298" not in everyone
    view = terminal((120, 30))
    view.shows("job (1 turn)"), view.shows("line 299")
    view.press("Tab"), view.press("Enter")
    view.shows("line 280")
    (box.folder / "go").touch()
    view.shows("is in no turn")


@rule("run 18", "run 13")
@local_only
def test_a_finished_task_says_so_first_even_after_cleanup(box):
    words = team(box, "--task", "Job", agents=["web:lead"], Job=[":"])
    assert "nothing now" not in box.run("run", *words).stdout.decode()
    box.ok("resolve", ME, row(box, "Job")["id"])
    box.pass_time(3 * 86400)
    assert box.ok("cleanup", "--older-than", "1")["deleted_count"]
    done = box.run("run", *words)
    first = done.stdout.decode().splitlines()[0]
    assert (done.returncode, len(turns(box))) == (0, 1) and "nothing now" in first and "3d" in first, done
    assert box.run("run", "--again", *words).returncode == 0 and len(turns(box)) == 2
    assert "--again needs --task" in refusal(box, "web:lead", "--again", "--", "true")


@rule("run 19", "run 24")
def test_a_backlog_from_a_file(box, shop, plan):
    subjects = ["It's $one", "-two", "three"]
    plan(**{subject: [f"touch file-{number}"] for number, subject in enumerate(subjects)})
    (shop.folder / "backlog.txt").write_text("It's $one\r\n\r\n-two\r\n")
    loop, start = recipe("A backlog from a file").split("done\n")
    assert sh(box, shop, loop + "done").returncode == 0
    (shop.folder / "backlog.txt").write_text("\n".join(subjects))
    box.start("-c", f"{loop}done\n{start}", program=["/bin/sh"], cwd=shop.folder, stdout=subprocess.DEVNULL)
    files = [reaches(box, subject, "done")["result"]["files"] for subject in subjects]
    assert (files, column(turns(box), "subjects")) == ([[f"file-{n}"] for n in range(3)], [[each] for each in subjects])


@rule("run 18", "run 21", "run 24")
def test_a_nightly_job_from_cron(box, shop, plan):
    plan(**{"Update the dependencies": ["touch first", ASKS, "touch second"]})
    line = recipe("A nightly job from cron").splitlines()[1].split(maxsplit=5)[5]
    assert [sh(box, shop, line).returncode for _ in range(3)] == [0, 3, 3]
    assert f"To answer: agent-mail reply {ME} {question(box)['id'][:8]}" in (box.home / "nightly.log").read_text()
    (waiting,) = box.ok("tasks", "--state", "working")["tasks"]
    box.ok("assign", "--from", ME, "--reopen", waiting["id"])
    assert sh(box, shop, line).returncode == 0
    assert [each["result"]["files"] for each in box.ok("tasks")["tasks"]] == [["first"], ["second"]]


@rule("run 21", "run 24")
@local_only
def test_a_job_in_ci(box, shop, plan):
    plan(Good=["touch new"], Bad=["echo broken >c"])
    shop.sh("git checkout -q --detach")
    ends = [
        sh(box, shop, recipe("A job in CI"), TASK=task, BUILD_ID="7", TMPDIR=str(box.folder))
        for task in ("Bad", "Good")  # The second is the same build, run again.
    ]
    assert [done.returncode for done in ends] == [3, 0], ends
    assert shop.sh("git -C ../origin branch --list 'agents/*'") == "agents/7"
    assert shop.sh("git -C ../origin diff --name-only main agents/7") == "new"


@rule("run 24")
def test_an_issue_in_and_a_pull_request_out(box, shop, plan):
    plan(**{"Add `refunds`": ["touch refunds"]})
    gh = box.folder / "tools" / "gh"
    gh.parent.mkdir()
    gh.write_text(
        """#!/bin/sh\nprintf '%s\\n' "$@" >../gh-$1\n[ $1 = pr ] || printf 'Add `refunds`\\n\\nOf $5.\\r\\n'\n"""
    )
    gh.chmod(0o755)
    done = sh(box, shop, recipe("An issue in, a pull request out"), "12", PATH=f"{gh.parent}:{box.env['PATH']}")
    assert done.returncode == 0 and "Of $5." in json.dumps(turns(box)), done
    assert (box.folder / "gh-pr").read_text().splitlines()[2:] == [
        *("--head", "issue-12", "--title", "Add `refunds`", "--body", "Closes #12")
    ]
    assert shop.sh("git -C ../origin diff --name-only main issue-12") == "refunds"


@rule("run 24")
def test_the_team_as_a_service(box, shop, plan):
    plan(Job=["touch $HERE/began; await never", "touch new"])
    unit = dict(re.findall(r"(?m)^(\w+)=(.*)", recipe("The team as a service").replace("%h", str(box.home))))

    def start():
        return box.start(
            program=shlex.split(unit["ExecStart"]), cwd=unit["WorkingDirectory"], stdout=subprocess.DEVNULL
        )

    service = start()
    box.ok("assign", "--from", ME, "--to", "web:lead", "--subject", "Job")
    until((box.folder / "began").exists, 60)
    kill(service)
    service = start()
    assert reaches(box, "Job", "done")["result"]["files"] == ["new"]
    for agent in ("web:api", "web:lead"):
        box.ok("leave", agent)
    assert service.wait(40) == 0  # So `Restart=on-failure` lets it rest.
