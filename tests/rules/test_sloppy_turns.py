"""What an agent does in a turn of `run` cannot lift a person's brakes, or lose their mail."""

import pytest
from library import assign, items, refused, send
from rules.running import Run
from support import column, rule

PERSON = "human:operator"


@rule("run 4")
@pytest.mark.parametrize(("outcome", "again"), [("ok", []), ("failed", ["first", "second"])])
def test_mail_that_a_turn_receives_is_read_only_if_the_turn_ends_well(mail, clock, outcome, again):
    run = Run(mail, "a:dev")
    send(mail, PERSON, subject="first")
    run.look()
    send(mail, "a:qa", subject="second")
    mail.caller["conversations"] = [f"{run.terms['id']}/a:dev"]
    assert column(items(mail)) == ["second"]
    assert items(mail) == []
    run.finish("a:dev", outcome)
    clock.passes(5)
    assert (column(run.items("a:dev")) if run.look() else []) == again


@rule("run 8")
def test_a_turn_cannot_end_a_pause_or_close_anything_in_a_persons_name(mail):
    run = Run(mail, "a:dev", "a:qa")
    task = assign(mail, sender=PERSON)
    with run.turn("a:dev"):
        assert mail.pause("a:qa")["changed"] == ["a:qa"]
        with refused(mail, "not_allowed", "you are a:dev"):
            mail.pause("a:qa", off=True)
        for close in (mail.resolve, mail.retract):
            with refused(mail, "not_allowed", "you are a:dev"):
                close(PERSON, task)
    assert mail.pause("a:qa", off=True)["changed"] == ["a:qa"]
    assert mail.retract(PERSON, task)["state"] == "retracted"


@rule("run 13")
@pytest.mark.parametrize(("closer", "asked_again"), [("a:lead", 1), ("a:dev", 1), (PERSON, 0)])
def test_a_limits_question_that_an_agent_closes_is_asked_again(mail, closer, asked_again):
    run = Run(mail, "a:lead", "a:dev", max_turns=1)
    send(mail)
    run.play("a:dev")
    send(mail)
    assert run.state("a:dev") == "at_max_turns"
    (question,) = mail.open()["open"]
    mail.resolve(closer, question["id"])
    assert run.state("a:dev") == "at_max_turns"
    assert mail.open()["total"] == asked_again
