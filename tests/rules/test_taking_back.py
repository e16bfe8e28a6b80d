"""Taking back a message takes back only that message."""

import pytest
from library import assign, items, refused, sql, task_row
from support import column, rule


def letter_with(mail, words):
    return sql(mail, "SELECT id FROM messages WHERE subject || body LIKE ? ORDER BY rowid", f"%{words}%")[0][0]


@rule("mail 9", "dashboards 6")
@pytest.mark.parametrize("was_read", [False, True])
def test_a_remark_goes_and_its_task_stays_and_can_still_be_cancelled(mail, was_read):
    task = assign(mail, body="By cursor")
    mail.assign(sender="a:lead", move=task, to="a:qa", body="Use offsets")
    if was_read:
        items(mail, "a:qa")
    for _ in range(2):
        result = mail.retract("a:lead", letter_with(mail, "Use offsets"))
    (heard,) = items(mail, "a:qa")
    assert (task_row(mail, task)["state"], result["told"]) == ("offered", ["a:qa"] if was_read else [])
    assert heard["body"] == ("The task itself stands." if was_read else "It is yours to do.\n\nBy cursor")
    mail.retract("a:lead", task)
    assert column(items(mail, "a:qa")) == ["Closed: job" if was_read else "Retracted: job"]


@rule("mail 9")
def test_a_remark_on_a_waiting_task_is_not_delivered_when_that_starts(mail):
    first = assign(mail, "a:db")
    task = assign(mail, after=[first], subject="second")
    mail.assign(sender="a:lead", reopen=task, body="Use offsets")
    mail.retract("a:lead", letter_with(mail, "Use offsets"))
    assert items(mail) == []
    mail.report("a:db", first, state="done")
    assert [item["body"] for item in items(mail) if item["subject"] == "second"] == ["It is yours to do."]


@rule("mail 9", "dashboards 6")
@pytest.mark.parametrize("notice", ["Retracted: ", "Moved: ", "Paused"])
def test_a_notice_of_the_mailbox_cannot_be_taken_back(mail, notice):
    me = "human:operator"
    moved, cancelled = assign(mail, sender=me), assign(mail, sender=me)
    items(mail)
    mail.assign(sender=me, move=moved, to="a:qa"), mail.retract(me, cancelled), mail.pause()
    with refused(mail, "not_allowed", "notice"):
        mail.retract(me, letter_with(mail, notice))
