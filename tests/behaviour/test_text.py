"""`--text`, AGENT_MAIL_FORMAT and `--help`."""

import contextlib
import json
import os
import re
import unicodedata

import pytest
from support import ago, column, local_only, posix_only, rule

ODD = "日本語のページング 🎉 \x9b31m\u202e\ttab\nID  forged " + "and a long tail " * 8 + "END"
TEXT = {"AGENT_MAIL_FORMAT": "text"}


def text(box, *words, columns=80, status=0, **options):
    done = box.run(*words, "--text", env={"COLUMNS": str(columns)}, **options)
    assert (done.returncode, done.stderr) == (status, b""), done
    return done.stdout.decode()


def cells(line):
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in line)


def on_terminal(box, *words, env=None):
    ours, theirs = os.openpty()
    process = box.start(*words, env=env, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error.
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    process.wait(60)
    return shown.decode()


@rule("calls 11", "calls 13", "calls 14")
@local_only
@pytest.mark.parametrize("columns", [80, 120])
def test_every_command_says_what_happened_within_the_width(box, columns):
    box.plant(to="web:old", created=ago(days=40), subject="\x1b[2J" + ODD, body="\x1b]0;title\x07")
    question = box.ask("web:api", "web:lead", "--choice", "Keep", "--choice", ODD[:40], subject=ODD)["id"]
    task = box.ok("assign", "--from", "web:lead", "--to", "web:api", "--subject", ODD, "--due", "3h")["id"]
    asked, given = question[:8], task[:8]
    steps = [
        (["join", "web:api", "--coordinator", "web:lead", "--note", ODD], "web:api reports to web:lead"),
        (["send", "--from", "web:api", "--to", "web:lead,web:db", "--subject", ODD], "to web:lead, web:db"),
        (["assign", "--from", "web:lead", "--to", "web:db", "--subject", ODD, "--after", task], "web:db is waiting"),
        (["watch", "web:api", "--once"], "1 message for web:api"),
        (["receive", "web:api"], f"report web:api {given} --state done"),
        (["read", "web:lead", "--envelope"], "1. Keep"),
        (["read", "web:old"], "\\x1b]0;title\\x07"),
        (["reply", "web:lead", question, "--choice", "1"], "to web:api"),
        (["report", "web:api", task, "--state", "blocked", "--on", question], f"Task {given} is blocked"),
        (["report", "web:api", task, "--state", "working", "--timeout", "0"], "Picked option: 1"),
        (["escalate", "web:api", question], "web:lead -> human:operator"),
        (["open"], f"{asked}  halted"),
        (["open", "web:api"], "web:api has asked"),
        (["tasks"], "due in 2h5"),
        (["status"], "REPORTS TO"),
        (["brief", "web:lead"], asked),
        (["search", "tail"], "40d ago"),
        (["ack", "web:lead", "--all"], "Acked 1 message"),
        (["resolve", "web:api", question], f"{asked} was resolved by web:api"),
        (["retract", "web:lead", task], "had it: web:api"),
        (["leave", "web:db", "--successor", "web:api"], "web:api takes over"),
        (["log"], "escalated"),
        (["pause", "web:api"], "Paused: web:api"),
        (["status"], "It was paused"),
        (["pause", "--off"], "No agent is paused"),
        (["phone", "human:operator"], "has no phone"),
        (["backup", "saved.db"], "Saved"),
        (["cleanup", "--older-than", "30", "--dry-run"], "would delete 1 message"),
        (["cleanup", "--older-than", "30"], "Deleted 1 message"),
        (["restore", "saved.db"], "Restored"),
        (["setup", "claude", "--dry-run"], "claude: would change"),
        (["describe"], "schema_version"),
        (["describe", "send"], "--blocks"),
        (["describe", "--short"], "receive --wait"),
        (["view", "--once"], "web:api"),
    ]
    for words, fact in steps:
        shown = text(box, *words, columns=columns)
        assert fact in shown, shown
        assert not re.search(r'[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|(?m:^ID  forged|^[\[{]")', shown.replace("\r", ""))
        may_be_copied = ("agent-mail ", "Note: ", box.folder.name)
        lines = [line for line in shown.splitlines() if not any(sign in line for sign in may_be_copied)]
        assert [line for line in lines if cells(line) > columns] == []


@rule("calls 11")
@local_only
def test_doctor_words_each_finding_with_its_fix_and_keeps_its_status(box):
    box.db.parent.mkdir()
    box.db.write_bytes(b"these are my notes\n" * 100)
    findings = json.loads(box.run("doctor").stdout)["findings"]
    shown = text(box, "doctor", status=1, columns=2000)
    assert findings and "Nothing is wrong" not in shown
    for finding in findings:
        assert f"{finding['message']}\n  Fix: {finding['fix']}" in shown


@rule("calls 11")
def test_the_flag_may_come_first_and_is_no_flag_where_it_is_text(box):
    assert box.run("--text", "tasks").stdout == b"No tasks.\n"
    assert box.send(subject="--text")["subject"] == "--text"
    assert column(box.ok("search", "--", "--text")) == ["--text"]


@rule("calls 12")
@posix_only
def test_the_variable_counts_only_on_a_terminal_outside_a_harness(box):
    nothing = {"tasks": [], "total": 0}
    assert on_terminal(box, "tasks", env=TEXT) == "No tasks.\r\n"
    assert "Error: " in on_terminal(box, "tsaks", env={"AGENT_MAIL_FORMAT": "Text "})
    assert box.ok("tasks", env=TEXT) == nothing
    for env in ({}, {"AGENT_MAIL_FORMAT": "json"}, {**TEXT, "CLAUDECODE": "1"}, {**TEXT, "CODEX_THREAD_ID": "t"}):
        assert json.loads(on_terminal(box, "tasks", env=env)) == nothing
    assert json.loads(on_terminal(box, "tasks", env={"AGENT_MAIL_FORMAT": "txt"}))["code"] == "invalid_setting"
    assert box.ok("tasks", env={"AGENT_MAIL_FORMAT": "txt"}) == nothing


@rule("calls 12")
@posix_only
@local_only
def test_a_persons_own_commands_print_words_on_a_terminal_and_json_for_a_program(box):
    for words in (["setup", "claude", "--dry-run"], ["receive", "human:me"]):
        assert not on_terminal(box, *words).startswith("{")
        assert box.ok(*words)
    for env in ({"AGENT_MAIL_FORMAT": "json"}, {"CLAUDECODE": "1"}):
        assert json.loads(on_terminal(box, "receive", "human:me", env=env))["mail"] == []


@rule("inbox 8")
def test_a_model_that_gives_no_name_gets_short_ids_and_steps_without_it(box):
    shell = {"CLAUDE_CODE_SESSION_ID": "c1"}
    box.ok("join", "a:dev", env=shell)
    question = box.ask("a:qa", "a:dev")["id"]
    assert box.ok("brief", env=shell)["owes"][0]["id"] == question[:8]
    assert box.ok("brief", "a:dev", env=shell)["owes"][0]["id"] == question
    assert "a:dev" in box.ok("send", "--to", "a:qa", "--subject", "s", env=shell)["unread_means"]
    assert box.ok("receive", env=shell)["mail"][0]["to_answer"] == f"agent-mail reply {question[:8]} --body TEXT"


@rule("calls 13")
def test_columns_line_up_after_wide_characters_and_long_names_leave_ids_whole(box):
    (first,) = box.plant(subject="日本語", created=ago(hours=5, minutes=12, seconds=5), sender="a:" + "x" * 150)
    box.plant(subject="plain")
    head, *rows = text(box, "search", "--fields", "subject,type").splitlines()
    assert [cells(row.partition("direct")[0]) for row in rows] == [head.index("TYPE")] * 2
    last = text(box, "search").splitlines()[-1]
    assert last.startswith(f"{first[:8]}  5h1") and last.endswith("日本語") and cells(last) <= 80


@rule("calls 13")
@pytest.mark.parametrize("words", [["receive"], ["read"], ["read", "--fields", "subject,body"]])
def test_mail_that_becomes_read_is_shown_whole(box, words):
    body = "\n\n".join(f"line{number} " + "語x" * 60 for number in range(5))
    box.send("a:lead", "a:dev", "word " * 30 + "END", "--body", body)
    shown = "".join(text(box, *words, "a:dev", columns=40).split())
    assert "".join(body.split()) in shown and "word" * 30 + "END" in shown
    assert box.read() == []


@rule("calls 13")
def test_a_thread_reads_as_a_conversation(box):
    first = box.send("a:lead", "a:dev", "Plan", "--body", "Which?")["id"]
    second = box.ok("reply", "a:dev", first, "--body", "This one.")["id"]
    shown = re.sub(r"just now|\w+ ago", "THEN", text(box, "read", "a:lead", "--thread", first))
    assert shown.splitlines() == [
        f"a:lead -> a:dev  ({first[:8]}, THEN)",
        "  Plan",
        "    Which?",
        "",
        f"a:dev -> a:lead  ({second[:8]}, THEN)",
        "    This one.",
    ]


@rule("calls 13")
def test_the_command_for_the_rest_of_a_long_body_runs_as_printed(box):
    box.ok(
        "send", "--from", "a:lead", "--to", "a:dev", "--subject", "s", "--body", "-", input=b"word\n" * 1500 + b"END"
    )
    start = text(box, "receive", "a:dev", columns=30)
    (command,) = re.findall(r"The rest: agent-mail (.*)", start)
    assert "END" not in start and b"    END\n" in box.run(*command.split()).stdout


@rule("calls 13")
@posix_only
def test_colour_needs_a_terminal_and_no_no_color(box):
    box.ask()
    assert "\x1b[31mhalted\x1b[0m" in on_terminal(box, "open", "--text")
    for shown in (on_terminal(box, "open", "--text", env={"NO_COLOR": "1"}), text(box, "open")):
        assert "halted" in shown and "\x1b" not in shown


@rule("calls 11")
def test_an_error_is_a_sentence_with_its_fix(box):
    done = box.run("send", "--from", "A:x", "--to", "a:y", "--text")
    assert (done.returncode, done.stdout) == (2, b"")
    assert done.stderr.decode().splitlines() == [
        "Error: Invalid agent identity 'A:x' for --from. Did you mean a:x?",
        "Error: Missing --subject. It is required.",
    ]
    assert box.run("sned", "--text").stderr == b"Error: Unknown command 'sned'. Did you mean send?\n"


@rule("calls 11")
def test_fields_choose_the_columns(box):
    box.ask()
    assert text(box, "status", "--fields", "owes,agent").split() == ["OWES", "AGENT", "0", "a:dev", "1", "a:lead"]
    shown = text(box, "open", "a:lead", "--fields", "subject")
    assert "gate?" in shown and "halted" not in shown


@rule("calls 15")
def test_help_has_every_command_once_and_a_persons_first(box):
    shown = box.run("--help").stdout.decode()
    listed = re.findall(r"(?m)^  (\w+) ", shown)
    assert sorted(listed) == sorted(box.ok("describe")["commands"])
    assert (listed[0], listed[-2:]) == ("setup", ["hook", "serve"])
    assert shown.index("For a person") < shown.index("  setup") < shown.index("For agents") < shown.index("  send")
