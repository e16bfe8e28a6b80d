"""What only real processes can show of `receive`, `--wait` and tasks. tests/rules has their rules."""

import json
import signal
import subprocess

import pytest
from support import column, kill, linux_only, posix_only, result_of, rule, still_blocked, until

SEND = ("send", "--from", "a:dev", "--to", "a:lead", "--subject", "s")


@rule("inbox 6")
def test_receive_prints_one_lean_line_and_each_more_runs_as_printed(box):
    body = "é\n" * 6000
    box.ok("send", "--from", "a:lead", "--to", "a:dev", "--subject", "s", "--body=-", input=body.encode())
    done = box.run("receive", env={"AGENT_MAIL_ID": "a:dev"})
    assert len(done.stdout) <= 8000 and done.stdout.count(b"\n") == 1 and b"null" not in done.stdout
    parts = json.loads(done.stdout)["mail"]
    while "more" in parts[-1]:
        parts += box.shell(parts[-1]["more"])["mail"]
    assert "".join(column(parts, "body")) == body


@rule("inbox 12")
def test_a_waiting_receive_is_armed_sleeps_through_quiet_mail_and_then_delivers(box):
    waiting = box.armed("a:dev", "receive", "a:dev", "--wait")
    box.send("a:lead", "a:dev", "first", "--quiet")
    assert still_blocked(waiting) and box.status()["watch_state"] == "armed"
    box.send(subject="second")
    assert column(result_of(waiting)["mail"]) == ["first", "second"]
    assert (box.status()["watch_state"], box.status()["unread"]) == ("released", 0)
    assert box.send("a:dev", "a:lead")["next"] == ["agent-mail receive a:dev --wait"]
    assert box.receive("a:dev", "--wait", "--timeout", "0.1")["mail"] == []


@rule("inbox 12")
def test_an_exchange_takes_one_call_a_message(box):
    asking = box.armed("a:dev", *SEND, "--blocks", "halted", "--wait")
    (question,) = box.receive("a:lead", "--wait")["mail"]
    answering = box.armed("a:lead", "reply", "a:lead", question["id"], "--body", "yes", "--wait")
    answered = result_of(asking)
    assert (answered["id"], column(answered["mail"], "body")) == (question["id"], ["yes"])
    box.ok("reply", "a:dev", answered["mail"][0]["id"], "--body", "done", "--resolve")
    assert (column(result_of(answering)["mail"], "body"), box.ok("open")["total"]) == (["done"], 0)


@rule("inbox 12")
def test_two_agents_that_wait_on_each_other_both_return(box):
    box.ok("status")
    both = [
        box.start("send", "--from", a, "--to", b, "--subject", a, "--wait") for a, b in (("a:x", "a:y"), ("a:y", "a:x"))
    ]
    assert [column(result_of(process)["mail"]) for process in both] == [["a:y"], ["a:x"]]


@rule("inbox 12")
def test_a_send_killed_while_it_waits_stays_sent_and_its_retry_repeats_nothing(box):
    kill(box.armed("a:dev", *SEND, "--key", "k", "--wait"))
    retry = box.ok(*SEND, "--key", "k", "--timeout", "0")
    assert (retry["duplicate"], column(box.receive("a:lead")["mail"], "id")) == (True, [retry["id"]])


@rule("inbox 1")
@linux_only
@pytest.mark.parametrize("verb", ["read", "receive"])
def test_mail_stays_unread_when_the_pipes_reader_leaves_without_it(box, verb):
    box.plant(12, body="x" * 2400)
    done = box.run("-c", f"agent-mail {verb} a:dev | head -c 5", program=["/bin/sh"])
    assert (json.loads(done.stderr)["code"], box.status()["unread"]) == ("output_failed", 12)
    box.run("-c", f"agent-mail {verb} a:dev | cat", program=["/bin/sh"])
    assert box.status()["unread"] < 12


@rule("inbox 5")
def test_inside_a_harness_read_stops_at_the_budget_unless_it_is_given_a_limit(box):
    box.plant(20, body="x" * 2600)
    for variable in ("CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI"):
        done = box.run("read", "a:dev", env={variable: "1"})
        assert (len(json.loads(done.stdout)), len(done.stdout) <= 8000) == (2, True)
    assert len(box.ok("read", "a:dev", "--limit", "5", env={"CLAUDECODE": "1"})) == 5
    assert len(box.read()) == 9


@rule("calls 14")
def test_invisible_characters_are_escaped_in_all_output_and_decode_exactly(box):
    text = "a\x9b\u202e\U000e0041\u200bz"
    box.plant(subject=text, body=text)
    box.plant(to="a:qa", subject=text, body=text)  # A hook takes the mail that it shows.
    event = b'{"hook_event_name": "PostToolUse", "session_id": "c"}'
    calls = (["search"], ["watch", "a:dev"], ["hook", "claude", "--as", "a:qa"], ["receive", "a:dev"], ["read", text])
    outputs = [(done := box.run(*words, input=event)).stdout + done.stderr for words in calls]
    assert all(raw.isascii() and b"202e" in raw for raw in outputs)
    assert json.loads(outputs[3])["mail"][0]["body"] == text


@rule("calls 8")
def test_describe_short_teaches_the_loop_and_both_forms_state_the_intervals_in_force(box):
    env = {"AGENT_MAIL_RETURN_SECONDS": "7,70,700"}
    short, whole = (box.run("describe", *flags, env=env).stdout.decode() for flags in (["--short"], []))
    assert len(short.encode()) <= 2500
    assert all(word in short for word in ("receive --wait", "<<'EOF'", "--blocks", "resolve", "assign", "report"))
    assert all(
        "7, 70 or 700 seconds" in text and "15" not in text.split("knocks again")[1][:40] for text in (short, whole)
    )
    assert b"usage: agent-mail hook" in box.run("hook", "claude", "--help").stdout


@rule("tasks 6")
def test_of_16_processes_that_race_for_a_pool_task_exactly_one_gets_it(box):
    box.send("a:lead", ",".join(f"a:worker-{n}" for n in range(16)))
    task = box.ok("assign", "--from", "a:lead", "--to", "a:*", "--subject", "s")["id"]
    racers = [box.start("report", f"a:worker-{n}", task, "--state", "working") for n in range(16)]
    answers = [json.loads(b"".join(racer.communicate(timeout=90))) for racer in racers]
    (winner,) = [answer["sender"] for answer in answers if "error" not in answer]
    assert [(answer["code"], answer["assignee"]) for answer in answers if "error" in answer] == [("taken", winner)] * 15


@rule("tasks 4")
def test_a_killed_assignees_task_wakes_the_assigner(box):
    task = box.ok("assign", "--from", "a:lead", "--to", "a:dev", "--subject", "job")["id"]
    box.receive()
    worker = box.armed("a:dev", "report", "a:dev", task, "--state", "working", "--wait")
    lead = box.armed("a:lead", "receive", "a:lead", "--wait")
    assert still_blocked(lead)
    kill(worker)
    assert "lost its assignee" in result_of(lead)["mail"][0]["body"]


@rule("inbox 12")
@posix_only
def test_a_terminated_wait_is_stale(box):
    waiting = box.armed("a:qa", "receive", "a:qa", "--wait", stdout=subprocess.DEVNULL)
    kill(waiting, signal.SIGTERM)
    until(lambda: box.status("a:qa")["watch_state"] == "stale")
