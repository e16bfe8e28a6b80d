"""Results that an agent must not misread, and values as people type them."""

import pytest
from library import HOUR, ask, assign, items, read, receive, refused, send
from rules.test_turns import Conversation
from support import column, instant, rule

from agent_mail import Mailbox, cli
from agent_mail.person.alerts import alert_entry


@rule("mail 8")
def test_an_unreachable_sender_is_named_unless_it_has_work_to_do(mail):
    task = assign(mail)
    mail.watch("a:dev", 0)
    receipt = send(mail, "a:dev", "a:lead")
    assert (receipt["reachable"], receipt["reachable_means"].startswith("You, a:dev,")) == (False, True)
    assert not {"reachable", "reachable_means", "next"} & {*mail.report("a:dev", task, state="working")}
    assert mail.report("a:dev", task, state="done")["reachable"] is False


@rule("tasks 10")
def test_a_wait_says_what_became_of_the_task(mail):
    def wait_after(receipt):
        delivery = receive(mail, receipt["sender"], timeout=0, after=receipt)
        return delivery.get("task"), delivery.get("state")

    first = mail.assign(sender="a:lead", to="a:dev", subject="first")
    held = mail.assign(sender="a:lead", to="a:qa", subject="second", after=first["id"])
    assert (wait_after(first), wait_after(held)) == ((None, "offered"), (None, "waiting"))
    assert wait_after(mail.report("a:dev", first["id"], state="blocked")) == (first["id"][:8], "blocked")
    assert wait_after(send(mail)) == (None, None)


def commands(brief):
    return [step.split()[1] for step in brief["next"]]


@rule("inbox 8")
def test_a_new_agent_in_a_harness_is_pointed_to_receive_and_a_program_to_the_older_loop(mail):
    send(mail)
    assert commands(mail.brief("a:dev")) == ["read", "watch"]
    shell = Conversation(mail)
    assert shell.run(mail.join, "a:dev")["next"] == ["agent-mail receive a:dev", "agent-mail receive a:dev --wait"]
    read(mail)
    brief = shell.run(mail.brief, "a:dev")
    assert (commands(brief), "ack_needed" in brief) == (["read", "watch"], False)


@rule("inbox 8")
def test_one_receive_ends_the_advice_to_watch_and_ack_even_if_it_finds_nothing(mail):
    mail.join("a:dev"), receive(mail)
    assert commands(mail.brief("a:dev")) == ["receive"]
    send(mail), receive(mail)
    brief = mail.brief("a:dev")
    assert (commands(brief), brief["unacked"], brief["ack_needed"]) == (["receive"], 1, False)


@rule("tasks 9")
def test_an_overlap_names_its_path_and_comes_with_the_task(mail):
    mail.join("a:dev")
    assign(mail, "a:qa", paths=["src/api/*.py", "docs"])
    (notice,) = mail.assign(sender="a:lead", to="a:dev", subject="s", paths=["src/api/v1.py", "tests"])["notices"]
    assign(mail, paths="README.md")
    overlapping, apart = items(mail)
    for said in (notice["message"], *overlapping["caution"]):
        assert "src/api/" in said and "docs" not in said and "tests" not in said
    assert "caution" not in apart


@rule("tasks 1", "tasks 2")
@pytest.mark.parametrize("typed", ["90m", "1h30m", " 1h30m", "1h 30m"])
def test_a_due_time_is_taken_as_people_type_it_and_shown_as_an_instant(mail, clock, typed):
    assign(mail, due=typed)
    due = clock.now / 1e6 + 90 * 60
    clock.passes(600)
    (item,) = items(mail)
    assert (item["due"], instant(item["due_at"])) == ("1h20m", pytest.approx(due, abs=1))


@rule("tasks 2")
def test_a_blank_subject_and_a_length_with_no_unit_are_refused(mail):
    with refused(mail, "invalid_value", "blank"):
        assign(mail, subject=" \t ")
    with refused(mail, "invalid_value", "duration"):
        assign(mail, due="1h30")


@rule("care 5")
@pytest.mark.parametrize(
    ("content", "log", "ends", "fix"),
    [
        (b"not SQLite " * 99, b"", "database).", "Point "),
        (b"", b"", "empty file.", "To start afresh"),
        (b"", b"mail", "may hold mail.", "Put the file back"),
    ],
    ids=["overwritten", "emptied", "parted"],
)
def test_a_full_stop_in_a_path_does_not_cut_a_finding(mail, tmp_path, content, log, ends, fix):
    path = tmp_path / "St. Louis" / "mail.db"
    with Mailbox(path) as box:
        send(box)
    path.write_bytes(content)
    path.with_name("mail.db-wal").write_bytes(log)
    with Mailbox(path) as box:
        (found,) = box.doctor()["findings"]
    assert str(path) in found["message"] and found["message"].endswith(ends)
    assert found["fix"].startswith(fix)


@rule("tasks 10")
def test_offered_marks_a_task_that_its_reader_may_take_and_nothing_else(mail):
    def offered(agent):
        return [item.get("offered") for item in items(mail, agent)]

    task = assign(mail, cc=["a:qa"])
    assert (offered("a:dev"), offered("a:qa")) == ([True], [None])
    mail.report("a:dev", task, state="done"), mail.reply("a:lead", task, body="Thanks")
    assert (offered("a:lead"), offered("a:dev")) == ([None], [None])
    mail.assign(sender="a:lead", reopen=task)
    assert offered("a:dev") == [True]
    mail.report("a:dev", assign(mail, "a:*", cc=["b:ops"]), state="declined")
    assert (offered("a:qa")[-1], offered("b:ops")) == (True, [None, None])
    mail.report("a:db", assign(mail, "a:db"), state="working")
    assert offered("a:db") == [None]


@rule("person 5")
def test_the_notify_command_can_tell_a_task_from_a_question(mail, clock):
    task, question = assign(mail), ask(mail, "a:qa")
    mail.report("a:dev", task, state="done")
    clock.passes(6 * HOUR)
    of_task, of_question = (mail.call(alert_entry, id=each) for each in (task, question))
    assert [of_task[key] for key in ("kind", "assignee", "assigner", "state")] == ["task", "a:dev", "a:lead", "done"]
    assert of_task["why"].startswith("The task of a:dev is done")
    assert (of_question["kind"], of_question["why"]) == ("question", "a:qa is halted for 6h00m")
    assert not {"assignee", "assigner", "state"} & {*of_question}


@rule("calls 15")
def test_doctor_counts_in_the_singular_and_in_the_plural(mail, clock):
    def said():
        result = mail.doctor()
        return " ".join(column(result["findings"] + result["warnings"], "message"))

    mail.report("a:dev", assign(mail), state="working"), mail.join("b:one"), mail.pause("b:one")
    assert "1 open question or task would" in said() and "b:one is paused" in said()
    mail.report("a:qa", assign(mail, "a:qa"), state="working"), mail.join("b:two"), mail.pause("b:two")
    clock.passes(6 * HOUR)
    for words in ("2 open questions or tasks would", "1 more has stalled", "b:one, b:two are paused"):
        assert words in said()


@rule("calls 15")
def test_one_paused_member_of_a_team_is_named_in_the_singular(mail):
    mail.join("a:dev"), mail.join("a:qa"), mail.pause("a:dev")
    (notice,) = send(mail, to="a:*")["notices"]
    assert notice["message"].startswith("a:dev is paused.")


@pytest.fixture
def say(mail, monkeypatch, capfd):
    """What a command prints with --text."""
    monkeypatch.setenv("AGENT_MAIL_DB", str(mail.link.path))
    monkeypatch.setenv("COLUMNS", "500")

    def run(*words):
        assert cli.main([*words, "--text"]) == 0
        return capfd.readouterr().out

    return run


@rule("calls 15")
def test_doctor_shows_the_line_for_an_ssh_key_only_when_asked(say):
    assert "authorized_keys" not in say("doctor")
    assert "PUBLIC-KEY" in say("doctor", "--allow", "ci:*")


@rule("calls 15")
def test_a_pause_that_has_exceptions_says_first_who_may_work(mail, say):
    mail.join("a:dev"), mail.join("a:qa")
    assert say("pause").splitlines()[0] == "Paused: all agents."
    first, second, *_, last = say("pause", "a:dev", "--off").strip().splitlines()
    assert (first, second) == ("a:dev may work.", "Still paused: all agents except a:dev.")
    assert last.endswith(" pause --off")
    assert [row["agent"] for row in mail.status() if "paused" in row] == ["a:qa"]
    assert say("pause", "--off").splitlines()[0] == "No agent is paused."


@rule("calls 15")
def test_setup_names_only_the_files_that_it_wrote_or_deleted(say, tmp_path, monkeypatch):
    def files(*words):
        lines = [line.split(maxsplit=1) for line in say("setup", *words).splitlines() if line.startswith("  ")]
        return [line for line in lines if str(tmp_path) in line[-1]]

    settings = tmp_path / "shop" / ".claude" / "settings.local.json"
    settings.parent.mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    assert (files("--remove"), say("setup", "--remove").count("nothing to change")) == ([], 1)
    assert files("claude") == [["Wrote", str(settings)]]
    assert files("--remove", "--dry-run") == [["Would", f"delete {settings}"]]
    assert (files("--remove"), settings.exists()) == ([["Deleted", str(settings)]], False)
    settings.parent.mkdir(), settings.write_text('{"model": "mine"}'), files("claude")
    assert (files("--remove"), settings.exists()) == ([["Wrote", str(settings)]], True)
