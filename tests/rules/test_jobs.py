"""Jobs, parts and claims in the mailbox, with no git."""

import pytest
from library import DEGRADED, HALTED, HOUR, ask, assign, codes, items, read, refused, send
from rules.running import Run
from support import column, rule

from agent_mail import text
from agent_mail.person.alerts import Reached
from agent_mail.person.sheet import Sheet
from agent_mail.person.terminal.frame import Frame
from agent_mail.person.thread import thread
from agent_mail.person.timeline import timeline
from agent_mail.run import jobs
from agent_mail.work.jobs import patch

ME, LEAD, API, DB = "human:me", "web:lead", "web:api", "web:db"
LANDED = {"branch": "job", "commit": "c" * 40, "files": ["a"], "added": 3, "removed": 1, "check": "passed"}


@pytest.fixture
def run(mail):
    return Run(mail, LEAD, API, DB, checks="tasks", repository="shop")


def row(mail, task):
    return next(each for each in mail.tasks(all=True)["tasks"] if each["id"] == task)


def split(mail, run, *workers, subject="job"):
    """A job whose lead has handed out a part to each of them, and waits."""
    job = assign(mail, LEAD, subject, ME)
    with run.turn(LEAD):
        return job, *[assign(mail, worker, f"part of {subject}", LEAD) for worker in workers]


def claim(mail, run, agent, task, **content):
    with run.turn(agent):
        return mail.report(agent, task, state="done", **content)


def land(mail, run, agent, task):
    claim(mail, run, agent, task)
    run.judge(agent, result=LANDED, patch="+a")


@rule("jobs 1")
def test_only_what_a_turn_assigns_is_a_part_and_only_while_its_job_lasts(mail, run):
    job = assign(mail, LEAD, "job", ME)
    run.look()
    beside = assign(mail, "web:other", "beside", LEAD)
    with run.turn(LEAD):
        part = assign(mail, API, "part", LEAD)
    with run.turn(API):
        below = assign(mail, DB, "below", API)
    assert [row(mail, each).get("job") for each in (job, beside, part, below)] == [None, None, job, job]
    mail.retract(ME, job)
    with run.turn(LEAD):
        assert "job" not in row(mail, assign(mail, DB, "later", LEAD))


@rule("jobs 1")
def test_a_job_is_done_after_its_parts_and_accepts_them(mail, run, clock):
    job, first, second = split(mail, run, API, DB)
    land(mail, run, API, first)
    with run.turn(LEAD) as (report,), refused(mail, "unfinished_parts", second[:8]) as caught:
        mail.report(LEAD, job, state="done")
    assert first[:8] not in caught.value.message and "next" not in report
    land(mail, run, DB, second)
    claim(mail, run, LEAD, job)
    assert row(mail, first)["state"] == "done"
    run.judge(LEAD, result=LANDED)
    assert [row(mail, each)["state"] for each in (job, first, second)] == ["done", "resolved", "resolved"]
    clock.passes(5 * HOUR)
    assert run.look() == []
    with mail.link.reading() as now:
        assert not Reached(mail.link, now).has_work


@rule("jobs 1")
def test_a_done_part_knocks_on_nobody_unless_a_task_waits_for_its_acceptance(mail, run, clock):
    _, part, other = split(mail, run, API, "web:person")
    land(mail, run, API, part)
    run.play(LEAD)
    mail.report("web:person", other, state="working")
    clock.passes(DEGRADED + 1)
    assert run.look() == []
    assign(mail, DB, "follower", LEAD, after_resolved=[part])
    clock.passes(HALTED)
    assert part[:8] in run.play(LEAD)[0]["body"]


@rule("jobs 1")
def test_a_lead_that_forgets_its_job_after_the_last_part_is_reminded(mail, run, clock):
    job, part = split(mail, run, API)
    land(mail, run, API, part)
    run.play(LEAD)
    clock.passes(HALTED + 1)
    assert f"{job[:8]} This task is still yours" in run.play(LEAD)[0]["body"]


@rule("jobs 1", "jobs 8")
def test_a_landed_part_is_cancelled_only_with_its_job(mail, run):
    job, landed, open_part = split(mail, run, API, DB)
    land(mail, run, API, landed)
    with refused(mail, "not_allowed", "--reopen"):
        mail.retract(LEAD, landed)
    mail.assign(sender=LEAD, reopen=landed)
    assert "result" not in row(mail, landed)
    with refused(mail, "not_allowed", "has landed"):
        mail.retract(LEAD, landed)
    run.look()
    assert set(mail.retract(ME, job)["ended_turns"]) == {LEAD, API, DB}
    assert {row(mail, each)["state"] for each in (job, landed, open_part)} == {"retracted"}


@rule("jobs 8")
def test_a_cancellation_and_a_landing_exclude_each_other(mail, run):
    _, early, late = split(mail, run, API, DB)
    claims = [claim(mail, run, API, early)["id"], claim(mail, run, DB, late)["id"]]
    mail.retract(LEAD, early)
    assert [run.call(jobs.run_confirm, claim_id=each) for each in claims] == [False, True]
    with refused(mail, "not_allowed", "has landed"):
        mail.retract(LEAD, late)


@rule("jobs 1")
def test_a_jobs_claim_falls_if_a_part_is_added_before_it_lands(mail, run):
    job = assign(mail, LEAD, "job", ME)
    with run.turn(LEAD):
        mail.report(LEAD, job, state="done")
        part = assign(mail, API, "part", LEAD)
    run.judge(LEAD, result=LANDED)
    assert part[:8] in run.items(LEAD)[0]["body"] and "refusals" not in row(mail, job)


@rule("jobs 2")
def test_a_turn_carries_one_jobs_mail_and_an_agent_has_one_task_at_a_time(mail, run, clock):
    first, second, third = (assign(mail, API, subject, ME) for subject in ("1", "2", "3"))
    mail.reply(ME, second, body="A correction"), send(mail, ME, API, "plain")
    with run.turn(API) as carried:
        assert sorted(column(carried)) == ["1", "plain"] and items(mail, API) == []
        with refused(mail, "not_allowed", "a turn of its own"):
            mail.report(API, second, state="working")
    assert run.look() == []
    send(mail, ME, API, "more")
    with run.turn(API) as carried:
        assert (column(carried), run.open[API]["task"]) == (["more"], first)
        mail.report(API, first, state="blocked")
    with run.turn(API) as carried:
        assert sorted(column(carried)) == ["2", "Re: 2"]
        question = ask(mail, API, ME)
    mail.reply(ME, first, body="Go on"), mail.reply(ME, question, body="Yes")
    assert [(column(run.play(API), "body"), run.open[API]["task"]) for _ in "12"] == [
        (["Go on"], first),
        (["Yes"], second),
    ]
    assert row(mail, third)["state"] == "offered"


@rule("jobs 2")
def test_an_agent_that_only_waits_for_its_parts_is_given_a_part_but_no_job(mail, run):
    split(mail, run, "web:person")
    assign(mail, LEAD, "next job", ME), assign(mail, DB, "other job", ME)
    with run.turn(DB):
        assign(mail, LEAD, "review", DB), assign(mail, LEAD, "second review", DB)
    assert column(run.play(LEAD)) == ["review"] and run.look() == []


@rule("jobs 2")
def test_a_task_is_in_one_turn_at_a_time(mail, run, clock):
    task = assign(mail, "web:*", "pool", ME)
    (first,) = run.look()
    mail.report(first, task, state="declined")
    clock.passes(5)
    assert run.look() == [first]
    run.finish(first)
    clock.passes(5)
    assert len(run.look()) == 1 and first not in run.open


@rule("jobs 2")
def test_a_ring_of_waits_is_refused_or_reaches_the_person_as_a_deadlock(mail, run, clock):
    job, queued = assign(mail, LEAD, "job", ME), assign(mail, LEAD, "queued", ME)
    with run.turn(LEAD):
        with refused(mail, "cycle"):
            assign(mail, API, "part", LEAD, after=[job])
        assign(mail, API, "part", LEAD, after=[queued])
    clock.passes(HALTED + 1)
    run.look()
    assert any(need["id"] == job and "deadlock" in need["why"] for need in run.news["for_people"])


@rule("jobs 3", "jobs 7")
def test_a_claim_reaches_nobody_until_it_has_landed_and_then_brings_its_facts(mail, run, clock):
    _, part = split(mail, run, API)
    follower = assign(mail, DB, "follower", LEAD, after=[part])
    with run.turn(API):
        receipt = mail.report(API, part, state="done", body="Green", cc=["web:qa"])
        assert (receipt["state"], codes(receipt), run.look(), run.news["claims"]) == (
            "checking",
            ["end_turn"],
            [API],
            {},
        )
    clock.passes(HOUR - 60)
    assert run.look() == [] and items(mail, "web:qa") == [] and "trouble" not in row(mail, part)
    with refused(mail, "not_allowed", "being checked"):
        mail.resolve(LEAD, part)
    run.judge(API, result=LANDED, patch="+a")
    (report,) = run.items(LEAD)
    assert (report["body"], report["state"], row(mail, follower)["state"]) == ("Green", "done", "working")
    stored = read(mail, ME, thread=part)[-1]
    shown = [report, row(mail, part), run.items(DB)[-1], *items(mail, "web:qa"), stored]
    assert column(shown, "result") == [LANDED] * 5
    results = {"tasks": mail.tasks(), "log": mail.log(), "receive": {"mail": [report], "remaining": 0}}
    for form, result in [*results.items(), ("log", mail.log(digest=True))]:
        said = text.result(Sheet(200, colour=False), form, result, clock.now)
        assert "1 file, +3 -1; check passed; ccccccc on job" in said, form
    assert patch(mail.link.db, stored["id"]) == ("+a", False)


@rule("jobs 3")
def test_without_a_run_that_checks_done_is_done(mail):
    Run(mail, API)
    for agent in (API, DB):
        task = assign(mail, agent, "job", ME)
        assert mail.report(agent, task, state="done")["state"] == "done"
        assert not {"job", "result", "refusals"} & row(mail, task).keys()


@rule("jobs 6")
def test_a_refusal_goes_to_the_author_alone_and_the_third_blocks(mail, run):
    _, part = split(mail, run, API)
    assign(mail, API, "queued", ME)
    for counts in (True, False, True):
        claim(mail, run, API, part)
        run.judge(API, why="It is red.", counts=counts)
        (again,) = run.items(API)
        assert (again["task"], "when_done" in again, again["via"], run.look()) == (part[:8], True, API, [API])
    claim(mail, run, API, part)
    run.judge(API, why="It is still red.", counts=True)
    (report,) = run.items(LEAD)
    assert report["state"] == "blocked" and "still red" in report["body"] and column(run.items(API)) == ["queued"]
    mail.assign(sender=LEAD, reopen=part)
    assert "refusals" not in row(mail, part)


@rule("jobs 3")
def test_a_claim_climbs_when_its_run_has_gone(mail, run, clock):
    _, part = split(mail, run, API)
    claim(mail, run, API, part)
    run.end()
    clock.passes(HOUR + 1)
    needs = mail.log(digest=True)["digest"]["needs_you"]
    assert any(need["id"] == part and "no `run` is there" in need["why"] for need in needs)


@rule("remote 5")
def test_another_key_can_neither_judge_a_claim_nor_read_a_job(mail, run):
    job, part, own = split(mail, run, API, "web:guest")
    run.call(jobs.run_branch, agent=LEAD, job_id=job, name="job", failure="secret")
    claim_id = claim(mail, run, API, part)["id"]
    guest = Run(mail, "web:guest", allowed=["web:guest"], checks="tasks", repository="shop")
    guest.terms["id"], own_id = run.terms["id"], guest.terms["id"]
    guest.call(jobs.run_verdict, claim_id=claim_id, verdict={"result": LANDED})
    assert row(mail, part)["state"] == "checking" and not guest.call(jobs.run_confirm, claim_id=claim_id)
    assert guest.call(jobs.run_leftovers)["unwanted"] == [] != run.call(jobs.run_leftovers)["unwanted"]
    guest.terms["id"] = own_id
    guest.look()
    assert [guest.open["web:guest"]["job"][key] for key in ("title", "failure")] == ["job", ""]
    guest.finish("web:guest")
    mail.report("web:guest", own, state="done")
    guest.judge("web:guest", result=LANDED)
    assert "may not be on the job's branch" in row(mail, own)["result"]["note"]


@rule("dashboards 15")
def test_the_terminal_view_shows_a_jobs_result_and_does_not_sign_a_refusal_as_the_person(mail, run):
    job = assign(mail, LEAD, "job", ME)
    claim(mail, run, LEAD, job)
    run.judge(LEAD, why="It is red.", counts=True)
    land(mail, run, LEAD, job)
    sheet = Sheet(120, colour=False)
    Frame(mail, ME, None).draw(sheet, 40)
    assert "job (1 file, +3 -1; check passed; ccccccc on job" in sheet.text()
    assert f"{LEAD} as {ME}" in sheet.text()


def on_page(mail, message):
    return mail.call(thread, agent=ME, id=message)


@rule("dashboards 14")
def test_the_page_merges_the_checked_commit_until_it_is_merged_and_only_a_part_cannot_be_cancelled(mail, run):
    job, part = split(mail, run, API)
    land(mail, run, API, part), land(mail, run, LEAD, job)
    assert [on_page(mail, each)["task"]["has_landed"] for each in (job, part)] == [False, True]
    assert on_page(mail, job)["task"]["merge"] == "git merge cccccccccccc"
    mail.assign(sender=ME, reopen=job), claim(mail, run, LEAD, job)
    run.judge(LEAD, result={**LANDED, "merged": "main"}, patch="+a")
    assert on_page(mail, job)["task"]["result"]["merged"] == "main"
    assert on_page(mail, job)["task"]["merge"] is None


@rule("dashboards 14")
def test_the_page_says_what_a_job_is_queued_behind_and_in_which_job_a_question_was_asked(mail, run):
    job, queued = assign(mail, LEAD, "job", ME), assign(mail, LEAD, "queued", ME)
    with run.turn(LEAD):
        question = ask(mail, LEAD, API)
    shown = on_page(mail, queued)["task"]
    assert (shown["label"], column(shown["behind"], "id")) == ("queued", [job])
    assert column(on_page(mail, question)["question"]["whole"], "id") == [job]


@rule("dashboards 6")
def test_a_declined_task_that_is_closed_is_not_shown_as_accepted(mail, clock):
    task = assign(mail, API, "job", ME)
    follower = assign(mail, DB, "follower", ME, after=[task])
    mail.report(API, task, state="declined"), mail.resolve(ME, task)
    assert column(on_page(mail, follower)["task"]["needs"], "label") == ["declined, closed"]
    assert on_page(mail, task)["task"]["label"] == "declined, closed"
    assert "declined, closed" in text.result(Sheet(120, colour=False), "tasks", mail.tasks(all=True), clock.now)


@rule("dashboards 12")
def test_the_timeline_names_a_turns_task_and_shows_stopped_turns_and_pauses(mail, run, clock):
    job = assign(mail, LEAD, "job", ME)
    run.look(), clock.passes(60), run.finish(LEAD, "stopped")
    mail.pause(), clock.passes(60), mail.pause(off=True)
    found = mail.call(timeline, agent=LEAD)
    turn, pause = found["periods"]
    assert (turn["kind"], turn["id"], pause["kind"], pause["agent"]) == ("stopped", job, "paused", "*")
    assert round((pause["end"] - pause["start"]) / 1e6) == 60 and found["start"] == turn["start"]


@rule("jobs 3")
@pytest.mark.parametrize("state", ["done", "blocked"])
def test_a_claim_from_a_turn_that_was_not_for_the_task_comes_back_in_one_that_is(mail, run, state):
    job, part = split(mail, run, API)
    run.call(jobs.run_branch, agent=LEAD, job_id=job, name="job")
    if state == "done":
        land(mail, run, API, part)
        mail.reply(LEAD, part, body="Rename it too")
    else:
        with run.turn(API):
            mail.report(API, part, state="blocked")
        other = assign(mail, API, "other", ME)
    with run.turn(API):
        assert run.open[API]["task"] != part
        mail.report(API, part, state="done", body="Renamed")
        if state == "blocked":
            mail.report(API, other, state="declined")
    assert "not in it" in run.items(API)[-1]["body"] and run.open[API]["task"] == part
    assert not run.news["claims"] and "refusals" not in row(mail, part)


@rule("jobs 9")
def test_a_finished_job_comes_with_its_merge_command_and_accepting_it_says_that_nothing_was_merged(mail, run):
    job, part = split(mail, run, API)
    land(mail, run, API, part)
    land(mail, run, LEAD, job)
    run.look()
    assert column(run.news["for_people"], "merge") == [f"git merge {'c' * 12}"]
    assert mail.resolve(ME, job)["notices"][0]["message"].endswith(f"git merge {'c' * 12}")
    merged = assign(mail, LEAD, "merged", ME)
    claim(mail, run, LEAD, merged)
    run.judge(LEAD, result={**LANDED, "merged": "main"})
    assert "notices" not in mail.resolve(ME, merged)


@rule("jobs 9")
def test_a_commit_that_is_none_stays_text_in_the_merge_command(mail, run):
    job = assign(mail, LEAD, "job", ME)
    claim(mail, run, LEAD, job)
    run.judge(LEAD, result={**LANDED, "commit": "a; reboot"})
    assert mail.resolve(ME, job)["notices"][0]["message"].endswith("git merge 'a; reboot'")
