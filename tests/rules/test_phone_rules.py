"""What is pushed, in which words and when, and what the person's messages do. The topic is a list in memory."""

import itertools
import json
import os

import pytest
from library import HALTED, ask, assign, codes, items, receive, send, sql
from support import column, rule

from agent_mail.base import times
from agent_mail.harness.hook.answer import hook_event
from agent_mail.mail import channels
from agent_mail.person.alerts import Reached
from agent_mail.person.phone import answers, line, ntfy, relay, wording
from agent_mail.person.phone.line import PhoneLine
from agent_mail.person.phone.pushes import Alarm, Pusher, waiting_replies
from agent_mail.system import commands, process

ME = "human:me"
URL = "http://127.0.0.1:9/" + "t0p1c7x9" * 8
CHOICES = ["Drop it", "Keep it"]


class Topic:
    def __init__(self, url, _token):
        self.url = url
        self.server, _, self.name = url.rpartition("/")
        self.sent, self.cancelled = [], []
        self.limit, self.is_recent, self.refusal = 17280, True, None

    def publish(self, push):
        if self.refusal:
            raise self.refusal
        self.sent.append(push)

    def cancel(self, sequence_id):
        self.cancelled.append(sequence_id)

    def replaces_scheduled(self):
        return self.is_recent

    def allowance(self):
        return self.limit and (self.limit, self.limit - len(self.sent) - len(self.cancelled))


class Phone:
    """Does what a relay does, a step at a time."""

    def __init__(self, mail, clock):
        mail.phone(ME, URL, typed=True)
        self.session, self.clock = mail.link, clock
        self.line = PhoneLine(URL, None, opted_in=True)
        self.topic, self.pusher = self.line.topic, Pusher(self.session, ME, self.line)
        self.alarm = Alarm(self.session, self.line)
        self.ids = itertools.count()
        self.started = []

    @property
    def row(self):
        with self.session.reading():
            return channels.phones(self.session.db)[ME]

    def pushes(self):
        before = len(self.topic.sent)
        while True:
            sent = len(self.topic.sent)
            self.pusher.ask_allowance(self.clock.now)
            self.pusher.push()
            if len(self.topic.sent) == sent:
                return self.topic.sent[before:]

    def keep_alarm(self, is_last=False):
        with self.session.reading() as now:
            has_work = Reached(self.session, now).has_work
        self.alarm.keep(self.row, has_work, now, is_last)

    def says(self, text, **more):
        """What the person is to be told in return."""
        before = len(waiting_replies(self.row))
        event = {"event": "message", "id": f"e{next(self.ids)}", "time": 1, "topic": self.topic.name, "message": text}
        answers.take(self.session, ME, self.line, {**event, **more})
        return "\n".join(waiting_replies(self.row)[before:])

    def taps(self, push, label):
        (body,) = [action["body"] for action in push["actions"] if action["label"] == label]
        return self.says(body)


@pytest.fixture
def phone(mail, clock, monkeypatch):
    monkeypatch.setattr(ntfy, "Topic", Topic)
    made = Phone(mail, clock)
    monkeypatch.setattr(commands, "detach", lambda words, _changes: made.started.append(words[:2]))
    return made


def hook(mail, kind, agent="a:dev", **more):
    event = {"key": agent, "agent": agent, "kind": kind, "process": process.name(os.getpid()), "budget": 7800}
    mail.call(hook_event, event={**event, **more})


def done_task(mail, subject="job"):
    task = assign(mail, sender=ME, subject=subject)
    mail.report("a:dev", task, state="done", body="12 tests pass")
    return task


def labels(push):
    return column(push["actions"], "label")


@rule("phone 1")
def test_mail_to_the_person_is_pushed_once_unless_it_is_quiet_or_read(mail, phone):
    send(mail, to=ME, subject="seen")
    receive(mail, ME)
    send(mail, to=ME, subject="fyi", quiet=True), send(mail, cc=[ME]), send(mail, to="*"), send(mail, to="human:other")
    mail.retract("a:lead", send(mail, to=ME, subject="oops")["id"])
    assert phone.pushes() == []
    send(mail, to=ME, subject="All finished", body="Nine tasks.")
    (push,) = phone.pushes()
    assert (push["title"], "All finished\nNine tasks." in push["message"]) == ("Mail from a:lead", True)
    assert "All finished" in column(items(mail, ME))  # A push reads nothing.
    mail.caller["identity"] = "a:dev"
    send(mail, "human:boss", "human:operator"), ask(mail, "human:boss", ME)
    (push,) = phone.pushes()
    assert push["message"].count("human:boss (via a:dev)") == 2


@rule("phone 1")
def test_a_question_that_the_person_has_answered_elsewhere_is_not_pushed_until_it_is_asked_again(mail, phone):
    question = ask(mail, "a:dev", ME)
    answer = mail.reply(ME, question, body="Keep it")["id"]
    assert phone.pushes() == []
    mail.reply("a:dev", answer, body="Even the old tables?")
    assert any(question[:8] in push["message"] for push in phone.pushes())


@rule("phone 1")
@pytest.mark.parametrize("has_task", [False, True])
@pytest.mark.parametrize(
    ("event", "words"),
    [({"kind": "asking"}, "sits at a prompt"), ({"kind": "failure", "failure": "rate_limited"}, "usage limit")],
)
def test_a_prompt_or_a_limit_that_lasts_is_pushed_once_each_time(mail, phone, clock, event, words, has_task):
    hook(mail, "start")
    if has_task:
        mail.report("a:dev", assign(mail), state="working")
    for _ in range(2):
        hook(mail, "prompt"), hook(mail, "tool"), hook(mail, **event)
        clock.passes(HALTED - 1)
        assert phone.pushes() == []
        clock.passes(2)
        (push,) = phone.pushes()
        assert push["message"].count(words) == 1
        clock.passes(60)
        assert phone.pushes() == []


@rule("phone 1")
def test_a_bad_setting_of_the_intervals_stops_no_push(mail, phone):
    send(mail, to=ME)
    mail.caller["intervals"] = "soon"
    assert len(phone.pushes()) == 1


@rule("phone 2")
def test_a_finished_task_is_one_push_with_its_report_and_can_be_sent_back_and_accepted(mail, phone):
    task = done_task(mail)
    (push,) = phone.pushes()
    assert (labels(push), push["message"].count("12 tests pass")) == (["Accept", "Send back", "Cancel task"], 1)
    assert phone.says(f"{task[:8]} Reopen: add a test") == "Sent back to a:dev: job"
    assert "add a test" in items(mail)[-1]["body"]
    mail.report("a:dev", task, state="done", body="13 tests pass")
    assert "Not sent: That button is out of date" in phone.taps(push, "Accept")
    assert phone.taps(phone.pushes()[0], "Accept") == "Accepted: job"
    assert column(mail.tasks(all=True)["tasks"], "state") == ["resolved"]
    assert "Not sent: human:me has closed that task" in phone.says(f"{task[:8]} cancel")


@rule("phone 2")
def test_a_stuck_task_cannot_be_accepted_and_cancelling_it_asks_and_starts_nothing(mail, phone, clock):
    task = assign(mail)
    assign(mail, "a:qa", "drop the table", after=task)
    mail.report("a:dev", task, state="blocked", body="no disk")
    mail.escalate("a:lead", task, note="buy one?")
    (push,) = phone.pushes()
    assert (labels(push), "a:lead: buy one?" in push["message"]) == (["Try again", "Cancel task"], True)
    assert "Not sent: That task is blocked" in phone.says(f"{task[:8]} accept")
    assert phone.says(f"{task[:8]} cancel the old job first").startswith("Sent to a:")
    for _ in range(2):  # A double tap is no confirmation.
        assert "Will not start: drop the table." in phone.taps(push, "Cancel task")
    clock.passes(5)
    assert phone.taps(push, "Cancel task") == "Cancelled: job"
    assert items(mail, "a:qa") == []


@rule("phone 2")
def test_a_task_for_the_person_is_reported_from_its_buttons(mail, phone):
    assign(mail, ME, "Sign the contract")
    (push,) = phone.pushes()
    assert (labels(push), phone.taps(push, "Done")) == (["Done", "Decline"], "Sent to a:lead: Done: Sign the contract")
    assert column(mail.tasks()["tasks"], "state") == ["done"]


@rule("phone 3")
def test_status_is_a_short_digest_however_much_there_is(mail, phone):
    assert phone.says("status") == "Needs you: nothing.\nOpen tasks: 0.\nLast 24 hours: nothing finished."
    question = ask(mail, to=ME)
    for n in range(30):
        done_task(mail, f"job {n} " + "x" * 500)
    said = phone.says("Status.")
    assert all(
        text in said for text in ("Needs you: 31.", f"[{question[:8]}] a:dev is halted", "27 more", "30 finished")
    )
    assert wording.fitted(wording.of_replies([said])).message == said


@rule("phone 3")
def test_the_person_writes_to_an_agent_and_pauses_and_resumes_the_team(mail, phone):
    mail.join("a:dev"), mail.join("a:reviewer")
    for text in ("a:dev go on", "A:dev, go on", "@a:dev: go on", "a:* go on"):
        assert phone.says(text).startswith("Sent to a:dev")
        assert [(item["from"], item["subject"]) for item in items(mail)] == [(ME, "go on")]
    phone.says("a:dev first line\n" + "word " * 100)
    assert items(mail)[0]["body"].count("word") == 100
    assert "Did you mean a:reviewer?" in phone.says("a:reveiwer look") + phone.says("nobody look")
    assert "Did you mean a:dev?" in phone.says("dev look")
    assert (phone.says("pause the deploy")[:9], sql(mail, "SELECT * FROM pauses")) == ("Not sent:", [])
    assert phone.says("Pause") == "Paused: a:dev, a:reviewer."
    assert phone.says("resume a:dev") == "Resumed: a:dev."
    assert phone.says("resume") == "Resumed: a:reviewer."
    assert (phone.says("pause", id="e0"), sql(mail, "SELECT * FROM pauses")) == ("", [])  # It was heard before.


@rule("phone 3")
def test_text_that_is_not_trusted_does_nothing_and_is_refused_once(mail, phone):
    question = ask(mail, to=ME)
    assert phone.says("pause", topic=phone.topic.name + "-answers") == phone.says("pause", tags=["agent-mail"]) == ""
    phone.line.takes_typed = False
    said = [phone.says(text) for text in (f"{question[:8]} yes", "pause", "status", "a:dev go")]
    assert ("Not sent" in said[0], "phone human:me --typed" in said[0], said[1:]) == (True, True, [""] * 3)
    assert (items(mail), sql(mail, "SELECT * FROM pauses")) == ([], [])


@rule("phone 3")
@pytest.mark.parametrize(
    ("typed", "body"),
    [
        *((f"ID{between}yes", "yes") for between in (" ", ", ", ",", ". ", ": ", ":", "\n", " - ", "\u00a0", "; ")),
        ("[ID] yes", "yes"),
        ("ID -5", "-5"),
        ("ID .env", ".env"),
        ("ID 2", "Keep it"),
        ("ID, 2.", "Keep it"),
        ("ID 3", "3"),
        ("ID cancel", "cancel"),
        ("ID fix #12", "fix #12"),
    ],
)
def test_an_answer_is_taken_as_people_type_it(mail, phone, typed, body):
    question = ask(mail, to=ME, choices=CHOICES)
    assert phone.says(typed.replace("ID", question[:8].upper())) == f"Sent to a:dev: {body}"
    assert column(items(mail), "body") == [body]


@rule("phone 3")
def test_a_correcting_tap_and_a_late_answer_are_delivered_and_a_double_tap_is_not(mail, phone):
    question = ask(mail, to=ME, choices=CHOICES)
    (push,) = phone.pushes()
    for word in ("3", "accept"):  # Whoever can read the secret can still only press a button.
        assert "Not sent" in phone.says(push["actions"][0]["body"].replace(" 1 ", f" {word} "))
    assert [phone.taps(push, "Drop it"), phone.taps(push, "Drop it")] == ["Sent to a:dev: Drop it", ""]
    assert column(items(mail), "body") == ["Drop it"]
    mail.resolve("a:dev", question)
    assert phone.taps(push, "Keep it") == "Sent to a:dev: Keep it\na:dev had closed that question already."
    assert column(items(mail), "body") == ["Keep it\n\nThis corrects my earlier answer."]


@rule("phone 3")
def test_what_cannot_be_delivered_gets_its_cause_and_no_reply_is_cut_off(mail, phone):
    question, taken_back = ask(mail, to=ME), ask(mail, to=ME)
    mail.retract("a:dev", taken_back)
    phone.pushes()
    causes = {
        "yes": "Start with an id",
        "👍": "Start with an id",
        question[:8]: "after the id",
        "00000000 yes": "not found",
        f"{taken_back[:8]} yes": "has taken that question back",
        f"{question[:8]} 1 #guess": "out of date",
        **{f"text {n} " + "<" * 50: "Start with an id" for n in range(12)},
    }
    for text, cause in causes.items():
        assert ("Not sent: " in (said := phone.says(text)), cause in said) == (True, True), said
    assert items(mail) == []
    phone.topic.refusal = ntfy.NtfyError("down")
    with pytest.raises(ntfy.NtfyError):
        phone.pushes()
    phone.topic.refusal = None
    assert "".join(column(phone.pushes(), "message")).count("Not sent") == len(causes)


@rule("phone 2")
def test_choices_that_differ_late_can_be_told_apart_on_the_buttons_and_in_the_text(mail, phone):
    start = "Run the migration tonight, once the backup has been verified, against the database of "
    ask(mail, to=ME, choices=[start + "staging", start + "production"], body="x" * 5000)
    (push,) = phone.pushes()
    assert labels(push) == ["1. Run the m…staging", "2. Run the m…production"]
    assert f"1. {start}staging\n2. {start}production" in push["message"]
    assert wording.told_apart(["x" * 80 + "1", "x" * 80 + "2", "no"], 30) == [
        *(f"{'x' * 9}…{'x' * 10}{n}" for n in "12"),
        "no",
    ]


@rule("phone 2")
def test_a_push_with_buttons_shows_one_question_and_a_burst_brings_them_in_turn(mail, phone):
    few = [ask(mail, f"a:dev-{n}", ME, choices=CHOICES)[:8] for n in range(2)]
    pushes = phone.pushes()
    assert [[each for each in few if each in json.dumps(push)] for push in pushes] == [[each] for each in few]
    for push in pushes:
        phone.taps(push, "Keep it")
    for _ in range(3):
        done_task(mail)  # Their buttons are left alone, which must not keep those of a question back.
    phone.pushes()
    many = [ask(mail, f"a:qa-{n}", ME, choices=CHOICES)[:8] for n in range(5)]
    burst, *singles = phone.pushes()
    assert (burst["actions"], all(each in burst["message"] for each in many), len(singles)) == ([], True, 3)
    phone.taps(singles[0], "Keep it")
    confirmation, fourth = phone.pushes()
    assert (confirmation["actions"], fourth["actions"][0]["body"][:8]) == ([], many[3])


def through_firebase(push):
    """The message that ntfy's server builds for Firebase, as Go serializes it."""

    def serialized(value):
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return text.replace("<", "\\u003c").replace(">", "\\u003e").replace("&", "\\u0026")

    topic, actions = URL.rpartition("/")[2], [{"id": "x" * 10, **action} for action in push["actions"]]
    data = {"id": "x" * 12, "time": "1" * 10, "event": "message", "topic": topic, "sequence_id": "x" * 16}
    data |= {"priority": "4", "tags": "agent-mail", "click": "", "icon": "", "content_type": "", "encoding": ""}
    data |= {"title": push["title"], "message": push["message"], "actions": serialized(actions)}
    alert = {"title": push["title"], "body": push["message"].encode()[:97].decode(errors="ignore") + "..."}
    apple = {"payload": {"aps": {"alert": alert, "mutable-content": 1}, **data}}
    return serialized({"topic": topic, "data": data, "android": {"priority": "high"}, "apns": apple}).encode()


@rule("phone 2")
@pytest.mark.parametrize("char", ["x", "é", "界", "😀", "<", '"'])
@pytest.mark.parametrize("count", [1, 2, 30])
def test_a_push_fits_through_firebase_whole_and_keeps_its_id_and_choices(mail, phone, char, count):
    choices = [char * 199 + str(n) for n in range(6)]
    for _ in range(count):
        ask(mail, "a:" + "d" * 40, ME, char * 1000, body=char * 9000, choices=choices, default_action=char * 500)
    pushes = phone.pushes()
    assert len(pushes) == {1: 1, 2: 2, 30: 4}[count]
    for push in pushes:
        assert len(through_firebase(push)) <= 4000
        assert (push["message"].endswith("YOUR ANSWER"), "\n6. " in push["message"]) == (True, True)


@rule("phone 5")
def test_the_alarm_is_moved_on_while_work_is_open_and_cancelled_when_it_is_paused_or_closed(mail, phone, clock):
    phone.keep_alarm()
    assert phone.topic.sent == []
    task = assign(mail)
    for _ in range(59):
        phone.keep_alarm()
        clock.passes(60)
    first, moved = phone.topic.sent
    assert (first, first["delay"]) == (moved, "3600s")
    mail.pause()
    phone.keep_alarm()
    assert phone.topic.cancelled == []  # More work may be about to begin.
    clock.passes(60)
    phone.keep_alarm(), phone.keep_alarm()
    assert phone.topic.cancelled == [first["sequence_id"]]
    mail.pause(off=True)
    phone.keep_alarm()
    mail.resolve("a:lead", task)
    phone.keep_alarm(is_last=True)
    assert (len(phone.topic.sent), len(phone.topic.cancelled)) == (3, 2)


@rule("phone 5")
@pytest.mark.parametrize("ending", ["pause", "resolve", "retract"])
@pytest.mark.parametrize("has_relay", [False, True])
def test_the_end_of_the_last_work_starts_a_relay_to_cancel_the_alarm_unless_one_runs(mail, phone, ending, has_relay):
    other, last = ask(mail, "a:lead", "a:dev"), ask(mail, "a:lead", "a:dev", subject="last")
    phone.keep_alarm()
    if has_relay:
        sql(mail, f"UPDATE phones SET courier = '{process.name(os.getpid())}'")
    mail.resolve("a:lead", other)
    assert phone.started == []
    mail.pause() if ending == "pause" else getattr(mail, ending)("a:lead", last)
    assert phone.started == ([] if has_relay else [["_phone", ME]])


@rule("phone 5")
def test_an_older_server_gets_no_alarm_and_the_test_says_so(mail, phone, monkeypatch):
    assert codes(mail.phone(ME, test=True)) == []
    monkeypatch.setattr(Topic, "replaces_scheduled", lambda _: False)
    assign(mail)
    phone.keep_alarm()
    assert (phone.topic.sent, codes(mail.phone(ME, test=True))) == ([], ["no_alarm"])


@rule("phone 5")
def test_the_relay_outlasts_a_wait_by_minutes_and_stays_while_a_harness_runs(mail, phone, clock, monkeypatch):
    def lives(agent):
        with phone.session.reading() as now:
            return relay.shows_life(phone.session, agent, now)

    monkeypatch.setattr(phone.session, "has_alerts", lambda: False)
    mail.watch("a:lead", 0), hook(mail, "start"), mail.join("a:qa")
    clock.passes(290)
    assert [lives(agent) for agent in ("a:lead", "a:dev", "a:qa")] == [True, True, False]
    clock.passes(20), hook(mail, "end")
    assert [lives(agent) for agent in ("a:lead", "a:dev")] == [False, False]


@rule("phone 4")
@pytest.mark.parametrize("pressing_share", [0, 0.1, 1])
def test_a_day_of_constant_pushes_stays_inside_the_limit_and_lasts_until_its_end(pressing_share):
    left, last_sent, last_pressing = 250, -times.DAY, 0
    for minute in range(24 * 60):
        now = minute * times.MINUTE
        left -= now % line.MOVE_EVERY == 0
        is_pressing = minute % 10 < 10 * pressing_share
        gap = line.gap(250, left, now, is_pressing)
        if gap is not None and now - last_sent >= gap:
            left, last_sent = left - 1, now
            last_pressing = now if is_pressing else last_pressing
    assert (left >= 19, last_sent > 22 * times.HOUR) == (True, True)
    assert last_pressing > 22 * times.HOUR or not pressing_share


@rule("phone 4")
def test_a_flood_of_mail_is_merged_and_does_not_delay_a_question(mail, phone, clock):
    phone.topic.limit = 60
    clock.now += line.until_tomorrow(clock.now)
    for n in range(30):
        send(mail, to=ME, subject=f"news {n}")
        phone.pushes()
    assert len(phone.topic.sent) == 13
    question = ask(mail, to=ME)
    (push,) = phone.pushes()
    assert (push["title"], question[:8] in push["message"]) == ("18 things need you", True)


@rule("phone 4")
def test_a_server_that_only_refuses_is_left_alone_for_an_hour(mail, phone, clock):
    phone.topic.limit = None
    ask(mail, to=ME)
    phone.pusher.note_refusal(clock.now)
    clock.passes(3599)
    assert (phone.pushes(), phone.pusher.shortage(clock.now)) == ([], ntfy.USED_UP)
    clock.passes(2)
    assert (len(phone.pushes()), phone.pusher.shortage(clock.now)) == (1, None)


@rule("person 6")
def test_a_phone_counts_only_while_something_runs_and_a_persons_watch_for_a_minute(mail, phone, clock, monkeypatch):
    monkeypatch.setattr(phone.session, "has_alerts", lambda: False)  # No watch is to start a relay here.
    receipt = send(mail, to=ME, blocks="none")
    assert (receipt["unreachable"], codes(receipt)) == (ME, ["person_unreachable"])
    assert not {"unreachable", "notices"} & {*receive(mail, "a:lead", timeout=0, after=receipt)}
    mail.watch(ME, 0)
    clock.passes(59)
    assert "unreachable" not in send(mail, to=ME, blocks="none")
    clock.passes(2)
    assert "unreachable" in send(mail, to=ME, blocks="none")
    sql(mail, "UPDATE phones SET courier = 'elsewhere/1/1', claimed_until = ?", clock.now + times.MINUTE)
    assert "unreachable" not in send(mail, to=ME, blocks="none")
    sql(mail, "UPDATE phones SET failure = 'the server answered 403'")
    assert "answered 403" in receive(mail, "a:lead", after=send(mail, to=ME, blocks="none"))["notices"][0]["message"]


@rule("person 6")
def test_a_phone_counts_when_the_askers_hook_is_about_to_keep_a_watch(mail, phone):
    hook(mail, "start")
    mail.caller["conversations"] = ["a:dev"]
    assert "unreachable" in send(mail, "a:dev", ME, blocks="halted")
    hook(mail, "start", watched=True)
    assert "unreachable" not in send(mail, "a:dev", ME, blocks="halted")
