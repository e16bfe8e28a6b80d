"""The page of `view --web` in Chromium, with real agents on the other side. The main path runs in Firefox too."""

import json
import os
import re
import signal
import subprocess
import webbrowser
from urllib.parse import urlsplit

import pytest
from browser import (
    HOUR,
    ME,
    Firefox,
    assign,
    heard,
    hold,
    hook,
    pass_time,
    post,
    report,
    says,
    serve,
    subjects,
    waiting,
    write,
)
from servers import free_port, listens
from support import column, kill, linux_only, local_only, posix_only, result_of, rule, slow, still_blocked, until

from agent_mail.person.page import address

HOSTILE = '<img src=x onerror="document.title=1"><script>alert(1)</script>\u202e'
pytestmark = local_only  # The main path has a test of its own on a remote mailbox.


@rule("person 1", "dashboards 3", "dashboards 5")
def test_needs_you_holds_every_kind_worst_first_and_nothing_that_is_anothers(box, page):
    page.sees("agent-mail setup")
    says(page, "All clear")
    box.ask("a:qa", "a:lead", subject="For the lead")
    box.ask("a:qa", "human:other", subject="For another person")
    report(box, assign(box, "In hand"), "working")
    says(page, "All clear")
    box.send("a:lead", "human:operator", "Prod is down")
    report(box, assign(box, "Review me"), "done")
    own = box.ask(ME, "a:lead", subject="How far are we?", blocks="none")["id"]
    box.ok("reply", "a:lead", own, "--body", "Half way")
    box.ask("a:ui", ME, subject="Which font?", blocks="degraded")
    box.ask("a:db", "human:operator", subject="Drop it?")
    report(box, assign(box, "Rescue me", to="a:ops"), "declined", agent="a:ops")
    hook(box, "SessionStart", "a:cli"), hook(box, "PermissionRequest", "a:cli", tool_name="Bash")
    says(page, "7 for you")
    labels = page.rows.locator(".tag").all_inner_texts()
    assert labels == ["halted", "declined", "at a prompt", "degraded", "to review", "answered you", "mail"]
    assert (page.title(), subjects(page)[-1]) == ("(7) agent-mail", "Prod is down")
    page.rows.filter(has_text="at a prompt").click()
    page.sees("Only an answer there lets it go on")


@rule("person 1")
def test_an_agent_at_a_usage_limit_needs_the_person_until_it_goes_on(box, page):
    report(box, assign(box, "Add paging", sender="a:lead"), "working")
    hook(box, "SessionStart"), hook(box, "UserPromptSubmit"), hook(box, "StopFailure", error="rate_limit")
    page.rows.filter(has_text="at a limit").wait_for()
    hook(box, "UserPromptSubmit"), hook(box, "PostToolUse")
    says(page, "All clear")


@rule("dashboards 3")
@posix_only
@pytest.mark.parametrize("trouble", ["overdue", "deadlock", "deaf", "stalled"])
def test_it_is_not_all_clear_while_something_is_in_trouble(box, page, trouble):
    says(page, "All clear")
    box.join("a:lead", "a:boss")
    if trouble == "deadlock":
        box.ask("a:dev", "a:lead"), box.ask("a:lead", "a:dev")
    elif trouble == "deaf":
        kill(box.watch("a:dev"))
    elif trouble == "overdue":
        report(box, assign(box, "Add paging", "--due", "1s", sender="a:lead"), "working")
    else:
        report(box, assign(box, "Add paging", sender="a:lead"), "working")
        pass_time(box, 1.1 * HOUR)
    page.verdict.get_by_text("in trouble").wait_for()
    page.sees("Nothing needs you.")
    assert (page.rows.count() > 0, page.title()) == (True, "agent-mail")


@rule("dashboards 4")
def test_only_opening_the_persons_own_mail_marks_it_read(box, page):
    first = box.send("a:lead", ME, "Prod is down")["id"]
    box.send("a:lead", "a:dev", "Not yours")
    says(page, "1 for you")
    page.visit("mail")
    page.open("Not yours")
    page.visit("inbox")
    assert (box.status(ME)["unread"], box.status()["unread"]) == (1, 1)
    page.open("Prod is down")
    says(page, "All clear")
    # The person may have walked away from the open thread.
    box.send("a:lead", ME, "Still down", "--reply-to", first)
    page.sees("Still down", ".thread")
    says(page, "1 for you")
    assert box.status(ME)["unread"] == 1
    page.look_away()
    page.open("Still down")
    says(page, "All clear")
    assert (box.status(ME)["unread"], box.status()["unread"]) == (0, 1)


@rule("dashboards 5")
def test_a_desktop_notification_comes_for_news_once_it_is_turned_on(box, page):
    page.context.grant_permissions(["notifications"])
    page.add_init_script("""window.shown = [];
        window.Notification = class extends Notification {
            constructor(title, options) { super(title, options); shown.push([title, options.body]); } };""")
    page.reload()
    says(page, "All clear")
    box.send("a:lead", ME, "Before")
    says(page, "1 for you")
    page.get_by_label("Desktop notifications").click()
    page.locator("footer input:checked").wait_for()
    box.ask("a:dev", ME, subject="Ship it?")
    says(page, "2 for you")
    page.open("Ship it?")
    page.locator(".row:not(.unread)").wait_for()
    assert page.evaluate("shown") == [["a:dev: halted", "Ship it?"]]


@rule("dashboards 5")
def test_a_click_meant_for_one_question_never_answers_another(box, page):
    yes_no = ("--choice", "Yes", "--choice", "No")
    harmless = box.ask("a:dev", ME, *yes_no, subject="Add a log line?")["id"]
    box.ask("a:db", ME, *yes_no, subject="Drop the production table?", blocks="degraded")
    yes, rows = page.get_by_role("button", name="Yes"), page.rows
    # Before the click, since a list takes no new row while the pointer is in it.
    until(lambda: rows.count() == 2)
    page.open("Add a log line?")
    places = [each.bounding_box() for each in (yes, rows.first, rows.last)]
    box.ok("resolve", "a:dev", harmless)
    box.ask("a:qa", ME, subject="Worse")
    page.sees("Closed by"), page.sees("Show 1 new"), page.sees("dealt with")
    assert [each.bounding_box() for each in (yes, rows.first, rows.last)] == places
    page.mouse.click(places[0]["x"] + 5, places[0]["y"] + 5)
    until(lambda: subjects(page) == ["Worse", "Drop the production table?"])
    assert (yes.is_disabled(), box.status("a:db")["unread"]) == (True, 0)


@rule("dashboards 5")
def test_answered_questions_step_aside_for_a_new_one(box, page):
    for number in range(21):
        box.ok("reply", ME, box.ask(f"a:w{number}", ME, subject="Old")["id"], "--body", "Yes")
    box.ask("a:dev", ME, subject="New", blocks="none")
    page.sees("New")
    assert (subjects(page), page.title()) == (["New", *["Old"] * 21], "(1) agent-mail")


@rule("dashboards 6")
def test_the_person_picks_a_choice_answers_by_keyboard_and_closes(box, page):
    asks = ("--subject", "Drop v1?", "--body", "It breaks two clients.", "--choice", "Drop it", "--choice", "Keep it")
    agent = box.armed("a:dev", "send", "--from", "a:dev", "--to", ME, "--blocks", "halted", "--wait", *asks)
    page.open("Drop v1?")
    page.sees("It breaks two clients."), page.sees("To a:dev.")
    page.press("Keep it")
    assert [(item["body"], item["choice"]) for item in result_of(agent)["mail"]] == [("Keep it", 2)]
    page.sees("Sent to a:dev.")
    agent = waiting(box)
    page.text.fill("until March")
    page.keyboard.press("Control+Enter")
    assert "until March" in heard(agent)
    agent = waiting(box)
    page.act("Close", "Close the question", "Ask legal next time")
    assert "Ask legal next time" in heard(agent)
    page.sees("Closed by human:me", ".facts"), page.sees("Ask legal next time", ".facts")
    assert box.ok("open")["total"] == 0


@rule("dashboards 6")
def test_the_person_asks_a_question_and_closes_it_once_it_is_answered(box, page):
    agent = waiting(box)
    write(page, "question", To="a:dev", Subject="Which region?", Choices="East\n\n West ")
    page.press("Ask")
    (asked,) = result_of(agent)["mail"]
    assert (asked["choices"], asked["blocks"]) == (["East", "West"], "none")
    box.ok("reply", "a:dev", asked["id"], "--choice", 2)
    page.verdict.click()
    page.open("Which region?")
    page.sees("West", ".thread")
    page.press("Close the question")
    says(page, "All clear")


@rule("dashboards 6", "dashboards 7")
def test_the_person_writes_to_a_team_is_warned_of_a_slip_and_takes_mail_back(box, page):
    box.join("web:api"), box.join("web:db"), box.join("ops:cron")
    write(page, "message", To="web:apu", Subject="Freeze")
    page.sees("Did you mean web:api?"), page.sees("Send anyway")
    page.get_by_label("To", exact=True).fill("shop:stranger")
    page.sees("Never seen in this mailbox: shop:stranger")
    page.get_by_label("To", exact=True).fill("web:*, ")
    page.sees("To web:api, web:db.")
    page.press("Send")
    page.sees("Sent to web:api, web:db.")
    assert (column(box.receive("web:api")["mail"]), box.status("ops:cron")["unread"]) == (["Freeze"], 0)
    page.get_by_role("link", name="Open it").click()
    page.act("Take back", "Take it back", "Wrong day")
    page.sees("Told: web:api. Never shown to: web:db.")
    assert (column(box.receive("web:api")["mail"], "body"), box.receive("web:db")["mail"]) == (["Wrong day"], [])


@rule("dashboards 6")
def test_the_person_pauses_and_resumes(box, page):
    def paused():
        return [row["agent"] for row in box.ok("status") if row.get("paused") and row["agent"].startswith("a:")]

    box.join("a:dev"), box.join("a:qa")
    page.visit("agent/a:dev")
    page.press("Pause a:dev")
    says(page, "1 paused")
    assert paused() == ["a:dev"]
    page.visit("team")
    page.press("Pause all")
    says(page, "2 paused")
    page.press("Resume")
    says(page, "All clear")
    assert paused() == []


@rule("dashboards 6", "dashboards 7")
def test_the_person_makes_a_task_with_its_order_and_enter_in_due_sends_nothing(box, page):
    first = assign(box, "Back up", to="a:db")
    write(page, "task", To="Bad Name", Subject="Drop table", Due_in="45m")
    page.keyboard.press("Enter")
    page.sees("Invalid agent identity")
    box.join("a:dev")
    page.get_by_label("To", exact=True).fill("a:dev")
    page.get_by_label("Due in").press("Enter")
    page.get_by_label("Back up").check()
    page.get_by_label("Wait until these are accepted").check()
    assert column(box.ok("search")) == ["Back up"]
    page.press("Assign")
    page.sees("Assigned to a:dev. It waits")
    (task,) = box.ok("tasks", "--state", "waiting")["tasks"]
    assert (task["assigner"], "due" in task) == (ME, True)
    agent = waiting(box)
    report(box, first, "done", agent="a:db")
    assert still_blocked(agent)
    page.verdict.click()
    page.open("Back up")
    page.press("Accept the work")
    assert "Drop table" in heard(agent)


@rule("dashboards 6")
def test_the_person_sends_back_gives_away_and_cancels_a_task_that_has_climbed_to_them(box, page):
    box.join("a:lead", ME), box.join("a:qa")
    task = assign(box, "Back up", sender="a:lead")
    assign(box, "Drop table", "--after", task, sender="a:lead", to="a:db")
    report(box, task, "blocked", "The disk is full")
    box.ok("escalate", "a:lead", task)
    page.open("Back up")
    page.get_by_role("tab", name="Accept").click()
    page.sees("Nobody has reported it done")
    assert page.get_by_role("button", name="Accept the work").is_disabled()
    agent = waiting(box)
    page.act("Send back", "Send it back", "Use the other disk")
    assert "Use the other disk" in heard(agent)
    old, new = waiting(box), waiting(box, "a:qa")
    page.get_by_role("tab", name="Give to another").click()
    page.get_by_label("New assignee").fill("a:qa")
    page.sees("To a:qa.")
    page.press("Give it")
    assert ("Stop work" in heard(old), "Back up" in heard(new)) == (True, True)
    agent = waiting(box, "a:qa")
    page.get_by_role("tab", name="Cancel").click()
    page.sees("1 task after it will not start")
    page.act("Cancel", "Cancel the task", "Not this week")
    assert "Not this week" in heard(agent)
    page.sees("Cancelled by human:me")
    assert (box.receive("a:db")["mail"], column(box.ok("tasks")["tasks"], "state")) == ([], ["waiting"])


@rule("dashboards 6")
def test_the_person_reports_on_a_task_that_was_given_to_them(box, page):
    assign(box, "Renew the certificate", sender="a:lead", to=ME)
    agent = waiting(box, "a:lead")
    page.open("Renew the certificate")
    page.act("Report done", "Report done", "Valid for a year")
    assert "Valid for a year" in heard(agent)
    says(page, "All clear")


@rule("dashboards 8")
def test_a_slow_server_loses_no_answer_or_draft_and_a_double_press_sends_once(box, page):
    box.ask("a:dev", ME, "--choice", "Drop it", "--choice", "Keep it")
    page.open("gate?")
    page.get_by_role("button", name="Keep it").dblclick(delay=200)
    page.sees("Keep it", ".message")
    replies = hold(page, "answer")

    def let_through(count):
        until(lambda: page.evaluate("true") and len(replies) == count)
        replies[-1].continue_()
        page.sees("Sent to a:dev")

    page.text.fill("first")
    page.text.press("Control+Enter"), page.text.press("Control+Enter")
    page.text.fill("second")
    let_through(1)
    assert page.text.input_value() == "second"
    page.text.press("Control+Enter")
    let_through(2)
    assert (page.text.input_value(), column(box.receive()["mail"], "body")) == ("", ["Keep it", "first", "second"])


@rule("dashboards 8")
def test_pressing_again_after_a_lost_answer_and_a_reload_sends_once(box, page):
    box.ask("a:dev", ME)
    page.open("gate?")
    page.route("**/answer", lambda call: (call.fetch(), call.abort()), times=1)
    page.act("Answer", "Send", "Yes")
    page.sees("It is safe to press again.")
    page.reload()
    page.press("Send")
    page.sees("Sent to a:dev.")
    assert column(box.receive()["mail"], "body") == ["Yes"]


@rule("dashboards 8", "dashboards 3")
def test_a_draft_outlasts_updates_another_thread_a_reload_and_a_restart(box, page, server):
    question = box.ask("a:dev", ME, "--body", "line\n\n" * 60, blocks="none")["id"]
    page.open("gate?")
    page.text.click()
    page.keyboard.type("half an ")
    scroller = page.locator(".thread .scroll")
    scroller.evaluate("pane => pane.scrollTop = 60")
    place = page.text.bounding_box()
    other = box.ask("a:qa", ME, subject="worse")["id"]
    box.ok("resolve", "a:dev", question)
    page.sees("worse"), page.sees("The question is closed.")
    assert (page.text.bounding_box(), scroller.evaluate("pane => pane.scrollTop > 0")) == (place, True)
    page.keyboard.type("answer")
    page.open("worse")
    assert page.text.input_value() == ""
    page.go_back(), page.reload()
    assert page.text.input_value() == "half an answer"
    box.ok("resolve", "a:qa", other)
    says(page, "All clear")
    assert not page.get_by_role("alert").is_visible()
    kill(server)
    page.get_by_role("alert").wait_for()
    assert page.verdict.inner_text() == "Out of date"
    box.send("a:lead", ME, "While it was down")
    page.url = serve(box).url
    page.get_by_role("alert").get_by_text("has a new address").wait_for()
    assert page.get_by_text("While it was down").count() == 0
    page.visit(f"thread/{question}")
    says(page, "1 for you")
    assert (page.get_by_role("alert").count(), page.text.input_value()) == (0, "half an answer")


@rule("dashboards 2")
def test_an_old_tab_sends_no_draft_to_a_program_that_passes_for_its_server(box, page, server):
    write(page, "message", To="a:dev", Subject="The password")
    pulse, asked = post(server.url, "pulse")["result"], []
    kill(server)
    page.get_by_role("alert").wait_for()

    def pretend(call):
        asked.append(call.request.url.removeprefix(server.url))
        call.fulfill(json={"result": {**pulse, "start": ""}})

    page.route("**/*", pretend)
    page.get_by_role("alert").get_by_text("another program has its port").wait_for()
    page.get_by_label("Subject", exact=True).press("Control+Enter")
    page.sees("That did not go through")
    assert set(asked) == {"pulse"}


@rule("dashboards 2")
def test_the_file_that_the_browser_is_given_leads_to_the_page(browser, server, monkeypatch):
    given = []
    monkeypatch.setattr(webbrowser, "open", given.append)
    with address.opened(server.url), browser.new_page() as tab:
        tab.goto(until(lambda: given)[0], wait_until="commit")
        tab.get_by_text("All clear").wait_for()
        assert tab.url == server.url


@rule("dashboards 2", "dashboards 3")
def test_a_tab_reconnects_to_a_server_that_keeps_its_secret(box, page, server):
    kill(server)
    kept = serve(box, "--keep-secret")
    page.url = kept.url
    page.visit("inbox")
    says(page, "All clear")
    kill(kept)
    says(page, "Out of date")
    serve(box, "--keep-secret")
    says(page, "All clear")


@rule("dashboards 3")
@posix_only
def test_a_hung_server_shows_and_is_not_all_clear(page, server):
    says(page, "All clear")
    os.killpg(server.pid, signal.SIGSTOP)
    page.get_by_role("alert").wait_for()
    assert (page.verdict.inner_text(), page.title()) == ("Out of date", "(offline) agent-mail")
    os.killpg(server.pid, signal.SIGCONT)
    says(page, "All clear")


@rule("person 4")
def test_a_task_shows_its_latest_report_first_and_a_question_the_note_of_its_escalation(box, page):
    before = assign(box, "Add the table", to="a:db")
    report(box, before, "done", agent="a:db")
    task = assign(box, "Add paging", "--after", before, "--due", "2h", "--body", "By cursor")
    report(box, task, "blocked", "No fixture"), report(box, task, "done", "Merged as 4f2a")
    page.visit(f"task/{task}")
    page.sees("Merged as 4f2a")
    first = page.locator(".message").first
    assert (first.locator(".tag").first.inner_text(), first.locator(".prose").inner_text()) == (
        "done",
        "Merged as 4f2a",
    )
    facts = page.locator(".facts").inner_text()
    assert all(fact in facts for fact in ("a:dev", "(in 1h5", "Add the table"))
    page.sees("No fixture"), page.sees("By cursor")
    box.join("a:lead", ME)
    question = box.ask("a:db", "a:lead", subject="Drop it?")["id"]
    box.send("a:lead", "a:db", "Wait for finance", "--reply-to", question)
    box.ok("escalate", "a:lead", question, "--note", "finance still reads this table")
    page.visit(f"thread/{question}")
    page.sees("finance still reads this table", ".facts"), page.sees("Wait for finance")


@rule("dashboards 9")
def test_a_body_shows_its_code_lists_and_refs_and_times_have_their_date(box, page):
    body = "Run `make`:\r\n\r\n```sh\n- not a list\n\n  <b>x</b>\n```\n- one\n  more\n3. three\n\nLast\nline"
    sent = box.send("a:dev", ME, "Steps", "--body", body, "--refs", json.dumps(["a.py", "b, c.py"]))["id"]
    box.sql("UPDATE messages SET created = '2019-03-04T12:00:00+00:00'")
    page.visit(f"thread/{sent}")
    page.sees("2019", "time")
    blocks = page.locator(".prose > *").evaluate_all("all => all.map(each => [each.tagName, each.textContent])")
    assert blocks == [
        ["P", "Run make:"],
        ["PRE", "- not a list\n\n  <b>x</b>"],
        ["UL", "one\nmore"],
        ["OL", "three"],
        ["P", "Last\nline"],
    ]
    assert page.locator("ol li").get_attribute("value") == "3"
    assert page.locator(".refs li").all_inner_texts() == ["a.py", "b, c.py"]


@rule("dashboards 9")
def test_hostile_text_stays_text_and_every_view_fits_a_phone(box, page):
    page.set_viewport_size({"width": 360, "height": 700})
    long = "a:" + "long" * 45
    box.join(long)
    terms = ("--body", HOSTILE + "x" * 3000, "--choice", HOSTILE, "--choice", "b")
    question = box.ask(long, ME, *terms, subject=HOSTILE)["id"]
    task = assign(box, HOSTILE + "y" * 300, to=long)
    views = ["inbox", f"inbox/{question}", f"task/{task}", "tasks", "team", f"agent/{long}", "mail", "history"]
    for view in [*views, "timeline", "write?kind=task"]:
        page.visit(view)
        page.reload()
        page.get_by_text(HOSTILE.replace("\u202e", "\\u{202e}")).first.wait_for(state="attached")
        assert (page.locator("body img, body script").count(), page.title()) == (0, "(1) agent-mail")
        too_wide = "all => all.filter(each => each.scrollWidth > 360).map(each => each.className)"
        assert (view, page.locator("html, .scroll, .split, .dock, .bar").evaluate_all(too_wide)) == (view, [])


@rule("dashboards 5")
def test_the_page_opens_with_what_has_happened_since_the_person_last_looked(box, page):
    def finish(subject):
        task = assign(box, subject, sender="a:lead")
        report(box, task, "done")
        box.ok("resolve", "a:lead", task)

    finish("Yesterday's work")
    page.sees("Yesterday's work", "[aria-label=Finished]")
    page.verdict.click()
    pass_time(box, 9 * HOUR)
    page.evaluate(f"localStorage.setItem('{ME} seen', localStorage.getItem('{ME} seen') - {8 * HOUR}e6)")
    finish("The night's work")
    box.ok("reply", "a:lead", box.ask(subject="Which currency?")["id"], "--body", "Euro")
    turn = json.dumps({"seconds": 90, "outcome": "ok", "tokens": 1200, "cost": 0.25})
    box.sql("INSERT INTO events (at, kind, agent, details) SELECT max(at) + 1, 'turn', 'a:dev', ? FROM events", turn)
    page.verdict.click(), page.reload()
    page.sees("The night's work", "[aria-label=Finished]"), page.sees("Euro", "[aria-label=Decided]")
    page.sees("$0.25")
    assert page.get_by_text("Yesterday's work").count() == 0
    page.get_by_role("link", name="Every event").click()
    page.sees("Yesterday's work", "[aria-label='Every event']")
    page.visit("agent/a:dev"), page.sees("1m · ok · 1,200 tokens · $0.25")
    page.visit("timeline")
    page.locator("summary", has_text="a:dev").click()
    page.sees("turn", "details li")


@rule("dashboards 10")
def test_the_events_page_back_to_the_first(box, page):
    box.join("a:dev")
    for number in range(1, 70):
        box.sql(
            "INSERT INTO events (at, kind, agent, note) SELECT max(at) + 1, 'failed', 'a:dev', ? FROM events",
            str(number),
        )
    page.visit("agent/a:dev")
    page.sees("69", "q")
    notes = page.locator("q").all_inner_texts()
    page.get_by_role("link", name="Older").click()
    page.sees("This is the first event.")
    assert notes + page.locator("q").all_inner_texts() == [str(number) for number in range(69, 0, -1)]


@rule("dashboards 12")
def test_the_timeline_shows_a_stall_while_it_lasts_and_afterwards(box, page):
    task = assign(box, "Add paging", sender="a:lead")
    report(box, task, "working")
    pass_time(box, 3.01 * HOUR)
    page.visit("timeline")
    page.locator("summary", has_text="a:dev").click()
    page.sees(re.compile(r"2h0\dm so far"))
    box.ok("retract", "a:lead", task)
    page.sees("at most 2h0")


@rule("dashboards 10")
def test_mail_pages_back_to_the_first_message_and_is_filtered(box, page):
    box.send("ops:cron", "ops:lead", "The very first"), box.plant(120)
    page.visit("mail")
    seen = []
    for last in ("planted 70", "planted 20", "The very first"):
        if seen:
            page.get_by_role("link", name="Older").click()
        page.sees(last)
        seen += page.rows.locator("strong").all_inner_texts()
    page.sees("This is the first message.")
    assert seen == [*(f"planted {n}" for n in reversed(range(120))), "The very first"]
    page.get_by_label("Filter by project").select_option("ops")
    until(lambda: page.rows.count() == 1)
    page.visit("mail?agent=ops:lead"), page.reload()
    page.sees("The very first")
    assert (page.rows.count(), page.get_by_label("Filter by agent").input_value()) == (1, "ops:lead")


@rule("dashboards 10")
def test_a_long_thread_and_a_long_inbox_lead_to_their_rest_and_closed_tasks_are_listed(box, page):
    root = box.send(subject="Root")["id"]
    box.plant(210, reply_to=root, subject="reply {}")
    page.visit(f"thread/{root}")
    page.get_by_text("Show 160 earlier messages").click()
    page.get_by_text("Show 10 earlier messages").click()
    until(lambda: page.locator(".message").count() == 211)
    box.plant(130, to=ME)
    page.visit("inbox")
    page.get_by_text("Show more (30 left)").click()
    until(lambda: page.rows.count() == 130)
    box.ok("resolve", ME, assign(box, "Finished")), box.ok("retract", ME, assign(box, "Dropped")), assign(box, "Going")
    page.visit("tasks")
    for tab, subject in (("Open", "Going"), ("Accepted", "Finished"), ("Cancelled", "Dropped")):
        page.get_by_role("link", name=tab, exact=True).click()
        until(lambda subject=subject: subjects(page) == [subject])


@rule("dashboards 10", "dashboards 11")
def test_search_takes_a_phrase_finds_notes_counts_copies_once_and_has_an_address(box, page):
    def search(words):
        page.get_by_label("Search mail").fill(words)
        page.keyboard.press("Enter")

    def found(*wanted):
        until(lambda: page.rows.locator("strong").all_inner_texts() == list(wanted))

    box.send("a:lead", "a:dev,a:qa,a:ui", "To three", "--body", "The RED\nbutton", "--cc", "a:db")
    box.send(subject="Apart", to="a:qa"), box.send("a:lead", "a:qa", "Other", "--body", "A button, red")
    box.ok("resolve", "a:dev", box.ask(subject="Noted")["id"], "--note", "Finance agreed")
    box.plant(60, body="filler")
    page.visit("mail")
    search("red button"), found("Other", "To three")
    search("“red button”"), found("To three")
    page.open("To three")
    assert "a:dev, a:qa, a:ui, a:db" in page.locator(".from").inner_text()
    page.locator(".from").get_by_role("link", name="a:qa").click()
    page.reload()
    page.sees("3 unread")
    page.go_back(), page.go_back(), page.reload()
    found("To three")
    assert page.get_by_label("Search mail").input_value() == "“red button”"
    search("finance"), found("Noted"), page.sees("Note: Finance agreed")
    search("filler")
    page.get_by_role("link", name="Older").click()
    found(*(f"planted {n}" for n in reversed(range(10))))
    page.visit("thread/11111111"), page.sees("Message not found")
    page.visit("constructor"), page.sees("no such address")


@rule("dashboards 12")
def test_the_timeline_gives_long_waits_their_whole_length_and_opens_by_keyboard(box, page):
    first, second = (f"a-project-with-a-long-name:worker-{number}" for number in (1, 2))
    ended = box.ask(first, "a:lead", subject="Long ago")["id"]
    pass_time(box, 33 * HOUR)
    box.ask(second, "a:lead", subject="Still open")
    pass_time(box, 29 * HOUR)
    box.ok("resolve", first, ended)
    page.visit("timeline")
    page.sees(second, "summary")
    assert page.locator("summary").all_inner_texts() == [f"{first}\n2d14h", f"{second}\n1d5h"]
    assert page.locator(".name").evaluate_all("all => all.every(name => name.scrollWidth <= name.clientWidth)")
    page.locator("summary").last.focus()
    page.keyboard.press("Enter")
    page.sees("1d5h so far")
    page.get_by_role("link", name="Still open").click()
    page.sees("Still open", "h2")


@rule("dashboards 1")
def test_a_wrong_secret_shows_no_mail(browser, server):
    opened = browser.new_page()
    assert opened.goto(server.url[:-3] + "xx/").status == 403
    assert "agent-mail view --web" in opened.content()
    opened.close()


def answer_a_waiting_agent(box, page):
    agent = box.armed(
        "a:dev", *["send", "--from", "a:dev", "--subject", "Ship?", "--blocks", "halted", "--wait", "--to"], ME
    )
    page.open("Ship?")
    page.act("Answer", "Send", "Ship it")
    assert "Ship it" in heard(agent)


@rule("dashboards 1")
@linux_only
def test_the_page_works_through_a_port_that_ssh_forwards(box, page, server, sshd):
    port, own = free_port(), urlsplit(server.url)
    tunnel = ["ssh", "-F", sshd.config, "-N", "-L", f"127.0.0.1:{port}:{own.netloc}", "plain"]
    with subprocess.Popen(tunnel) as ssh:
        try:
            until(lambda: listens(port))
            page.url = f"http://localhost:{port}{own.path}"
            page.visit("inbox")
            answer_a_waiting_agent(box, page)
        finally:
            ssh.terminate()


@rule("dashboards 1")
def test_the_page_works_under_a_name_that_was_allowed(box, page):
    """Chromium takes every name under `localhost` for loopback."""
    page.url = serve(box, "--allow-host", "mail.localhost").url.replace("127.0.0.1", "mail.localhost")
    page.visit("inbox")
    answer_a_waiting_agent(box, page)


@rule("dashboards 6")
@linux_only
def test_the_main_path_on_a_remote_mailbox(box, page, sshd):
    page.url = serve(box.go_remote(sshd)).url
    page.visit("inbox")
    answer_a_waiting_agent(box, page)
    report(box, assign(box, "Add paging"), "done")
    page.look_away()
    page.open("Add paging")
    page.press("Accept the work")
    says(page, "All clear")
    page.visit("mail?q=ship")
    page.sees("Re: Ship?")


@rule("dashboards 6", "dashboards 8")
@linux_only
@slow
def test_the_main_path_in_firefox(box, server):
    report(box, assign(box, "Add paging"), "done")
    agent = box.armed(
        "a:qa", *["send", "--from", "a:qa", "--subject", "Ship?", "--blocks", "halted", "--wait", "--to"], ME
    )
    with Firefox(box.home) as firefox:
        firefox.command("/url", url=server.url)
        firefox.click("//a[contains(@class, 'row')][contains(., 'Ship?')]")
        firefox.type("//textarea", "Ship it")
        firefox.command("/refresh")
        firefox.click("//button[. = 'Send']")
        assert "Ship it" in heard(agent)
        firefox.click("//a[contains(@class, 'row')][contains(., 'Add paging')]")
        firefox.click("//button[. = 'Accept the work']")
        firefox.find("//a[. = 'All clear']")
        firefox.click("//nav/a[. = 'Timeline']")
        firefox.find("//summary[contains(., 'a:qa')]")
    assert box.ok("tasks")["total"] == 0
