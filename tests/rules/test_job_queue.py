"""The queue of jobs, pools, conversations and costs, with no processes."""

import pytest
from library import DEGRADED, HALTED, HOUR, ask, assign, codes, send, sql
from rules.running import Run
from rules.test_jobs import API, DB, LEAD, ME, row, split
from support import column, rule

from agent_mail import text
from agent_mail.base.connection import Connection
from agent_mail.inbox.receive import receive
from agent_mail.person.alerts import Reached
from agent_mail.person.sheet import Sheet
from agent_mail.person.status import status
from agent_mail.run import goal_state, members

DAY = 24 * HOUR


@pytest.fixture
def run(mail):
    return Run(mail, LEAD, API, DB)


def at_person(mail):
    with mail.link.reading() as now:
        return [climb.obligation.subject for climb in Reached(mail.link, now).all]


def finish(mail, run, agent, task, state="done"):
    with run.turn(agent) as items:
        mail.report(agent, task, state=state)
    return column(items, "subject")


def talk(run, agent, new, **progress):
    """A turn that continues the conversation which it is given, or else begins `new`. Returns which it was."""
    name = (run.handout(agent)["history"] or {"id": new})["id"]
    run.finish(agent, history={"id": name, "is_greeted": True, "failed_resumes": 0, "tokens": 0}, **progress)
    return name


@rule("run 19")
def test_jobs_come_one_at_a_time_and_one_that_was_sent_back_keeps_its_place(mail, run):
    first, second, third = (assign(mail, LEAD, subject, ME) for subject in "abc")
    assert finish(mail, run, LEAD, first) == ["a"]
    with run.turn(LEAD) as items:
        brief = mail.brief(LEAD)
        assert (column(items, "subject"), column(brief["tasks"], "subject"), brief["unread"]) == (["b"], ["b"], 0)
    assert run.look() == [] and len(mail.brief(LEAD)["tasks"]) == 3
    mail.assign(sender=ME, reopen=first)
    mail.report(LEAD, second, state="blocked")
    send(mail, ME, LEAD, "go on")
    assert finish(mail, run, LEAD, first) == ["a", "go on"]
    assert finish(mail, run, LEAD, third) == ["c"]


@rule("run 19")
@pytest.mark.parametrize(
    ("to", "blocks", "goes_on"), [(ME, "halted", True), (ME, "none", False), ("x:y", "halted", False)]
)
def test_only_a_wait_for_a_person_lets_the_next_job_past(mail, run, clock, to, blocks, goes_on):
    split(mail, run, API)
    assign(mail, LEAD, "next", ME)
    with run.turn(API):
        ask(mail, API, to, blocks=blocks)
    clock.passes(60)
    assert run.look() == [LEAD] * goes_on
    if goes_on:
        with run.turn(LEAD):
            assign(mail, API, "part of next", LEAD)
        assert column(run.items(API), "subject") == ["part of next"]


@rule("run 19")
def test_a_job_that_waits_for_a_person_excuses_no_other_and_holds_its_place_once_answered(mail, run, clock):
    _, second, _ = (assign(mail, LEAD, subject, ME) for subject in "abc")
    with run.turn(LEAD):
        question = ask(mail, LEAD, ME)
    assert column(run.play(LEAD), "subject") == ["b"]
    clock.passes(HALTED + 1)
    assert f"{second[:8]} This task is still yours" in run.items(LEAD)[0]["body"]
    mail.reply(ME, question, body="yes")
    finish(mail, run, LEAD, second)
    assert column(run.play(LEAD), "subject") == ["Re: gate?"] and run.look() == []


def pass_hours(run, clock, hours, failing=None, failure="error"):
    """Each turn does nothing, or fails. Returns the subjects of the tasks that were offered."""
    offered = []
    for _ in range(hours * 6):
        clock.passes(601)
        for agent in run.look():
            items = run.play(agent, *(["failed", failure] if agent == failing else []))
            offered += [item["subject"] for item in items if "when_done" in item and "again" not in item]
    return offered


@rule("run 19")
def test_a_job_that_its_lead_ignores_stays_with_the_person_while_the_next_goes_on(mail, run, clock):
    assign(mail, LEAD, "ignored", ME), assign(mail, LEAD, "next", ME), assign(mail, LEAD, "last", ME)
    run.play(LEAD)
    for _ in range(3):
        clock.passes(HALTED + 1)
        assert column(run.play(LEAD), "type") == ["knock"]
    clock.passes(HALTED + 1)
    assert column(run.items(LEAD), "subject") == ["next"] and at_person(mail) == ["ignored"]
    run.finish(LEAD)
    assert run.look() == [] and at_person(mail) == ["ignored"]


@rule("run 19")
def test_an_ignored_job_stays_with_the_person_when_the_parts_of_the_next_one_end(mail, run, clock):
    assign(mail, LEAD, "ignored", ME)
    for _ in range(4):
        run.play(LEAD)
        clock.passes(HALTED + 1)
    job, part = split(mail, run, API, subject="next")
    for agent, task in ((API, part), (LEAD, job)):
        finish(mail, run, agent, task)
        assert "ignored" in at_person(mail)


@rule("run 19")
def test_a_person_who_cancels_a_failing_part_as_told_wakes_its_lead(mail, run, clock):
    _, part = split(mail, run, API)
    pass_hours(run, clock, 1, API)
    run.look()
    (asked,) = [each for each in run.news["for_people"] if each["is_runs_own"]]
    *_, name, short_id = asked["body"].split()
    assert name.startswith("human:") and mail.retract(name, short_id)["id"] == part
    assert "Closed: part of job" in column(run.items(LEAD), "subject")


@rule("run 19")
def test_only_a_job_that_waits_its_turn_is_shown_as_queued(mail, run):
    first, second = assign(mail, LEAD, "first", ME), assign(mail, LEAD, "second", ME)
    assert ["queued" in row(mail, each) for each in (first, second)] == [False, True]
    words = text.result(Sheet(100, colour=False), "tasks", mail.tasks(), 0)
    assert (words.count(" offered "), words.count(" queued ")) == (1, 1)
    finish(mail, run, LEAD, first)
    assert "queued" not in row(mail, second)


@rule("mail 4")
def test_a_backlog_that_is_queued_again_gets_no_stale_receipt(mail, clock):
    def queue(line):
        receipt = mail.assign(sender=ME, to=LEAD, subject=line, key=line)
        return receipt["state"], codes(receipt)

    assert queue("kept") == queue("kept") == queue("cancelled") == ("offered", ["unknown_recipient"])
    mail.retract(ME, mail.tasks()["tasks"][-1]["id"])
    assert queue("cancelled") == ("retracted", [])
    clock.passes(HALTED)
    assert queue("kept") == ("offered", [])


@rule("run 19")
@pytest.mark.parametrize(
    ("failing", "failure", "goes_on"), [(API, "error", True), (API, "limit", False), (LEAD, "login", False)]
)
def test_a_part_that_has_climbed_to_the_person_lets_the_next_job_past(mail, run, clock, failing, failure, goes_on):
    split(mail, run, API)
    assign(mail, LEAD, "next", ME)
    run.play(API, "failed", failure)
    assert LEAD not in run.look()
    assert ("next" in pass_hours(run, clock, 2, failing, failure)) == goes_on and at_person(mail)


@rule("run 19")
def test_a_job_whose_turns_always_fail_stays_with_the_person_and_holds_up_none(mail, run, clock):
    poison, *others = (assign(mail, LEAD, subject, ME) for subject in "abc")
    for _ in range(12):
        clock.passes(601)
        run.look()
        if (task := run.open[LEAD]["task"]) == poison:
            run.play(LEAD, "failed", "error")
        else:
            finish(mail, run, LEAD, task)
    assert [row(mail, each)["state"] for each in others] == ["done", "done"]
    assert any(poison[:8] in subject for subject in at_person(mail))


@rule("run 19")
def test_mail_that_is_set_aside_silences_no_reminder_of_other_work(mail, run, clock):
    poison = assign(mail, LEAD, "poison", ME)
    for _ in range(8):
        run.play(LEAD, "failed", "error")
        clock.passes(601)
    question = ask(mail, API, LEAD)
    reminders = 0
    for _ in range(12):
        run.look()
        if LEAD in run.open and poison[:8] in column(run.items(LEAD), "id"):
            run.finish(LEAD, "failed", "error")
        elif LEAD in run.open:
            reminders += any(item.get("type") == "knock" and question[:8] in str(item) for item in run.items(LEAD))
            run.finish(LEAD)
        clock.passes(HALTED)
    assert reminders >= 3


@rule("run 19")
@pytest.mark.parametrize("begins_well", [False, True])
def test_good_turns_for_other_jobs_take_no_failing_job_away_from_the_person(mail, run, clock, begins_well):
    """Once a job has begun well, it is its reminders that fail. The second fails long before its first try alone."""
    mail.link.caller["intervals"] = run.box.caller["intervals"] = "60,300,1200"
    failing = [assign(mail, LEAD, subject, ME) for subject in ("first", "second")]
    begun, reached = set(), set()
    for number in range(100):
        if number >= 50 and number % 5 == 0:
            assign(mail, LEAD, "good", ME)
        clock.passes(30)
        if LEAD in run.look():
            if (task := run.open[LEAD]["task"]) not in failing:
                finish(mail, run, LEAD, task)
            elif begins_well and task not in begun:
                run.play(LEAD)
            else:
                run.play(LEAD, "failed", "error")
            begun.add(task)
        earlier, reached = reached, {"first", "second"} & set(at_person(mail))
        assert earlier <= reached
    assert reached == {"first", "second"} and len(mail.tasks(state="done")["tasks"]) >= 8


@rule("run 19", "jobs 6")
def test_a_part_that_has_come_back_goes_first_but_a_job_that_must_wait_holds_up_no_part(mail):
    run = Run(mail, LEAD, API, checks="tasks", repository="shop")
    sent_back = assign(mail, LEAD, "sent back", ME)
    finish(mail, run, LEAD, sent_back, "declined")
    _, first, _ = split(mail, run, API, API)
    mail.assign(sender=ME, reopen=sent_back)
    finish(mail, run, API, first)
    run.judge(API, why="It conflicts.", counts=False)
    with run.turn(API) as (item,):
        assert "It conflicts." in item["body"]
        assign(mail, LEAD, "review", API)
    assert column(run.items(LEAD), "subject") == ["review"]


@rule("run 19")
def test_a_queue_knocks_on_nobody_and_its_trouble_is_told_once(mail, run, clock):
    first, second, *_ = (assign(mail, LEAD, subject, ME) for subject in "abcd")
    with run.turn(LEAD):
        question = ask(mail, LEAD, ME)
    with run.turn(LEAD):
        clock.passes(5 * HOUR)
        mail.report(LEAD, second, state="declined")
    assert sorted(at_person(mail)) == ["b", "gate?"]
    mail.resolve(LEAD, question)
    mail.retract(ME, first)
    mail.retract(ME, second)
    run.kill()
    clock.passes(5 * HOUR)
    assert at_person(mail) == ["c"]
    run = Run(mail, LEAD)
    run.play(LEAD), run.look()
    run.end()
    clock.passes(5 * HOUR)
    assert at_person(mail) == ["c"]


@rule("run 20")
def test_a_pools_task_goes_to_one_free_member_after_another_until_all_have_declined(mail, run, clock):
    assign(mail, LEAD, "busy", ME)
    with run.turn(LEAD):
        part = assign(mail, "web:*", "part", LEAD)
    tried = []
    for state in ("offered", "declined"):
        clock.passes(2)
        (agent,) = run.look()
        assert len(run.news["turns"]) == 1 and row(mail, part)["assignee"] == agent
        assert "--state done" in run.items(agent)[0]["when_done"]
        finish(mail, run, agent, part, "declined")
        tried.append(agent)
        assert row(mail, part)["state"] == state
    assert sorted(tried) == [API, DB] and run.look() == [LEAD]


@rule("run 20")
def test_a_pools_task_waits_in_silence_for_a_member_that_takes_such_tasks(mail, clock):
    run = Run(mail, API, DB, outside_pool=[DB])
    own = assign(mail, API, "own", ME)
    run.look()
    pooled = assign(mail, "web:*", "pooled", ME)
    clock.passes(DEGRADED + 1)
    assert run.look() == [API] and at_person(mail) == []
    finish(mail, run, API, own)
    assert finish(mail, run, API, pooled, "declined") == ["pooled"]
    clock.passes(2)
    assert run.look() == [] and row(mail, pooled)["state"] == "declined"
    assign(mail, "web:*", "for nobody", ME)
    mail.pause(target=API)
    clock.passes(DEGRADED + 1)
    assert "for nobody" in at_person(mail)


@rule("run 3")
def test_each_job_has_its_conversations_and_other_mail_continues_the_latest(mail, run):
    send(mail, ME, API)
    assert talk(run, API, "plain") == "plain"
    job, part = split(mail, run, API)
    assert talk(run, API, "first") == "first"
    mail.report(API, part, state="blocked")
    with run.turn(LEAD):
        send(mail, LEAD, DB)
    assert talk(run, DB, "of db") == "of db"
    other = assign(mail, API, "other", ME)
    assert talk(run, API, "second") == "second"
    mail.report(API, other, state="done")
    send(mail, ME, API)
    assert talk(run, API, "new") == "second"
    mail.assign(sender=LEAD, reopen=part)
    assert talk(run, API, "new") == "first"
    mail.reply(ME, other, body="why?")
    assert talk(run, API, "new") == "second"
    mail.retract(ME, job)
    send(mail, ME, DB)
    assert talk(run, DB, "new") == "of db"


@rule("run 23")
def test_a_job_has_the_cost_of_its_parts_and_of_turns_that_were_killed(mail, run):
    job, part, other = split(mail, run, API, DB)
    later = assign(mail, LEAD, "later", ME)
    run.look()
    for _ in range(2):
        run.pulse(API, cost=0.1, tokens=10)
    run.pulse(DB, cost=1, tokens=5)
    mail.report(API, part, state="done")
    run.finish(API, cost=0.3, tokens=30)
    run.kill()
    Run(mail, LEAD, API, DB)
    used = [[row(mail, each).get(key) for key in ("turns", "tokens", "cost")] for each in (job, part, other, later)]
    assert used == [[3, 35, 1.3], [1, 30, 0.3], [1, 5, 1], [None] * 3]
    assert column(mail.log(digest=True)["digest"]["finished"], "cost") == [0.3]


@rule("run 23")
def test_steps_are_shown_only_during_their_turn_and_to_no_limited_key(mail, run):
    send(mail, ME, API, "look")
    run.look()
    run.pulse(API, steps=["Read a", "Bash secret"])
    doing = mail.status(agent=API)[0]["doing"]
    assert (doing["cause"], doing["steps"]) == (f"mail from {ME}: look", ["Read a", "Bash secret"])
    del doing["steps"]
    assert [each["doing"] for each in mail.status() if "doing" in each] == [doing] and doing["step"] == "Bash secret"
    with Connection(mail.link.path) as limited:
        limited.link.allowed = ["web:*"]
        assert "doing" not in limited.call(status, agent=API)[0]
    run.finish(API)
    assert "doing" not in mail.status(agent=API)[0] and sql(mail, "SELECT steps FROM turns") == [("",)]


def is_stuck(run):
    return not run.look() and run.call(goal_state.run_stuck) is not None


@rule("run 21")
def test_a_job_is_stuck_only_once_nothing_but_a_person_can_move_it(mail, run, clock):
    run.terms["goal"], part, outside = split(mail, run, API, "x:y")
    with run.turn(API):
        question = ask(mail, API, ME)
    assert not is_stuck(run)
    mail.report("x:y", outside, state="done")
    run.play(LEAD)
    assert is_stuck(run)
    mail.reply(ME, question, body="yes")
    finish(mail, run, API, part)
    finish(mail, run, LEAD, run.terms["goal"], "blocked")
    assert is_stuck(run)
    mail.reply(ME, run.terms["goal"], body="go on")
    run.play(LEAD, "failed", "error")
    assert not is_stuck(run)


@rule("run 21")
@pytest.mark.parametrize(("failure", "ends"), [("error", True), ("login", True), ("limit", False)])
def test_failing_turns_are_stuck_when_that_reaches_a_person_but_a_limit_passes(mail, run, clock, failure, ends):
    run.terms["goal"] = assign(mail, LEAD, "job", ME)
    found = []
    for _ in range(8):
        run.play(LEAD, "failed", failure)
        found.append(is_stuck(run))
        clock.passes(601)
    assert (found[0], found[-1]) == (False, ends)


@rule("run 21")
@pytest.mark.parametrize(("limit", "ends"), [({"budget": 1}, True), ({"max_turns": 1}, False)])
def test_a_spent_budget_is_stuck_but_the_hourly_limit_lifts(mail, limit, ends):
    run = Run(mail, LEAD, **limit)
    run.terms["goal"] = assign(mail, LEAD, "job", ME)
    run.play(LEAD, "capped", "cap", cost=1)
    assert is_stuck(run) == ends


@rule("tasks 10")
def test_a_wait_gives_the_state_at_its_return_and_a_stranger_a_notice(mail):
    receipt = mail.assign(sender=LEAD, to="shop:worker", subject="job")
    assert (receipt["state"], codes(receipt)) == ("offered", ["unknown_recipient"])
    mail.report("shop:worker", receipt["id"], state="done")
    assert mail.call(receive, LEAD, after=receipt)["result"]["state"] == "done"
    for known in ("shop:worker", ME):
        assert codes(mail.assign(sender=LEAD, to=known, subject="job")) == []


@rule("run 13")
@pytest.mark.parametrize(("is_daily", "spent"), [(False, 7), (True, 0)])
def test_cleanup_prunes_turns_and_conversations_and_resets_no_limit(mail, clock, is_daily, spent):
    run = Run(mail, LEAD, budget=10, is_daily=is_daily)
    for number in range(3):
        job = assign(mail, LEAD, "job", ME)
        run.look()
        mail.report(LEAD, job, state="done")
        talk(run, LEAD, f"c{number}", cost=2)
        if number:
            mail.resolve(ME, job)
        else:
            kept = job
        clock.passes(2 * DAY)
        mail.cleanup(older_than=1)
    send(mail, ME, LEAD)
    run.play(LEAD, "failed", "error", cost=1)
    clock.passes(2 * DAY)
    mail.cleanup(older_than=1)
    assert sql(mail, "SELECT outcome FROM turns") == [("ok",), ("failed",)] and row(mail, kept)["cost"] == 2
    assert sql(mail, "SELECT json_extract(facts, '$.id') FROM histories ORDER BY used") == [("c0",), ("c2",)]
    assert run.call(members.run_opening, agents=[LEAD], places=["here"])["spent"] == spent


@rule("run 19")
def test_what_run_has_asked_the_person_about_one_job_is_in_no_brief_for_the_next(mail, run, clock):
    assign(mail, LEAD, "hopeless", ME), assign(mail, LEAD, "next", ME)
    while column(run.items(LEAD), "subject") != ["next"]:
        run.finish(LEAD, "failed", "error")
        while not run.look():
            clock.passes(30)
    with run.turn(LEAD):
        own = ask(mail, LEAD, API)
        assert column(mail.brief(LEAD)["awaits"], "id") == [own]
    assert any("keep failing" in subject for subject in column(mail.brief(LEAD)["awaits"], "subject"))
