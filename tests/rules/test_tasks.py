"""Each row of the table in docs/tasks.md has a must-knock and a must-not-knock."""

import contextlib
import random

import pytest
from library import DEGRADED, ask, assign, codes, items, knocks, read, refused, send, sql, wakes
from support import column, rule, seeds

from agent_mail import MailError
from agent_mail.base import times
from agent_mail.work.tasks import overlap

TEAM = ("a:dev", "a:qa", "a:lead", "a:boss", "human:operator")
# With no hooks, an assignee that runs no command is taken to be at work only until its task is due.
FAR = "9d"


@pytest.fixture(autouse=True)
def team(mail):
    for agent, coordinator in (("a:dev", "a:lead"), ("a:qa", "a:lead"), ("a:lead", "a:boss")):
        mail.join(agent, coordinator=coordinator)


@pytest.fixture
def knocked(mail, clock):
    """Who is knocked after so many intervals, and how."""

    def after(intervals):
        clock.passes(intervals * DEGRADED)
        return {agent: kinds for agent in TEAM if (kinds := " ".join(column(knocks(mail, agent), "type")))}

    return after


def state(mail, task):
    return next(row["state"] for row in mail.tasks(all=True, limit=999)["tasks"] if row["id"] == task)


def kill_watch(mail, clock, agent="a:dev"):
    clock.passes(100)
    at = times.iso(clock.now - 61 * times.SECOND)
    sql(mail, "INSERT INTO watch_sessions VALUES (?, ?, ?, ?, 'armed', NULL, NULL)", at, agent, at, at)


@rule("tasks 1")
def test_a_task_is_mail_with_its_next_commands_and_only_the_assigning_side_closes_it(mail):
    task = assign(mail, body="do it", due="45m", paths=["src/**"])
    assert not {"obligation", "next"} & {*read(mail, mark_read=False)[0]}
    (item,) = items(mail)
    assert (item["task"], item["due"], item["paths"]) == (task[:8], "45m", ["src/**"])
    assert item["next"][0] == f"agent-mail report a:dev {task[:8]} --state working"
    mail.report("a:dev", task, state="working")
    assert not wakes(mail, "a:lead")
    mail.report("a:dev", task, state="done", body="merged")
    assert wakes(mail, "a:lead")
    assert [(item["state"], item.get("next")) for item in items(mail, "a:lead")] == [
        ("working", None),
        ("done", [f"agent-mail resolve a:lead {task[:8]}"]),
    ]
    with refused(mail, "not_allowed", "report"):
        mail.resolve("a:dev", task)
    assert (mail.open()["total"], mail.status(agent="a:dev")[0]["owes"], mail.tasks()["total"]) == (0, 0, 1)
    mail.resolve("a:lead", task)
    assert (mail.tasks(), state(mail, task), items(mail)) == ({"tasks": [], "total": 0}, "resolved", [])


@rule("tasks 7")
def test_a_waiting_task_knocks_on_nobody_and_comes_with_the_reports_that_it_waited_for(mail, knocked):
    first, second = assign(mail, "a:qa", due=FAR), assign(mail, "a:qa")
    mail.report("a:qa", first, state="working")
    task = assign(mail, after=[first, second])
    assert (knocked(20), items(mail), wakes(mail), state(mail, task)) == ({}, [], False, "waiting")
    with refused(mail, "not_allowed", "waits"):
        mail.report("a:dev", task, state="working")
    mail.report("a:qa", first, state="done", body="schema is in db.sql")
    assert not wakes(mail)
    mail.resolve("a:lead", first, second)
    assert wakes(mail)
    assert [(item["task"], item["body"]) for item in items(mail)] == [
        (task[:8], ""),
        (first[:8], "schema is in db.sql"),
    ]
    assert (knocked(0.9), knocked(0.2)) == ({}, {"a:dev": "return"})


@rule("tasks 7")
@pytest.mark.parametrize("how", ["declined", "retracted"])
def test_the_assigner_is_told_when_what_a_task_waits_for_falls_through(mail, how):
    first = assign(mail, "a:qa")
    task = assign(mail, after=[first])
    mail.report("a:qa", first, state=how) if how == "declined" else mail.retract("a:lead", first)
    (knock,) = knocks(mail, "a:lead")
    assert (knock["id"], "cannot start" in knock["body"], items(mail)) == (task, True, [])
    if how == "declined":
        mail.assign(sender="a:lead", move=first, to="a:other")
        assert "trouble" not in mail.tasks("a:dev")["tasks"][0]


@rule("tasks 3")
def test_an_offered_task_knocks_on_its_assignee_and_then_climbs(mail, knocked):
    assign(mail)
    assert [knocked(n) for n in (0.9, 0.2, 3)] == [{}, {"a:dev": "return"}, {"a:dev": "return", "a:lead": "escalation"}]


@rule("tasks 3")
def test_a_queue_does_not_nag_and_does_not_climb_for_the_time_that_it_stood(mail, knocked):
    first, _ = assign(mail, due=FAR), assign(mail)
    mail.report("a:dev", first, state="working")
    assert knocked(20) == {}
    mail.report("a:dev", first, state="done")
    assert knocked(0) == {"a:dev": "return"}


@rule("tasks 3")
def test_a_busy_rung_is_not_knocked_for_an_offered_task(mail, knocked):
    mail.report("a:lead", assign(mail, "a:lead", sender="a:boss"), state="working")
    assign(mail)
    assert knocked(4) == {"a:dev": "return"}


@rule("tasks 4")
def test_a_task_in_working_knocks_on_nobody_until_it_is_overdue(mail, knocked):
    mail.report("a:dev", assign(mail, due="5h"), state="working")
    assert [knocked(n) for n in (19.9, 0.2, 4)] == [
        {},
        {"a:lead": "return"},
        {"a:lead": "return", "a:boss": "escalation"},
    ]
    assert mail.tasks()["tasks"][0]["trouble"] == "is overdue"


@rule("tasks 4")
def test_a_due_time_set_by_a_clock_that_was_ahead_still_comes(mail, clock, knocked):
    clock.passes(365 * 86400)
    mail.report("a:dev", assign(mail, due="30m"), state="working")
    clock.passes(-365 * 86400)
    assert [knocked(n) for n in (0, 2.1)] == [{}, {"a:lead": "return"}]


@rule("tasks 4")
def test_a_task_comes_back_at_once_when_its_assignee_has_gone_but_not_when_its_watch_returned(mail, clock, knocked):
    task = assign(mail, due=FAR)
    mail.report("a:dev", task, state="working")
    mail.watch("a:dev", 0)
    assert knocked(20) == {}
    kill_watch(mail, clock)
    (knock,) = knocks(mail, "a:lead")
    assert "lost its assignee" in knock["body"] and f"--move {task}" in knock["body"]
    assert mail.status(agent="a:dev")[0]["activity"] == "gone"
    send(mail, "a:dev", "a:qa")
    assert knocked(20) == {}


@rule("tasks 4")
@pytest.mark.parametrize("how", ["blocked", "declined"])
def test_a_blocked_or_declined_task_knocks_on_the_assigner_and_climbs(mail, knocked, how):
    mail.report("a:dev", assign(mail), state=how)
    assert wakes(mail, "a:lead")
    assert [knocked(n) for n in (0.9, 0.2, 3)] == [
        {},
        {"a:lead": "return"},
        {"a:lead": "return", "a:boss": "escalation"},
    ]


@rule("tasks 4")
def test_a_task_blocked_on_something_open_leaves_the_knocking_to_that(mail, knocked):
    task, question = assign(mail), ask(mail, to="human:other")
    mail.report("a:dev", task, state="blocked", on=question[:8])
    assert (knocked(20), mail.tasks()["tasks"][0]["on"]) == ({}, question)
    mail.resolve("a:dev", question)
    assert [knocked(n) for n in (0.9, 0.2)] == [{}, {"a:lead": "return"}]


@rule("tasks 4")
def test_a_done_task_asks_the_assigner_to_confirm_and_then_climbs(mail, knocked):
    task = assign(mail)
    mail.report("a:dev", task, state="done")
    assert [knocked(n) for n in (0.9, 0.2, 0, 2.8)] == [{}, {"a:lead": "confirm"}, {}, {"a:lead": "confirm"}]
    assert knocked(20) == dict.fromkeys(("a:lead", "a:boss", "human:operator"), "confirm")
    mail.resolve("a:lead", task)
    assert knocked(20) == {}


@rule("tasks 5")
def test_a_task_is_reopened_with_a_remark_or_moved_with_its_thread(mail, knocked):
    task = assign(mail, body="the job")
    items(mail)
    mail.report("a:dev", task, state="done", body="first try")
    with refused(mail, "not_allowed"):
        mail.assign(sender="a:dev", reopen=task)
    assert mail.assign(sender="a:lead", reopen=task, body="tests fail")["state"] == "offered"
    (again,) = items(mail)
    assert (again["task"], again["body"]) == (task[:8], "Reopened. tests fail\n\nthe job")
    mail.report("a:dev", again["id"], state="working")
    assert mail.assign(sender="a:lead", move=task, to="a:qa")["id"] == task
    assert "Stop work" in items(mail)[0]["body"] and "the job" in items(mail, "a:qa")[0]["body"]
    assert "first try" in column(mail.thread("a:qa", task), "body")
    with refused(mail, "not_allowed", "a:qa"):
        mail.report("a:dev", task, state="done")
    assert knocked(1) == {"a:qa": "return"}


@rule("tasks 5")
def test_a_task_moved_before_it_was_read_or_while_it_waits_reaches_only_its_new_assignee(mail):
    first = assign(mail, "a:other")
    for task in (assign(mail), assign(mail, after=[first])):
        mail.assign(sender="a:lead", move=task, to="a:qa")
    assert (len(items(mail, "a:qa")), items(mail)) == (1, [])
    mail.resolve("a:lead", first)
    assert (len(items(mail, "a:qa")), items(mail)) == (1, [])


@rule("tasks 1")
@pytest.mark.parametrize(("verb", "subject"), [("retract", "Retracted: job"), ("resolve", "Closed: job")])
def test_an_assignee_at_work_is_told_when_its_task_is_closed(mail, verb, subject):
    task = assign(mail)
    items(mail)
    mail.report("a:dev", task, state="working")
    getattr(mail, verb)("a:lead", task)
    assert (column(items(mail)), state(mail, task)) == ([subject], f"{verb.removesuffix('e')}ed")
    with refused(mail, "resolved"):
        mail.report("a:dev", task, state="done")


@rule("tasks 6")
def test_the_first_of_a_pool_gets_it_and_the_others_hear_no_more(mail, knocked):
    task = assign(mail, "a:*", due=FAR)
    assert column(mail.tasks("a:qa")["tasks"], "assignee") == ["a:*"]
    with refused(mail, "not_allowed"):
        mail.report("b:stranger", task, state="working")
    mail.report("a:qa", items(mail, "a:qa")[0]["id"], state="working")
    with refused(mail, "taken", "a:qa"):
        mail.report("a:dev", task, state="working")
    assert (items(mail), knocked(20), mail.tasks("a:dev")["total"]) == ([], {}, 0)


@rule("tasks 6")
def test_a_pool_that_nobody_takes_comes_back_to_the_assigner(mail, knocked):
    task = assign(mail, "a:*")
    assert mail.report("a:dev", task, state="declined")["state"] == "offered"
    assert [knocked(n) for n in (0.9, 0.2)] == [{}, {"a:lead": "return"}]


@rule("tasks 2")
def test_cycles_and_malformed_tasks_are_refused(mail):
    first = assign(mail)
    second, plain = assign(mail, "a:qa", after=[first]), send(mail)["id"]
    with refused(mail, "cycle"):
        mail.assign(sender="a:lead", reopen=first, after=[second])
    for obstacle in (first, second):
        with refused(mail, "cycle"):
            mail.report("a:dev", first, state="blocked", on=obstacle)
    with refused(mail, "not_a_task"):
        assign(mail, after=[plain])
    with refused(mail, "conflict"):
        mail.report("a:dev", first, state="done", on=second)
    for to in ("*", "a:lead", ["a:dev", "a:qa"]):
        with refused(mail, "invalid_value"):
            assign(mail, to)


@rule("tasks 9")
def test_overlapping_paths_give_a_notice_across_worktrees_of_one_repository(mail, tmp_path, monkeypatch):
    for folder in ("main/.git/worktrees/w", "main/src/.git", "linked", "other/.git"):
        (tmp_path / folder).mkdir(parents=True)
    for repository in ("main", "other"):  # The empty .git in main/src makes no repository.
        (tmp_path / repository / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (tmp_path / "linked/.git").write_text(f"gitdir: {tmp_path / 'main/.git/worktrees/w'}\n")
    (tmp_path / "main/.git/worktrees/w/commondir").write_text("../..\n")

    def receipt(folder, path):
        monkeypatch.chdir(tmp_path / folder)
        return mail.assign(sender="a:lead", to="a:dev", subject="s", paths=path)

    first = receipt("main/src", "api/*.py")
    assert [codes(each) for each in (first, receipt("other", "src/**"), receipt("linked", "docs"))] == [[]] * 3
    second = receipt("linked", "src/api/v1.py")
    assert second["notices"][0]["tasks"] == [first["id"]]
    assert codes(mail.report("a:dev", first["id"], state="working")) == ["path_overlap"]
    assert mail.tasks(path="docs/a.md")["total"] == 1
    mail.resolve("a:lead", first["id"])
    assert codes(mail.report("a:dev", second["id"], state="working")) == []


@rule("tasks 9")
@pytest.mark.parametrize(
    ("one", "other", "meet"),
    [
        ("src", "src/a/b.py", True),
        ("src/*.py", "src/a.*", True),
        ("**/*.py", "src/a/b.py", True),
        ("src/*.py", "src/*.ts", False),
        ("src/*.py", "src/a/b.py", False),
        ("src/a", "src/ab", False),
    ],
)
def test_two_patterns_overlap_when_a_file_could_match_both(one, other, meet):
    assert overlap(one, other) is overlap(other, one) is meet


@rule("tasks 10")
def test_tasks_lists_the_most_pressing_first_and_brief_lists_mine(mail):
    made = {how: assign(mail, subject=how) for how in ("working", "offered", "done", "blocked")}
    for how in ("working", "done", "blocked"):
        mail.report("a:dev", made[how], state=how)
    assign(mail, "b:x", "elsewhere", "b:y")
    assert (
        column(mail.tasks("a:dev")["tasks"])
        == column(mail.brief("a:dev")["tasks"])
        == ["blocked", "done", "offered", "working"]
    )
    assert (len(mail.tasks(limit=2)["tasks"]), mail.tasks(limit=2)["total"]) == (2, 5)
    assert (column(mail.tasks(project="b")["tasks"]), column(mail.tasks(state="done")["tasks"])) == (
        ["elsewhere"],
        ["done"],
    )
    assert "tasks" not in mail.brief("a:qa")


@rule("care 8")
def test_cleanup_spares_open_tasks_and_the_reports_that_they_wait_for(mail, clock):
    first, second = assign(mail, "a:qa"), assign(mail, "a:qa")
    assign(mail, after=[first, second])
    mail.report("a:qa", first, state="done", body="result")
    mail.resolve("a:lead", first, assign(mail))
    clock.passes(3 * 86400)
    assert mail.cleanup(older_than=1, unread=True)["deleted_count"] == 1
    mail.report("a:qa", second, state="done")
    assert "result" in column(items(mail), "body")


class Model:
    """Each task's last state, assignee, how it was closed, and those that it comes after."""

    def __init__(self):
        self.tasks = {}

    def has_fallen(self, task):
        return task["closed"] == "retracted" or task["state"] == "declined"

    def is_met(self, task):
        return not self.has_fallen(task) and (task["closed"] or task["state"] == "done")

    def settle(self):
        for task in self.tasks.values():
            if task["state"] in ("waiting", "offered") and not task["closed"]:
                is_free = all(self.is_met(self.tasks[each]) for each in task["after"])
                task["state"] = "offered" if is_free else "waiting"

    def listed(self):
        return {key: [task["closed"] or task["state"], task["assignee"]] for key, task in self.tasks.items()}

    def is_quiet(self, task):
        if task["closed"]:
            return True
        busy = {each["assignee"] for each in self.tasks.values() if each["state"] == "working" and not each["closed"]}
        has_lost_one = any(self.has_fallen(self.tasks[each]) for each in task["after"])
        is_queued = task["state"] == "offered" and task["assignee"] in busy
        return task["state"] == "working" or is_queued or (task["state"] == "waiting" and not has_lost_one)


def report_at_random(mail, dice, key, task, agent):
    how = dice.choice(["working", "blocked", "done", "declined"])
    is_allowed = not task["closed"] and agent == task["assignee"] and (task["state"] != "waiting" or how == "declined")
    try:
        mail.report(agent, key, state=how)
        task["state"], was_taken = how, True
    except MailError:
        was_taken = False
    assert was_taken == is_allowed


@rule("tasks 1")
@pytest.mark.parametrize("seed", seeds(8))
def test_random_commands_keep_the_models_states_and_forget_no_task(mail, clock, knocked, seed):
    dice, model = random.Random(seed), Model()
    for _ in range(70):
        action = dice.choice(["assign", "report", "report", "report", "move", "resolve", "retract", "time"])
        agent, key = dice.choice(TEAM[:2]), dice.choice(list(model.tasks) or [None])
        task = model.tasks.get(key)
        if action == "assign" or not task:
            after = dice.sample(list(model.tasks), min(len(model.tasks), dice.choice([0, 0, 1, 2])))
            made = {"state": "waiting", "assignee": agent, "after": after, "closed": None}
            model.tasks[assign(mail, agent, after=after, due=FAR)] = made
        elif action == "report":
            report_at_random(mail, dice, key, task, agent)
        elif action == "time":
            knocked(dice.choice([1, 9]))
        elif not task["closed"] and action == "move":
            mail.assign(sender="a:lead", move=key, to=agent)
            task.update(state="waiting", assignee=agent)
        elif not task["closed"]:
            getattr(mail, action)("a:lead", key)
            task["closed"] = f"{action.removesuffix('e')}ed"
        model.settle()
        listed = mail.tasks(all=True, limit=999)["tasks"]
        assert {row["id"]: [row["state"], row["assignee"]] for row in listed} == model.listed()
    # In the end each open task knocks, or is being worked on, or stands behind another.
    clock.passes(20 * DEGRADED)
    knocking = {knock["id"] for agent in TEAM for knock in knocks(mail, agent)}
    assert {key for key, task in model.tasks.items() if not model.is_quiet(task)} == knocking
    assert mail.doctor()["ok"]


@rule("tasks 4")
@pytest.mark.parametrize("has_left", [False, True])
def test_a_done_task_goes_straight_to_the_next_rung_only_if_its_assigner_has_left(mail, clock, has_left):
    task = assign(mail)
    mail.join("a:lead", coordinator="a:head"), mail.report("a:dev", task, state="done")
    if has_left:
        mail.leave("a:lead")
    clock.passes(3 * DEGRADED)
    assert [len(knocks(mail, agent)) for agent in ("a:lead", "a:head")] == [not has_left, has_left]
    with contextlib.nullcontext() if has_left else refused(mail, "not_allowed"):
        mail.resolve("a:head", task)


@pytest.mark.parametrize(("seconds", "keeps_due"), [(60, True), (7200, False)])
def test_a_moved_task_keeps_its_due_time_unless_that_has_passed(mail, clock, seconds, keeps_due):
    task = assign(mail, due="1h")
    clock.passes(seconds)
    mail.assign(sender="a:lead", move=task, to="a:qa")
    assert ("due" in mail.tasks()["tasks"][0]) == keeps_due


def test_a_task_offered_just_before_its_assignee_is_free_gets_its_whole_interval(mail, clock):
    first = assign(mail)
    mail.report("a:dev", first, state="working"), assign(mail), mail.report("a:dev", first, state="done")
    clock.passes(DEGRADED - 1)
    assert knocks(mail, "a:dev") == []
    clock.passes(2)
    assert len(knocks(mail, "a:dev")) == 1


def test_only_a_member_of_the_pool_is_told_that_its_task_is_taken(mail):
    task = assign(mail, "a:*")
    mail.report("a:dev", task, state="working")
    for agent, code in (("a:qa", "taken"), ("b:qa", "not_allowed"), ("a:lead", "not_allowed")):
        with refused(mail, code):
            mail.report(agent, task, state="working")
