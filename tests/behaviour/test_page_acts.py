"""On the page, an act goes to what the person is looking at, and destroys nothing by surprise."""

import pytest
from browser import ME, assign, report, says, write
from support import column, local_only, rule, until

pytestmark = local_only
TEAM = ("web:api", "web:db", "web:ui")


def bodies(box, agent):
    return column(box.receive(agent)["mail"], "body")


def who_got(box, body):
    return sorted(name for (name,) in box.sql("SELECT recipient FROM messages WHERE body = ?", body))


def write_to_team(box):
    for name in TEAM:
        box.join(name)
    return {copy["recipient"]: copy["id"] for copy in box.send(ME, "web:*", "Freeze")["copies"]}


@rule("dashboards 7")
def test_a_reply_goes_to_the_one_whom_the_row_names_or_to_any_other_that_is_picked(box, page):
    copies = write_to_team(box)
    box.ok("reply", "web:db", copies["web:db"], "--body", "OK")
    box.ok("reply", "web:ui", copies["web:ui"], "--body", "May I merge?")
    page.rows.filter(has_text="2 messages").filter(has_text="web:ui").click()
    page.sees("web:ui", ".dock .to")
    page.act("Reply", "Send", "Yes, merge")
    page.sees("Sent to web:ui.")
    page.text.fill("Half a thought")
    page.card("OK").get_by_role("link", name="Reply").click()
    page.sees("web:db", ".dock .to")
    assert page.text.input_value() == ""
    page.act("Reply", "Send", "Thanks")
    page.sees("Sent to web:db.")
    page.press("Change")
    page.get_by_label("To", exact=True).fill("web:api")
    page.sees("web:api", ".dock .to")
    page.act("Reply", "Send", "Take over")
    page.sees("Sent to web:api.")
    assert [who_got(box, body) for body in ("Yes, merge", "Thanks", "Take over")] == [
        ["web:ui"],
        ["web:db"],
        ["web:api"],
    ]


@rule("dashboards 7")
def test_a_reply_to_a_letter_in_a_tasks_thread_goes_to_its_writer(box, page):
    task = assign(box, "Add the table", to="web:db")
    box.send("web:lead", ME, "Is this urgent?", "--reply-to", task)
    page.open("Is this urgent?")
    page.text.fill("Very")
    page.press("Send")
    page.sees("Sent to web:lead.")
    assert who_got(box, "Very") == ["web:lead"]


@rule("dashboards 7")
def test_a_correction_reaches_the_whole_team_and_so_can_a_reply(box, page):
    page.visit(f"thread/{write_to_team(box)['web:api']}")
    page.act("Reply", "Send", "I meant Friday")
    page.sees("Sent to web:api, web:db, web:ui.")
    page.visit(f"thread/{box.send('web:api', f'web:db,{ME}', 'Plan')['id']}")
    page.press("Reply to all")
    page.sees("web:api, web:db", ".dock .to")
    page.act("Reply", "Send", "Agreed")
    page.sees("Sent to web:api, web:db.")
    assert (who_got(box, "I meant Friday"), who_got(box, "Agreed")) == (list(TEAM), ["web:api", "web:db"])


@rule("dashboards 7")
def test_a_question_in_a_tasks_thread_is_answered_as_one_and_a_choice_is_sent_once(box, page):
    task = assign(box, "Add paging")
    box.receive()
    box.ok("reply", "a:dev", task, "--body", "Drop v1?", "--blocks", "halted", "--choice", "No", "--choice", "Yes")
    page.visit(f"task/{task}")
    page.sees("a:dev is halted", ".message")
    page.press("No")
    page.locator("[aria-pressed=true]", has_text="No").wait_for()
    page.press("No")
    page.sees("That is your answer already.")
    page.press("Yes")
    page.locator("[aria-pressed=true]", has_text="Yes").wait_for()
    assert page.locator("[aria-pressed=true]").count() == 1
    assert bodies(box, "a:dev") == ["No", "Yes\n\nThis corrects my earlier answer."]


@rule("dashboards 7")
def test_no_tab_or_draft_carries_over_to_another_state(box, page):
    task = assign(box, "Add paging")
    report(box, task, "working")
    page.visit(f"task/{task}")
    page.get_by_role("tab", name="Cancel").click()
    page.text.fill("Not needed")
    page.visit("inbox")
    report(box, task, "done")
    page.open("Add paging")
    assert (page.tab(), page.text.input_value()) == ("Accept", "")
    box.ok("assign", "--from", ME, "--reopen", task)
    page.sees("offered", ".tags")
    assert page.tab() == "Write"


@rule("dashboards 7")
def test_writing_to_an_agent_leaves_another_draft_as_it_was(box, page):
    box.join("web:db")
    write(page, "message", To="web:lead", Subject="For the lead")
    page.visit("agent/web:db")
    page.get_by_role("link", name="Write to it").click()
    page.sees("To web:db.")
    fields = [page.get_by_label(label, exact=True) for label in ("To", "Subject")]
    assert [each.input_value() for each in fields] == ["web:db", ""]
    page.get_by_role("link", name="Write", exact=True).click()
    page.sees("To web:lead.")
    assert [each.input_value() for each in fields] == ["web:lead", "For the lead"]


@rule("dashboards 6")
@pytest.mark.parametrize("how", [("--reopen",), ("--to", "a:qa", "--move")])
def test_taking_back_a_remark_leaves_its_task_open(box, page, how):
    task = assign(box, "Add paging", "--body", "By cursor")
    report(box, task, "done")
    box.ok("assign", "--from", ME, *how, task, "--body", "Use offsets")
    page.visit(f"task/{task}")
    page.card("Use offsets").get_by_role("link", name="Take back").click()
    page.press("Take it back")
    page.sees("Taken back.")
    (row,) = box.ok("tasks")["tasks"]
    last = bodies(box, row["assignee"])[-1]
    assert (row["state"], "By cursor" in last, "Use offsets" in last) == ("offered", True, False)


@rule("dashboards 6", "dashboards 10")
def test_cancelling_says_what_goes_with_it_its_notice_stays_and_the_next_task_can_start_anyway(box, page):
    first = assign(box, "Back up")
    assign(box, "Drop table", "--after", first, to="a:db")
    report(box, first, "working")
    page.visit(f"task/{first}")
    page.get_by_role("tab", name="Cancel").click()
    page.sees("Cancel it for good?"), page.sees("will not start: “Drop table”")
    page.press("Cancel the task")
    page.card("Retracted: Back up").wait_for()
    assert page.get_by_role("link", name="Take back").count() == 0
    page.visit("inbox")
    page.open("Drop table")
    page.sees("cannot start: 'Back up'", ".tags")
    page.press("Start anyway")
    page.sees("It is with a:db.")
    assert "Drop table" in column(box.receive("a:db")["mail"])


@rule("dashboards 10")
def test_a_form_offers_nothing_that_would_be_refused_and_names_no_flag(box, page):
    def refuses(button, words):
        page.sees(words)
        assert page.get_by_role("button", name=button).is_disabled()

    box.join("web:api"), box.join("web:db")
    task = assign(box, "Add paging", to="web:api")
    write(page, "question", To="web:*", Subject="Why?")
    refuses("Ask", "A question goes to one agent")
    assert page.locator("datalist option").all_text_contents() == ["web:api", "web:db"]
    write(page, "question", To="web:db", Choices="Only this")
    refuses("Ask", "two to six choices")
    write(page, "task", To="web:api, web:db")
    refuses("Assign", "A task goes to one agent")
    write(page, "task", To="web:db", Due_in="soon")
    page.press("Assign")
    page.sees("“Due in” takes a duration")
    assert "--" not in page.locator("main").inner_text()
    page.visit(f"task/{task}")
    page.get_by_role("tab", name="Give to another").click()
    page.get_by_label("New assignee").fill("web:api")
    refuses("Give it", "web:api has it")


@rule("dashboards 8")
def test_an_accept_whose_answer_is_lost_shows_as_accepted(box, page):
    report(box, assign(box, "Add paging"), "done")
    page.route("**/resolve", lambda call: (call.fetch(), call.abort()))
    page.open("Add paging")
    page.press("Accept the work")
    page.sees("Accepted.", "output")
    says(page, "All clear")


@rule("dashboards 5")
def test_an_answered_blocked_task_says_so_and_moves_down(box, page):
    report(box, assign(box, "Rescue me"), "blocked", "Which key?")
    box.send("a:lead", ME, "For the record")
    until(lambda: page.rows.count() == 2)
    page.open("Rescue me")
    page.act("Write", "Send", "The blue one")
    until(lambda: page.rows.locator(".tag").all_inner_texts() == ["mail", "answered"])
