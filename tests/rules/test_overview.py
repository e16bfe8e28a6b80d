"""The operations behind the dashboards, where a browser would add nothing."""

import pytest
from support import column, rule

from agent_mail import Mailbox, MailError
from agent_mail.person.browse import event_page
from agent_mail.person.browse import mail as browse_mail
from agent_mail.person.inbox import inbox as persons_inbox
from agent_mail.person.thread import thread as thread_view

ME = "human:me"


@pytest.fixture
def box(tmp_path):
    with Mailbox(tmp_path / "mail.db") as made:
        yield made


def needs(box, person=ME, **more):
    return [(need["label"], need["subject"]) for need in box.call(persons_inbox, agent=person, **more)["needs"]]


@rule("dashboards 6")
@pytest.mark.parametrize(
    ("above", "caller", "may"), [(ME, ME, True), (ME, "human:you", False), ("a:boss", "a:boss", False)]
)
def test_of_those_above_the_assigner_only_a_person_may_cancel_its_task(box, above, caller, may):
    box.join("a:lead", coordinator=above)
    task = box.assign(sender="a:lead", to="a:dev", subject="Back up")["id"]
    assert ("retract" in box.call(thread_view, agent=caller, id=task)["task"]["may"]) == may
    if may:
        assert box.retract(caller, task)["state"] == "retracted"
    else:
        with pytest.raises(MailError, match="Only its sender"):
            box.retract(caller, task)


@rule("person 1")
def test_a_threads_mail_shares_a_row_and_quiet_mail_is_listed_on_the_page_alone(box):
    first = box.send(sender="a:dev", to=["a:qa", ME], subject="Deploying")["id"]
    box.send(sender="a:dev", to=ME, subject="Prod is down", reply_to=first)
    box.send(sender="b:dev", to=ME, subject="For the record", quiet=True)
    assert needs(box) == [("mail", "For the record"), ("2 messages", "Prod is down")]
    assert (needs(box, project="b"), needs(box, "human:you")) == ([("mail", "For the record")], [])
    assert column(box.log(digest=True)["digest"]["needs_you"]) == ["Deploying", "Prod is down"]


@rule("dashboards 5")
def test_a_question_steps_aside_while_its_asker_has_the_turn_and_comes_back_after(box):
    question = box.send(sender="a:dev", to=ME, subject="Drop it?", blocks="halted")["id"]
    answer = box.reply(ME, question, body="Yes")["id"]
    assert needs(box) == []
    box.reply("a:dev", answer, body="The index too?")
    assert needs(box) == [("halted", "Drop it?")]


@rule("dashboards 10")
@pytest.mark.parametrize(
    "wanted", [{}, {"words": "letter"}, {"project": "a"}, {"agent": "a:qa"}, {"words": "letter", "project": "b"}]
)
def test_paging_gives_each_letter_once_wherever_a_page_ends_among_its_copies(box, wanted):
    for number in range(53):
        box.send(sender="a:lead", to=["a:dev", "a:qa"], cc=["b:ops"], subject=f"letter {number}")
    first = box.call(browse_mail, **wanted)
    second = box.call(browse_mail, **wanted, before=first["before"])
    assert column(first["mail"] + second["mail"]) == [f"letter {number}" for number in reversed(range(53))]
    assert "before" not in second
    assert box.call(browse_mail, **{**wanted, "agent": "c:stranger"}) == {"mail": []}


@rule("dashboards 7")
def test_a_thread_names_whom_a_reply_will_really_reach(box):
    task = box.assign(sender="a:lead", to="a:dev", subject="Back up", cc=["a:qa"])["id"]
    box.assign(sender="a:lead", move=task, to="a:db")
    promised = box.call(thread_view, agent=ME, id=task)["reply"]
    receipt = box.reply(ME, promised["id"], body="Use gzip")
    assert promised["to"] + promised["copied"] == column(receipt["copies"], "recipient") == ["a:db", "a:lead", "a:qa"]


@rule("dashboards 10")
@pytest.mark.parametrize("wanted", [{}, {"project": "a"}, {"agent": "a:dev"}])
def test_a_page_counts_all_the_mail_and_events_that_are_older(mail, wanted):
    for number in range(600):
        mail.assign(sender="a:lead", to="a:dev", cc=["a:qa"], subject=f"task {number}")
    assert mail.call(browse_mail, **wanted)["left"] == mail.call(browse_mail, words="task", **wanted)["left"] == 550
    page = mail.call(event_page, **wanted)
    assert (page["events"], page["left"]) == (mail.log(**wanted)["events"], 550)
