"""Jobs under a real `run`, on real git. Each agent is a program that follows a plan."""

import json
import re

import pytest
from behaviour.test_run import Running, member, refusal, turns
from scratch_git import Shop
from support import RELEASE_0_8, column, kill, local_only, needs, posix_only, released, rule, until

pytestmark = posix_only
TEAM = ("web:lead", "web:api", "web:db")
ME = "human:operator"
CHECK = "! grep -rq broken --exclude=.git ."
# The plan has a line of the shell for each time that a task is delivered. Unless that fails, the task is reported done.
FOLLOW = """
plan = json.loads((HERE / "plan").read_text())
def claim(task):
    subprocess.run([*PROGRAM, "report", task, "--state", "done", "--body", "Tests pass."])
for item in mail:
    if item.get("offered"):
        count = HERE / f"count-{item['subject']}"
        count.write_text(count.read_text() + "x" if count.exists() else "")
        line = plan[item["subject"]][: len(count.read_text()) + 1][-1]
        if subprocess.run(["sh", "-ec", PRELUDE + line], env={**os.environ, "HERE": str(HERE)}).returncode == 0:
            claim(item["task"])
if any(item.get("state") == "done" or item.get("type") == "knock" for item in mail):
    for task in am("tasks", ME)["tasks"]:
        if task["assignee"] == ME and task["state"] == "working":
            claim(task["id"])
"""
PRELUDE = """
give() { to=$1 subject=$2; shift 2; agent-mail assign --to web:$to --subject $subject "$@" | cut -d'"' -f4; }
await() { until [ -e "$HERE/$1" ]; do sleep 0.05; done; }
"""


@pytest.fixture
def shop(box):
    needs("git")
    (box.home / ".gitconfig").write_text("[user]\nname = Pat\nemail = pat@example.com\n")
    box.env["GIT_CONFIG_NOSYSTEM"] = "1"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(box.home))
        yield Shop(box.folder / "shop")


def team(box, *flags, agents=TEAM, **plan):
    (box.folder / "plan").write_text(json.dumps(plan))
    return [*agents, *flags, *member(box, f"PRELUDE = {PRELUDE!r}{FOLLOW}")]


def finish(box, shop, words):
    run = Running(box, *words, cwd=shop.folder)
    assert run.process.wait(90) == 0, run.printed()
    return run.printed()


def row(box, subject):
    return next((each for each in box.ok("tasks", "--all")["tasks"] if each["subject"] == subject), {})


def reaches(box, subject, state):
    until(lambda: row(box, subject).get("state") == state, 60)
    return row(box, subject)


def printed(text, label):
    return re.findall(f"{label}: (.*)", text)[-1]


def mail_of(box, agent):
    return [item for turn in turns(box) if turn["agent"] == agent for item in turn["mail"]]


def question(box):
    return until(lambda: box.ok("open")["open"], 60)[0]


@rule("jobs 1", "jobs 3", "jobs 7", "jobs 9", "jobs 6", "run 18", "jobs 11")
def test_a_job_with_a_conflict_and_a_false_claim_ends_as_one_green_branch(box, shop):
    plan = {
        "Refunds": ["api=$(give api One); give db Two; give db Review --after $api; false"],
        "One": ["await began; sed -i s/^5/api/ a"],
        "Two": [
            "touch $HERE/began; sed -i s/^5/db/ a; until agent-mail tasks --state done | grep One; do :; done",
            "grep -q '^<<<<<<<' a; seq 9 | sed s/^5/both/ >a; echo broken >c",
            "echo mended >c",
        ],
        "Review": ["grep -q both a"],
    }
    shop.sh("echo unsaved >>b")
    before = shop.checkout()
    words = team(box, "--worktrees", "--check", CHECK, "--task", "Refunds", **plan)
    said = finish(box, shop, words)
    job = row(box, "Refunds")
    result = job["result"]
    assert (job["state"], result["files"], result["check"], result["added"]) == ("done", ["a", "c"], "passed", 2)
    assert shop.sh(f"git rev-parse {result['branch']}") == result["commit"] and shop.checkout() == before
    assert [(row(box, each)["state"], row(box, each)["job"]) for each in plan if each != "Refunds"] == [
        ("resolved", job["id"])
    ] * 3
    conflict, failure = [item["body"] for item in mail_of(box, "web:db") if "Refused" in item["body"]]
    assert "conflicts" in conflict and "ended with status 1" in failure and row(box, "Two")["refusals"] == 1
    reports = {item["subject"]: item["result"] for item in mail_of(box, "web:lead")[1:]}
    assert len(reports) == len(mail_of(box, "web:lead")) - 1 == 3 and reports["Done: One"]["files"] == ["a"]
    assert reports["Done: Review"]["note"] == "No changes; not checked."
    assert {turn["cwd"] for turn in turns(box)} == {f"{shop.folder}-{name.replace(':', '-')}" for name in TEAM}
    told = turns(box)[0]["notices"][0]["message"]
    assert "web:api, web:db" in told and CHECK in told and "worktree" in told
    assert "+both" in shop.sh(printed(said, "To see it")) and "check passed" in printed(said, "Result")
    assert "check passed" in box.run("log", "--digest", "--text").stdout.decode()

    count = len(turns(box))
    assert "To merge it" in finish(box, shop, words) and len(turns(box)) == count
    box.shell(printed(said, "To send it back"))
    plan["Refunds"] = ["echo more >d"]
    said = finish(box, shop, team(box, "--worktrees", "--check", CHECK, "--task", "Refunds", **plan))
    assert row(box, "Refunds")["result"]["files"] == ["a", "c", "d"]
    shop.sh(printed(said, "To merge it"))
    box.shell(printed(said, "To accept it"))
    assert "merged" not in row(box, "Refunds")["result"]
    said = finish(box, shop, words)
    assert "It is merged" in said and shop.sh("git branch --list 'agent-mail/*'") == ""
    assert f"deleted the branch {result['branch']}" in said and row(box, "Refunds")["result"]["merged"] == "main"


@rule("jobs 6")
def test_the_third_refusal_blocks_the_job_and_prints_the_command_that_answers_it(box, shop):
    words = team(box, "--worktrees", "--check", CHECK, "--task", "Lie", Lie=["echo broken >c"])
    run = Running(box, *words, cwd=shop.folder)
    assert reaches(box, "Lie", "blocked")["refusals"] == len(turns(box)) == 3
    assert f"To answer: agent-mail reply {ME} {row(box, 'Lie')['id'][:8]}" in run.says("To answer")
    assert shop.sh("git log --oneline --branches --not main") == ""


@rule("jobs 5")
def test_a_red_base_is_told_and_a_part_may_leave_it_red(box, shop):
    shop.sh("echo broken >c; git add c; git commit -qm 2")
    plan = {"Mend": ["give api Other; false", "rm c"], "Other": ["echo x >d"]}
    said = finish(box, shop, team(box, "--worktrees", "--check", CHECK, "--task", "Mend", **plan))
    assert "red_base" in column(turns(box)[0]["notices"], "code") and "fails already" in said
    assert "fails already" in box.read(ME)[0]["subject"]
    assert (row(box, "Other")["result"]["check"], row(box, "Mend")["result"]["check"]) == ("failed before", "passed")


@rule("jobs 12")
def test_a_failing_prepare_asks_the_person_and_spends_no_turn(box, shop):
    prepare = f"cat {box.folder}/token; echo made >made"
    run = Running(
        box, *team(box, "--worktrees", "--prepare", prepare, "--task", "Go", Go=["cp made c"]), cwd=shop.folder
    )
    (box.folder / "plan").touch()
    assert run.process.wait(60) == 0 and row(box, "Go")["result"]["files"] == ["c"]
    assert "not checked" in printed(run.printed(), "Result")
    words = team(box, "--worktrees", "--prepare", f"cat {box.folder}/token", "--task", "Next", Next=["echo x >d"])
    run = Running(box, *words, cwd=shop.folder)
    asked = question(box)
    unwrapped = run.says("Try again now").replace("\n    > ", " ")
    assert "token: No such file" in unwrapped and len(turns(box)) == 1
    assert box.value("SELECT count(*) FROM turns") == 1 and box.status("web:lead")["state"] == "unprepared"
    (box.folder / "token").touch()
    box.ok("reply", ME, asked["id"], "--choice", "1")
    assert run.process.wait(60) == 0 and len(turns(box)) == 2 and box.ok("open")["total"] == 0


@rule("run 18")
def test_a_new_task_is_refused_beside_an_unfinished_one_with_commands_that_work(box, shop):
    plan = {"Drop prod": ["await go; touch $HERE/dropped"], "Drop test": [":"]}
    run = Running(box, *team(box, "--task", "Drop prod", **plan), cwd=shop.folder)
    reaches(box, "Drop prod", "working")
    run.interrupt()
    other = team(box, "--task", "Drop test", **plan)
    said = refusal(box, *other, cwd=shop.folder)
    assert "--task 'Drop prod'" in printed(said, "To continue it") and row(box, "Drop test") == {}
    box.shell(printed(said, "To cancel it"))
    finish(box, shop, other)
    assert not (box.folder / "dropped").exists()
    box.ok("resolve", ME, row(box, "Drop test")["id"])
    count = len(turns(box))
    box.pass_time(400 * 86400)
    box.ok("cleanup", "--older-than", "1", "--unread")
    assert box.value("SELECT count(*) FROM messages WHERE subject = 'Drop test'") == 0
    assert "is done" in finish(box, shop, other) and len(turns(box)) == count


@rule("jobs 16")
@pytest.mark.parametrize("choice", ["1", "2"])
def test_land_asks_before_it_touches_unsaved_work(box, shop, choice):
    shop.sh("echo mine >>b")
    before = shop.checkout()
    words = team(box, "--worktrees", "--land", "--check", CHECK, "--task", "Go", Go=["echo theirs >b"])
    run = Running(box, *words, cwd=shop.folder)
    asked = question(box)
    assert shop.checkout() == before and row(box, "Go")["state"] == "checking"
    shop.sh("git checkout -q b; echo new >new; git add new; git commit -qm 2")
    box.ok("reply", ME, asked["id"], "--choice", choice)
    assert run.process.wait(60) == 0 and len(turns(box)) == 1 and box.ok("open")["total"] == 0
    assert shop.sh("cat b new; git status --short") == {"1": "theirs\nnew", "2": "b\nnew"}[choice]
    assert ("To merge it" in run.printed()) == bool(shop.sh("git branch --list 'agent-mail/*'")) == (choice == "2")


@rule("jobs 3")
def test_a_slow_check_holds_up_no_other_agent_and_goes_on_after_a_kill(box, shop):
    check = f"[ ! -e slow ] || {{ touch {box.folder}/checks; until [ -e {box.folder}/go ]; do sleep .05; done; }}"
    words = team(box, "--worktrees", "--check", check, Slow=["touch slow"], Quick=["touch quick"])
    run = Running(box, *words, cwd=shop.folder)
    box.ok("assign", "--from", ME, "--to", "web:api", "--subject", "Slow")
    until((box.folder / "checks").exists, 60)
    box.send(ME, "web:api", "later")
    box.ok("assign", "--from", ME, "--to", "web:db", "--subject", "Quick")
    reaches(box, "Quick", "done")
    assert "trouble" not in row(box, "Slow") and column(mail_of(box, "web:api")) == ["Slow"]
    kill(run.process)
    until(lambda: "no `run` is there" in row(box, "Slow").get("trouble", ""))
    (box.folder / "go").touch()
    Running(box, *words, cwd=shop.folder)
    assert reaches(box, "Slow", "done")["result"]["files"] == ["slow"]
    until(lambda: column(mail_of(box, "web:api")) == ["Slow", "later"])


@rule("jobs 10")
def test_without_worktrees_only_the_job_is_checked_and_nothing_is_committed(box, shop):
    plan = {"Go": ["give api Part; false", "echo mended >c"], "Part": ["echo broken >c"]}
    finish(box, shop, team(box, "--check", CHECK, "--task", "Go", **plan))
    assert (row(box, "Go")["result"], row(box, "Go")["refusals"]) == ({"check": "passed"}, 1)
    assert "result" not in row(box, "Part") and shop.sh("git status --short; git branch") == "?? c\n* main"
    for flag in (["--land"], ["--base", "main"], ["--prepare", "true"]):
        assert "needs --worktrees" in refusal(box, *team(box, *flag))


@rule("jobs 10")
def test_two_runs_share_a_job_and_a_part_from_outside_says_so(box, shop):
    plan = {"Go": ["give api In; give person Out; false"], "In": ["echo x >c"]}
    Running(box, *team(box, "--worktrees", "--check", CHECK, agents=["web:api"], **plan), cwd=shop.folder)
    run = Running(box, *team(box, "--worktrees", "--task", "Go", agents=["web:lead"], **plan), cwd=shop.folder)
    box.ok("report", "web:person", reaches(box, "Out", "offered")["id"], "--state", "done")
    assert run.process.wait(60) == 0 and row(box, "Go")["result"]["files"] == ["c"]
    assert row(box, "In")["result"]["branch"] == row(box, "Go")["result"]["branch"]
    assert "not on the job's branch" in row(box, "Out")["result"]["note"] and "note" not in row(box, "In")["result"]


@rule("jobs 8", "jobs 14", "jobs 15")
def test_a_job_starts_from_the_one_before_it_and_cancelled_work_is_saved_and_told(box, shop):
    plan = {"First": ["echo 1 >c"], "Second": ["cp c d"], "Third": ["echo half >e; touch $HERE/half; await never"]}
    give = ("assign", "--from", ME, "--to", "web:api", "--subject")
    first = box.ok(*give, "First")["id"]
    second = box.ok(*give, "Second", "--after", first)["id"]
    box.ok("reply", ME, second, "--body", "A correction")
    run = Running(box, *team(box, "--worktrees", **plan), cwd=shop.folder)
    assert reaches(box, "Second", "done")["result"]["files"] == ["d"]
    third = box.ok(*give, "Third")["id"]
    until((box.folder / "half").exists, 60)
    box.ok("retract", ME, third)
    branch = re.search(r"saved on (\S+)\.", run.says("Edits were saved"))[1]
    assert shop.sh(f"git show {branch}:e") == "half" and any(branch in each["body"] for each in box.read(ME))


@rule("jobs 15")
def test_a_cancelled_job_names_the_branch_that_has_its_landed_parts(box, shop):
    plan = {"Go": ["give api One; give db Two; false"], "One": ["echo 1 >c"], "Two": ["await never"]}
    run = Running(box, *team(box, "--worktrees", "--task", "Go", **plan), cwd=shop.folder)
    branch, job = reaches(box, "One", "done")["result"]["branch"], row(box, "Go")["id"]
    box.ok("retract", ME, job)
    assert run.process.wait(60) == 1 and f"unfinished job is on {branch}." in run.printed()
    assert any(f"job {job[:8]} (Go)" in each["body"] and "from `run`" in each["body"] for each in box.read(ME))


@local_only
@rule("care 12")
def test_an_unfinished_job_of_release_0_8_goes_on(box, shop):
    (box.folder / "old").mkdir()
    old = released(box.folder / "old", RELEASE_0_8)
    plan = {
        "Go": ["give api Half; give db Whole; false"],
        "Half": ["echo 1 >c; git add c; git commit -qm c; echo 2 >d; touch $HERE/half; await never", "cp d e"],
        "Whole": ["echo 3 >f; git add f; git commit -qm f"],
    }
    words = team(box, "--worktrees", "--task", "Go", **plan)
    run = Running(box, *words, cwd=shop.folder, **old)
    until(lambda: (box.folder / "half").exists() and box.ok("tasks", "--state", "done", **old)["total"], 60)
    until(lambda: box.value("SELECT count(*) FROM events WHERE kind = 'turn'") >= 2)
    kill(run.process)
    finish(box, shop, words)
    assert row(box, "Go")["result"]["files"] == ["c", "d", "e", "f"]
