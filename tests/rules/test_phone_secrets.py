"""Which topics are taken, and where the token goes. The servers are a list of requests in memory."""

import io
import json
import sys
import threading
from subprocess import CompletedProcess
from types import SimpleNamespace

import pytest
from library import HOUR, ask, assign, codes, items, sql
from rules.running import Run
from support import WINDOWS, rule

from agent_mail.base.errors import MailError
from agent_mail.mail import channels
from agent_mail.person.phone import answers, ntfy, relay
from agent_mail.run import git
from agent_mail.run.git.calls import Git
from agent_mail.work.claims import MOST_REFUSALS

ME, YOU = "human:me", "human:you"
OPEN, CLOSED, ALSO_CLOSED, DOWN = (f"http://127.0.0.1:9/{name}" for name in ("open", "closed", "closed-too", "down"))
HOST = "http://127.0.0.1:9"
NAME = "7f3k9q2m8x4v6b1z"


class Servers:
    def __init__(self):
        self.tokens, self.pushes = set(), []

    def open(self, topic, _url, body, headers, *_, **__):
        if token := headers.get("Authorization"):
            self.tokens.add((topic.server, token.removeprefix("Bearer ")))
        if topic.server == DOWN:
            raise ntfy.NtfyError("no answer from the server")
        if topic.server in (CLOSED, ALSO_CLOSED) and not token:
            raise ntfy.NtfyError("the server answered 403", 403)
        if body:
            self.pushes.append(json.loads(body))
        return io.BytesIO()


@pytest.fixture
def servers(monkeypatch):
    made = Servers()
    monkeypatch.setattr(ntfy.Topic, "_open", lambda *given, **named: made.open(*given, **named))
    return made


def stored(mail, person, url):
    """As an earlier release left it."""
    sql(mail, "INSERT INTO phones (person, url, typed) VALUES (?, ?, 1)", person, url)


def connect(mail, person=ME):
    with mail.link.reading():
        phone = channels.phones(mail.link.db)[person]
    connection = relay._Subscription(mail.link, phone)
    connection._listener.join()
    return connection


def refusal(mail, *given, **named):
    with pytest.raises(MailError) as caught:
        mail.phone(*given, **named)
    return caught.value


@rule("phone 6")
def test_a_server_alone_gets_a_made_name_which_is_the_persons_own_until_it_is_removed(mail, servers):
    url = mail.phone(ME, HOST)["url"]
    assert (ntfy.server_of(url), mail.phone(ME, f"{HOST}/")["url"], "url" in mail.phone(ME)) == (HOST, url, False)
    assert (mail.phone(YOU, HOST)["url"] != url, refusal(mail, YOU, url).code) == (True, "conflict")
    mail.phone(ME, off=True)
    assert mail.phone(ME, HOST)["url"] != url


@rule("phone 6")
@pytest.mark.parametrize(
    "name",
    [
        "a",
        "LONG-RANDOM-NAME",
        "YourLongRandomTopicNameHere",
        "x" * 40,
        "agent-mail-alerts-1",
        "1234567890" * 2,
        "abcdefghijklmnopqrstuvwxyz",
    ],
)
def test_a_weak_name_is_refused_unless_the_topic_needs_a_token(mail, servers, monkeypatch, name):
    assert f"phone {ME} {OPEN}" in refusal(mail, ME, f"{OPEN}/{name}").message
    monkeypatch.setenv("AGENT_MAIL_NTFY_TOKEN", "tk_1")
    assert [refusal(mail, ME, f"{server}/{name}").code for server in (OPEN, DOWN)] == ["invalid_value", "push_failed"]
    assert (mail.phone(ME)["phone"], servers.tokens) == (False, set())
    assert codes(mail.phone(ME, f"{CLOSED}/{name}")) == ["leaves_machine", "buttons_blocked"]


@rule("phone 6")
def test_a_stored_weak_topic_gets_only_the_fix_and_gives_no_orders_until_it_is_replaced(mail, servers):
    question = ask(mail, "a:dev", ME, choices=["Drop it", "Keep it"])
    stored(mail, ME, f"{HOST}/a")
    sql(mail, "INSERT INTO alerts (about, channel, secret) VALUES (?, ?, 'seen')", question, ME)
    connection = connect(mail)
    for number, text in enumerate((f"{question[:8]} 1 #seen", f"{question[:8]} yes", "a:dev go", "status")):
        event = {"event": "message", "id": number, "time": 1, "topic": "a", "message": text}
        answers.take(mail.link, ME, connection.line, event)
    for _ in range(4):
        connection.pusher.push()
    for_question, for_orders = servers.pushes
    assert (for_question == for_orders, for_question["actions"], items(mail, "a:dev")) == (True, [], [])
    assert (f"phone {ME} {HOST}" in for_question["message"], "a:dev" in str(for_question)) == (True, False)
    assert (codes(mail.phone(ME)), mail.phone(ME)["typed_answers"]) == (["weak_topic"], False)
    mail.phone(ME, HOST)
    connect(mail).pusher.push()
    assert (len(servers.pushes[-1]["actions"]), "a:dev" in servers.pushes[-1]["message"]) == (2, True)


@rule("phone 7")
def test_a_token_goes_to_no_second_persons_server_and_to_neither_end_of_a_move(mail, servers, monkeypatch):
    monkeypatch.setenv("AGENT_MAIL_NTFY_TOKEN", "tk_1")
    mail.phone(ME, f"{DOWN}/{NAME}")
    mail.phone(ME, f"{CLOSED}/{NAME}", test=True)
    assert "token_elsewhere" in codes(mail.phone(YOU, f"{OPEN}/{NAME}", test=True))
    connect(mail), connect(mail, YOU)
    mail.phone(ME, off=True)
    assert f"only to {CLOSED}." in refusal(mail, ME, f"{ALSO_CLOSED}/{NAME}", test=True).message
    mail.phone(ME, f"{CLOSED}/{NAME}")
    monkeypatch.setenv("AGENT_MAIL_NTFY_TOKEN", "tk_2")
    with pytest.raises(ntfy.NtfyError):
        connect(mail)
    mail.phone(ME, f"{ALSO_CLOSED}/{NAME}", test=True)
    assert servers.tokens == {(CLOSED, "tk_1"), (ALSO_CLOSED, "tk_2")}


@rule("phone 7")
@pytest.mark.parametrize("first", [lambda mail: connect(mail, YOU), lambda mail: mail.phone(ME, f"{OPEN}/{NAME}2")])
def test_after_an_upgrade_the_token_stays_with_the_server_that_asks_for_it(mail, servers, monkeypatch, first):
    monkeypatch.setenv("AGENT_MAIL_NTFY_TOKEN", "tk_1")
    mail.status()
    stored(mail, YOU, f"{OPEN}/{NAME}"), stored(mail, ME, f"{CLOSED}/a"), stored(mail, "human:far", f"{DOWN}/a")
    first(mail)
    connect(mail), connect(mail, YOU)
    assert servers.tokens == {(CLOSED, "tk_1")}


@rule("phone 7")
def test_after_an_upgrade_with_two_servers_that_ask_a_test_says_which_it_is_for(mail, servers, monkeypatch):
    monkeypatch.setenv("AGENT_MAIL_NTFY_TOKEN", "tk_1")
    mail.status()
    stored(mail, YOU, f"{ALSO_CLOSED}/{NAME}"), stored(mail, ME, f"{CLOSED}/{NAME}")
    with pytest.raises(ntfy.NtfyError):
        connect(mail, YOU)
    mail.phone(ME, test=True)
    assert servers.tokens == {(CLOSED, "tk_1")}


@rule("phone 7")
def test_a_question_that_an_earlier_run_stored_is_pushed_without_the_turns_output(mail, servers):
    mail.phone(ME, HOST)
    body = 'The last one failed with status 1, saying "hunter2". Other mail goes on.\nThe turns\' output: turns.log'
    ask(mail, "a:dev", ME, blocks="none", body=body)
    connect(mail).pusher.push()
    (push,) = servers.pushes
    assert [text in push["message"] for text in ("status 1.", "turns.log", "hunter2")] == [True, True, False]


@rule("phone 7")
@pytest.mark.skipif(WINDOWS, reason="needs POSIX shell commands")
def test_a_check_runs_without_the_token(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_MAIL_NTFY_TOKEN", "tk_1")
    assert git.run_command('echo "<$AGENT_MAIL_NTFY_TOKEN>"', str(tmp_path), 60, threading.Event()).output == "<>"


@rule("phone 7")
@pytest.mark.parametrize("program", ["check", "git"])
@pytest.mark.parametrize("verdict", [{"counts": True}, {"obstacle": "broken"}])
def test_stuck_work_is_pushed_without_what_a_program_printed(mail, servers, clock, tmp_path, program, verdict):
    (tmp_path / "fail.py").write_text("raise SystemExit('hunter2')")
    if program == "check":
        output = git.run_command(f'"{sys.executable}" fail.py', str(tmp_path), 60, threading.Event()).output
    else:
        output = Git.failure(SimpleNamespace(folder="shop"), CompletedProcess(["merge"], 1, b"", b"hunter2")).message
    mail.phone(ME, HOST)
    run, task = Run(mail, "a:dev", checks="tasks", repository="shop"), assign(mail, sender=ME)
    for _ in range(1 if "obstacle" in verdict else MOST_REFUSALS):
        with run.turn("a:dev"):
            mail.report("a:dev", task, state="done")
        run.judge("a:dev", why=f"It failed.\n{output}", **verdict)
    clock.passes(HOUR)
    connection = connect(mail)
    for _ in range(3):
        connection.pusher.push()
    assert mail.search("hunter2")
    assert [text in str(servers.pushes) for text in ("It failed.", "hunter2")] == [True, False]
