"""Against a real ntfy server. No real phone was tried: the tests make the requests that its buttons hold."""

import json
import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest
from servers import TOPIC, Ntfy
from support import column, kill, linux_only, local_only, result_of, rule, still_blocked, until

from agent_mail.system import process

CHOICES = ("--choice", "Drop it", "--choice", "Keep it", "--choice", "Ask", "--choice", "Later")


@pytest.fixture
def ntfy(box, request):
    kind = getattr(request, "param", "open")
    settings = {"NTFY_VISITOR_MESSAGE_DAILY_LIMIT": "2"} if kind == "limited" else {}
    server = Ntfy(box.folder, kind in ("closed", "write-only"), **settings)
    if server.token:
        server.admin("access", "everyone", f"{TOPIC}-answers" if kind == "closed" else TOPIC, "write-only")
        box.ok("status")
        (box.db.parent / "ntfy-token").touch(0o600)
        (box.db.parent / "ntfy-token").write_text(server.token + "\n")
    assert "leaves_machine" in column(box.ok("phone", "human:me", f"{server.url}/{TOPIC}")["notices"], "code")
    yield server
    box.close()
    box.sql("DELETE FROM phones")  # That ends the relay.
    server.stop()


def pushes(ntfy, count, seconds=40):
    return until(lambda: len(found := ntfy.pushes()) >= count and found, seconds)


def told(ntfy, text):
    """The push that says this."""
    return until(lambda: [push for push in ntfy.pushes() if text in push["message"]], 60)[0]


@rule("phone 2")
@pytest.mark.parametrize("ntfy", ["open", "closed", "write-only"], indirect=True)
def test_a_question_is_pushed_once_and_its_button_wakes_the_asker_once(box, ntfy):
    for n in range(4):
        box.watch(f"a:idle-{n}", env={"AGENT_MAIL_ID": f"a:idle-{n}"})
    asker = box.armed("a:dev", "receive", "a:dev", "--wait")
    question = box.ask("a:dev", "human:me", *CHOICES, "--body", "é" * 9000, "--default-action", "keep")["id"]
    (push,) = pushes(ntfy, 1)
    assert all(
        text in push["message"] for text in (question[:8], "a:dev is halted", "gate?", "ééé", "keep", "4. Later")
    )
    assert column(push["actions"], "label") == ["Drop it", "Keep it", "Ask"]
    assert len(push["message"].encode()) < 4096 and "tk_" not in json.dumps(push)
    button = push["actions"][1]
    for forged in (f"{question[:8]} 1 #guess", f"{question[:8]} yes", "hello", push["message"]):
        assert ntfy.tap({**button, "body": forged}) == 200
    assert still_blocked(asker)
    assert ntfy.tap(button) == ntfy.tap(button) == 200
    (answer,) = result_of(asker)["mail"]
    assert (answer["from"], answer["body"], "via" in answer) == ("human:me", "Keep it", False)
    told(ntfy, "Sent to a:dev: Keep it")
    assert box.receive()["mail"] == []
    assert [each["id"] for each in ntfy.pushes() if each["actions"]] == [push["id"]]
    for words in (["status"], ["brief", "human:me"], ["doctor"], ["open"], ["view"], ["phone", "human:me"]):
        assert not any(secret in box.run(*words).stdout for secret in (b"/team", b"tk_"))


@rule("phone 3")
@pytest.mark.parametrize("ntfy", ["open", "closed"], indirect=True)
def test_a_typed_answer_given_while_nothing_ran_is_picked_up_later_once(box, ntfy):
    if not ntfy.token:
        assert box.ok("phone", "human:me", "--typed")["typed_answers"] is True
    question = box.ask("a:dev", "human:me")["id"]
    assert ntfy.type(f"{question[:8]}: use port 8080") == 200
    assert column(box.receive("a:dev", "--timeout", "30")["mail"], "body") == ["use port 8080"]
    until(lambda: box.value("SELECT heard FROM phones"))
    box.sql("UPDATE phones SET cursor = 'all', heard = NULL, courier = NULL, claimed_until = 0")
    watch = box.watch("a:dev")
    until(lambda: box.value("SELECT heard FROM phones"))
    assert still_blocked(watch)


@rule("phone 4")
def test_a_push_is_retried_after_an_outage_which_shows_and_delays_no_mail(box, ntfy):
    ntfy.stop()
    watch = box.watch("a:qa")
    box.watch("a:idle")
    for n in range(8):
        box.ask(f"a:asker-{n}", "human:me")
    until(lambda: b"push_failed" in box.run("doctor").stdout)
    assert b"cannot be reached" in box.run("view").stdout
    assert "team" not in box.fails("phone", "human:me", "--test")["error"]
    box.send(to="a:qa")
    assert result_of(watch)["count"] == 1
    ntfy.start()
    (push,) = pushes(ntfy, 1, 90)
    assert (push["title"], push["message"].count("is halted")) == ("8 questions need you", 8)
    until(lambda: box.run("doctor").returncode == 0)


@rule("phone 1")
def test_one_reminder_an_hour_covers_all_who_stay_halted(box, ntfy):
    box.ask("a:one", "human:me"), box.ask("a:two", "human:me"), box.ask("a:calm", "human:me", blocks="none")
    watch = box.watch("a:idle")
    pushes(ntfy, 1)
    until(lambda: box.value("SELECT last_push FROM phones"))
    box.sql("UPDATE phones SET last_push = last_push - 3500 * 1000000")
    time.sleep(6)
    assert len(ntfy.pushes()) == 1
    box.sql("UPDATE phones SET last_push = last_push - 100 * 1000000")
    reminder = pushes(ntfy, 2)[1]["message"]
    assert ("a:one" in reminder, "a:two" in reminder, "a:calm" in reminder) == (True, True, False)
    kill(watch)
    until(lambda: box.value("SELECT courier IS NULL FROM phones"))


@rule("phone 6")
@local_only
def test_changing_the_topic_tells_the_old_one_and_bad_addresses_are_refused(box, ntfy):
    box.ok("phone", "human:me", f"{ntfy.url}/{TOPIC}2", "--test")
    assert ("replaced" in ntfy.pushes()[0]["title"], len(ntfy.pushes(f"{TOPIC}2"))) == (True, 1)
    for url in ("ftp://host/t", f"{ntfy.url}/t/", f"{ntfy.url}/t?auth=x", "http://me:secret@127.0.0.1/t", "secret"):
        error = box.fails("phone", "human:me", url)
        assert (error["code"], "secret" in error["error"]) == ("invalid_value", False)
    assert box.ok("phone", "human:me", "--off")["phone"] is False
    assert box.fails("phone", "human:me", "--test")["code"] == "not_found"


@rule("phone 1", "phone 2", "phone 3")
@pytest.mark.parametrize("ntfy", ["closed"], indirect=True)
def test_a_team_is_run_from_the_phone(box, ntfy):
    task = box.ok("assign", "--from", "human:me", "--to", "a:dev", "--subject", "Ship it")["id"]
    box.ok("report", "a:dev", task, "--state", "done", "--body", "All 12 tests pass")
    box.send("a:lead", "human:me", "All finished")
    lead = box.armed("a:lead", "receive", "a:lead", "--wait")
    accept = told(ntfy, "All 12 tests pass")["actions"][0]
    assert (accept["label"], ntfy.tap(accept)) == ("Accept", 200)
    until(lambda: box.ok("tasks")["total"] == 0)
    for text in ("pause", "a:lead, " + "long " * 1000, "A:lead start on billing", "Status"):
        assert ntfy.type(text) == 200
    assert column(result_of(lead)["mail"]).count("start on billing") == 1
    for text in ("All finished", "Accepted: Ship it", "Not sent: It came as a file", "Paused: everyone."):
        told(ntfy, text)


def kill_everything(box, watch):
    """As a reboot does. The relay is the watch's child, in a session of its own."""
    relay = box.value("SELECT courier FROM phones")
    os.kill(watch.pid, signal.SIGSTOP)
    os.kill(int(relay.split("/")[1]), signal.SIGKILL)
    kill(watch)
    until(lambda: not process.lives(relay))


@rule("person 6", "phone 5")
@linux_only
@local_only
def test_the_phone_rings_once_when_every_process_is_killed_and_not_after_a_pause(box, ntfy):
    box.ok("assign", "--from", "a:lead", "--to", "a:dev", "--subject", "job")
    watch = box.watch("a:idle")
    until(lambda: box.value("SELECT alarm_at FROM phones"))
    (first,) = ntfy.scheduled()
    box.sql("UPDATE phones SET alarm_at = alarm_at - 1801 * 1000000")
    until(lambda: box.value("SELECT alarm_at FROM phones") > (time.time() + 1800) * 1e6 + 60e6)
    (moved,) = ntfy.scheduled()
    assert (moved["id"] != first["id"], ntfy.pushes()) == (True, [])
    assert "unreachable" not in box.ask("a:qa", "a:lead", blocks="none")
    kill_everything(box, watch)
    assert box.ask("a:qa", "a:lead", blocks="none")["unreachable"] == "human:operator"
    ntfy.pass_time(3600)
    assert column(pushes(ntfy, 1), "title") == ["The team has gone silent"]
    box.sql("UPDATE phones SET alarm_at = alarm_at - 3600 * 1000000")
    watch = box.watch("a:idle")
    until(ntfy.scheduled)
    box.ok("pause")
    kill(watch)
    until(lambda: box.value("SELECT courier IS NULL FROM phones"))
    assert (ntfy.scheduled(), len(ntfy.pushes())) == ([], 1)


@rule("phone 5")
@linux_only
@local_only
def test_a_pause_cancels_the_alarm_though_every_process_is_dead(box, ntfy):
    box.ok("assign", "--from", "a:lead", "--to", "a:dev", "--subject", "job")
    watch = box.watch("a:idle")
    until(lambda: box.value("SELECT alarm_at FROM phones"))
    kill_everything(box, watch)
    assert len(ntfy.scheduled()) == 1
    box.ok("pause")
    until(lambda: box.value("SELECT courier IS NULL FROM phones"))
    assert (ntfy.scheduled(), ntfy.pushes()) == ([], [])


@rule("phone 4")
@local_only
@pytest.mark.parametrize("ntfy", ["limited"], indirect=True)
def test_a_day_that_is_used_up_is_named_and_what_waits_is_pushed_the_next(box, ntfy):
    assert [ntfy.request(f"{ntfy.url}/other", "x")[0] for _ in range(3)] == [200, 200, 429]
    assert "used up, until midnight UTC" in box.fails("phone", "human:me", "--test")["error"]
    box.sql("UPDATE phones SET failure = NULL")
    box.ask("a:dev", "human:me")
    box.watch("a:idle")
    until(lambda: b"used up" in box.run("doctor").stdout)
    assert box.sql("SELECT * FROM alerts") == []  # No push was even tried.
    ntfy.stop()
    ntfy.start()  # It has forgotten its counts.
    told(ntfy, "a:dev is halted")


@rule("phone 6", "phone 7")
@local_only
@pytest.mark.parametrize("ntfy", ["closed"], indirect=True)
def test_a_short_name_is_taken_only_while_the_server_keeps_strangers_from_reading_it(box, ntfy):
    ntfy.admin("access", "everyone", "public", "read-only")
    assert box.fails("phone", "human:me", f"{ntfy.url}/public")["code"] == "invalid_value"
    assert box.ok("phone", "human:me", f"{ntfy.url}/a", "--test")["typed_answers"] is True
    box.sql("DELETE FROM ntfy_tokens")  # As after an upgrade.
    box.ask("a:dev", "human:me")
    box.watch("a:idle")
    until(lambda: [push for push in ntfy.pushes("a") if "gate?" in push["message"]], 60)
    assert ntfy.pushes("public") == []


@rule("phone 6")
@local_only
def test_a_made_topic_is_printed_in_words_too_and_gets_the_pushes(box, ntfy):
    url = box.ok("phone", "human:other", ntfy.url, "--test")["url"]
    assert url.encode() in box.run("phone", "human:other", ntfy.url, "--text").stdout
    assert (len(ntfy.pushes(url.rpartition("/")[2])), ntfy.pushes()) == (1, [])


@rule("phone 7")
@local_only
def test_a_push_about_failing_turns_has_the_kind_of_failure_and_the_log_but_no_output(box, ntfy):
    box.ok("phone", "human:me", "--typed")
    box.send()
    program = [sys.executable, "-c", "raise SystemExit('token ' + 'hunter' + '2')"]
    box.start("run", "a:dev", "--", *program, env={"AGENT_MAIL_RETURN_SECONDS": "1,1,1"})
    push = told(ntfy, "failed with status 1")
    assert "hunter2" in Path(re.search("output: (.*)", push["message"])[1]).read_text()
    ntfy.type("status")
    told(ntfy, "Last 24 hours")
    assert "hunter2" not in json.dumps(ntfy.pushes())
