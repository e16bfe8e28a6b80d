"""`run` with programs as its members. tests/clients/test_real_run.py has the harnesses."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from servers import Ntfy
from support import ROOT, column, kill, linux_only, local_only, posix_only, rule, still_blocked, until

from agent_mail.system.process import is_alive

# Each turn is written down, and then does what the test says.
MEMBER = """
import json, os, subprocess, sys, time
from pathlib import Path
HERE, ME = Path(__file__).parent, os.environ["AGENT_MAIL_ID"]
delivery = json.loads(sys.stdin.buffer.read())
mail, subjects = delivery["mail"], [item["subject"] for item in delivery["mail"]]
note = {"agent": ME, "pid": os.getpid(), "cwd": os.getcwd(), "argv": sys.argv[1:], "subjects": subjects, **delivery}
with open(HERE / "turns", "a") as file:
    file.write(json.dumps(note) + "\\n")
def am(*words):
    return json.loads(subprocess.run([*PROGRAM, *words], stdout=subprocess.PIPE, check=True).stdout)
def wait_for(name):
    while not (HERE / name).exists():
        time.sleep(0.02)
"""
QUICK = {"AGENT_MAIL_RETURN_SECONDS": "1,1,1"}


def member(box, code=""):
    (box.folder / "member.py").write_text(f"PROGRAM = {list(map(str, box.program))!r}{MEMBER}{code}", encoding="utf-8")
    return ["--", sys.executable, box.folder / "member.py"]


def turns(box):
    path = box.folder / "turns"
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def turn(box, number):
    return until(lambda: turns(box)[number - 1 :], 40)[0]


def outcomes(box, count=0):
    def recorded():
        events = box.sql("SELECT details FROM events WHERE kind = 'turn' ORDER BY at")
        return [json.loads(details)["outcome"] for (details,) in events]

    until(lambda: len(recorded()) >= count, 40)
    return recorded()


class Running:
    def __init__(self, box, *words, **options):
        self.path = box.folder / f"printed-{len(box.started)}"
        with self.path.open("wb") as file:
            self.process = box.start("run", *words, stdout=file, stderr=subprocess.STDOUT, **options)
        self.says("waits for mail")

    def printed(self):
        return self.path.read_text(encoding="utf-8")

    def says(self, text):
        until(lambda: text in self.printed() or self.process.poll() is not None, 40)
        assert text in self.printed(), self.printed()
        return self.printed()

    def interrupt(self):
        kill(self.process, signal.SIGINT)


def refusal(box, *words, **options):
    done = box.run("run", *words, **options)
    assert done.returncode and not done.stdout, done
    return done.stderr.decode()


def task(box, to="a:dev", sender="a:lead", **options):
    return box.ok("assign", "--from", sender, "--to", to, "--subject", "job", **options)["id"]


@rule("run 1")
def test_mail_starts_a_program_that_gets_it_whole_on_stdin(box):
    box.join("a:own", "a:other")
    run = Running(box, "a:lead", "a:dev,a:own", *member(box, "am('send', '--to', 'a:out', '--subject', ME)"), "-x", "")
    assert [box.status(name)["coordinator"] for name in ("a:lead", "a:dev", "a:own")] == [None, "a:lead", "a:other"]
    assert (box.status()["watch_state"], box.status()["activity"]) == ("armed", "idle")
    assert "notices" not in box.send("a:out", "a:dev", "quiet", "--quiet")
    assert still_blocked(run.process) and turns(box) == []
    body = "$(touch x) é\n" * 20_000
    box.send("a:out", "a:dev", "loud", "--body", "-", input=body.encode())
    assert outcomes(box, 1) == ["ok"]
    (only,) = turns(box)
    assert (only["agent"], only["argv"], only["subjects"]) == ("a:dev", ["-x", ""], ["quiet", "loud"])
    assert only["mail"][1]["body"] == body and not is_alive(only["pid"])
    assert (box.status()["unread"], column(box.read("a:out"), "sender")) == (0, ["a:dev"])


@rule("run 4", "run 2")
def test_mail_is_read_only_when_its_turn_ends_well_and_waits_for_the_next_turn(box):
    code = "wait_for('go')\nif not (HERE / 'failed').exists():\n (HERE / 'failed').touch()\n sys.exit('it broke')"
    run = Running(box, "a:dev", *member(box, code))
    box.send(subject="first")
    turn(box, 1)
    box.send(subject="second")
    assert still_blocked(run.process) and len(turns(box)) == 1
    assert (box.status()["unread"], box.status()["activity"]) == (2, "busy")
    (box.folder / "go").touch()
    assert outcomes(box, 2) == ["failed", "ok"]
    assert column(turns(box), "subjects") == [["first"], ["first", "second"]]
    assert box.status()["unread"] == 0 and "failed with status 1" in run.says("it broke")
    event = box.ok("log")["events"][0]
    assert (event["kind"], event["outcome"], event["seconds"] > 0, "cost" in event) == ("turn", "ok", True, False)


@rule("run 4")
def test_a_turn_that_hangs_is_ended_and_its_mail_comes_again(box):
    run = Running(box, "a:dev", "--turn-timeout", "2s", *member(box, "wait_for('never')"))
    box.send()
    assert outcomes(box, 1)[0] == "timeout"
    assert turn(box, 2)["subjects"] == ["hi"] and not is_alive(turn(box, 1)["pid"])
    assert box.status()["unread"] == 1 and run.says("--turn-timeout")


@rule("run 4", "run 6")
def test_a_turn_that_outlasts_its_lease_and_the_silent_hour_keeps_its_mail_and_has_not_stalled(box):
    code = "am('report', mail[0]['id'], '--state', 'working')\n(HERE / 'working').touch()\nwait_for('never')"
    task(box, env=QUICK)
    box.send(subject="plain")
    run = Running(box, "a:dev", *member(box, code), env=QUICK)
    until((box.folder / "working").exists)
    box.sql("UPDATE leases SET until = 1")
    box.sql("UPDATE conversations SET active_at = 1")
    until(lambda: box.value("SELECT min(until) FROM leases") > 1)
    until(lambda: box.value("SELECT active_at FROM conversations") > 1)
    assert still_blocked(run.process, 4.5)
    assert (box.receive()["mail"], "trouble" in box.ok("tasks")["tasks"][0]) == ([], False)


@rule("run 10")
def test_mail_that_keeps_failing_lets_the_rest_through_and_reaches_a_person(box):
    box.join("a:dev", "human:owner")
    bad = box.send(subject="bad")["id"]
    box.send(subject="innocent")
    code = "if 'bad' in subjects and not (HERE / 'mended').exists(): sys.exit('\\33[31mno database\\0\\a')"
    run = Running(box, "a:dev", *member(box, code), env=QUICK)
    assert f"agent-mail retract a:lead {bad[:8]}" in run.says("keep failing")
    assert column(turns(box)[:4], "subjects") == [["bad", "innocent"]] * 3 + [["bad"]]
    until(lambda: box.status()["unread"] == 1)
    assert column(box.ok("open")["open"], "recipient") == ["human:owner"]
    (box.folder / "mended").touch()
    until(lambda: box.ok("open")["total"] == 0, 40)
    assert (box.status()["unread"], run.printed().count("keep failing")) == (0, 1)
    (failure,) = box.ok("log", "--digest")["digest"]["spent"]["last_failures"]
    assert (failure["agent"], failure["outcome"], failure["note"]) == ("a:dev", "failed", "no database")
    for words in (["log"], ["log", "--digest"]):
        assert b"no database" in box.run(*words, "--text").stdout


@rule("run 2")
def test_a_name_has_one_holder(box):
    first = Running(box, "a:dev", "a:two", *member(box))
    assert "a:dev is held by run:" in refusal(box, "a:new", "a:dev", *member(box))
    assert "a:new" not in column(box.ok("status"), "agent")
    start = json.dumps({"hook_event_name": "SessionStart", "session_id": "s"}).encode()
    box.ok("hook", "claude", "--deliver", "--as", "a:hooked", input=start)
    assert "a:hooked is held by claude:s" in refusal(box, "a:hooked", *member(box))
    box.ok("join", "a:dev", "--take-over")
    first.says("a:dev has left, or another conversation has taken its name")
    box.send()
    box.send(to="a:two")
    assert outcomes(box, 1) == ["ok"] and column(turns(box), "agent") == ["a:two"]
    box.ok("leave", "a:two")
    assert first.process.wait(20) == 0 and box.status()["unread"] == 1


@rule("run 6")
def test_an_agent_that_stops_without_a_report_is_reminded_and_then_its_task_comes_back(box):
    code = "if subjects == ['job']: am('report', mail[0]['id'], '--state', 'working')"
    box.join("a:dev", "a:lead")
    Running(box, "a:dev", *member(box, code))
    task(box, env=QUICK)
    assert "reminder 1 of 3" in json.dumps(turn(box, 2))
    until(lambda: "has ended its turn without a report" in json.dumps(box.receive("a:lead")), 40)


@rule("run 6")
def test_only_a_persons_mail_starts_a_paused_agent(box):
    run = Running(box, "a:dev", *member(box))
    box.ok("pause")
    box.send(subject="peer")
    assert still_blocked(run.process) and turns(box) == []
    box.send("human:me", subject="person")
    assert "person" in turn(box, 1)["subjects"] and "peer" not in turn(box, 1)["subjects"]
    box.ok("pause", "--off")
    assert "peer" in turn(box, 2)["subjects"]


@rule("run 6", "run 22")
def test_a_question_for_a_person_is_alerted_and_shown_with_the_command_that_answers_it(box):
    notify = box.script("notify.py", f"open({str(box.folder / 'alerted')!r}, 'w').close()")
    code = """if subjects == ["hi"]:
    am("send", "--to", "a:peer", "--subject", "Lunch?", "--blocks", "none")
    am("send", "--to", "human:me", "--subject", "Drop\\x9b2J?", "--body", "All of v1", "--blocks", "halted",
       "--choice", "Drop", "--choice", "Keep")"""
    run = Running(box, "a:dev", *member(box, code), env={"AGENT_MAIL_NOTIFY": notify})
    box.send()
    printed = run.says("To answer: ")
    assert "a:dev asks a:peer" in printed and "All of v1" in printed and "\x9b" not in printed
    until((box.folder / "alerted").exists)
    box.shell(printed.partition("Keep: ")[2].splitlines()[0])
    assert turn(box, 2)["mail"][0]["choice"] == 2
    assert run.printed().count("To answer: ") == 1


WITH_CHILDREN = """
if subjects[0] == "job":
    am("report", mail[0]["id"], "--state", "working")
    stubborn = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(flush=True); time.sleep(100)"
    children = [
        subprocess.Popen([sys.executable, "-c", stubborn], stdout=subprocess.PIPE, start_new_session=is_detached)
        for is_detached in (False, sys.platform == "linux")
    ]
    [child.stdout.readline() for child in children]
    (HERE / "children").write_text(json.dumps([child.pid for child in children]))
    (HERE / "ready").touch()
    wait_for("never")
"""


@rule("run 12")
@pytest.mark.parametrize("how", [pytest.param("SIGINT", marks=posix_only), "SIGKILL"])
def test_ending_it_leaves_no_orphan_and_loses_nothing_and_it_goes_on_when_started_again(box, how):
    task(box)
    box.send(subject="plain")
    run = Running(box, "a:dev", *member(box, WITH_CHILDREN))
    until((box.folder / "ready").exists)
    kill(run.process, getattr(signal, how, None))
    family = [turn(box, 1)["pid"], *json.loads((box.folder / "children").read_text())]
    until(lambda: not any(map(is_alive, family)))
    assert outcomes(box) == (["stopped"] if how == "SIGINT" else [])
    assert (box.status()["activity"], box.status()["unread"]) == ("gone", 1)
    Running(box, "a:dev", *member(box))
    assert "plain" in turn(box, 2)["subjects"] and "Your last turn failed" in json.dumps(turn(box, 2))


@rule("run 18", "run 22")
def test_a_task_is_assigned_once_and_ends_the_run_with_its_report(box):
    code = "wait_for('go')\nam('report', mail[0]['id'], '--state', 'done', '--body', 'Refunds work.\\n' * 30 + 'Bye.')"
    words = ["a:lead", "--task", "Add refunds\nwith tests", *member(box, code)]
    first = Running(box, *words)
    item = turn(box, 1)["mail"][0]
    assert (item["from"], item["subject"], item["body"]) == ("human:operator", "Add refunds", "Add refunds\nwith tests")
    kill(first.process)
    second = Running(box, *words)
    (box.folder / "go").touch()
    assert second.process.wait(40) == 0
    assert "a:lead reports done to human:operator" in second.says("Bye.")
    assert "other task" not in second.printed()
    again = box.run("run", *words)
    assert (again.returncode, b"Bye." in again.stdout, len(turns(box))) == (0, True, 2)
    assert column(box.ok("tasks", "--all")["tasks"], "state") == ["done"]
    assert column(box.ok("log", "--digest")["digest"]["needs_you"], "kind") == ["task"]


@rule("run 18")
def test_the_end_of_a_run_names_the_tasks_that_it_leaves_open(box):
    code = "am('report', mail[0]['id'], '--state', 'done')"
    task(box)
    done = box.run("run", "a:lead", "--task", "Add refunds", *member(box, code))
    assert (done.returncode, b"leaves 1 other task open" in done.stdout) == (0, True)


@rule("run 18")
def test_a_declined_task_ends_the_run_with_status_1_and_stays_open(box):
    code = "am('report', mail[0]['id'], '--state', 'declined', '--body', 'No spec.')"
    done = box.run("run", "a:lead", "--task", "Add refunds", *member(box, code))
    assert (done.returncode, b"No spec." in done.stdout, b"--reopen" in done.stdout) == (1, True, True)
    assert (column(box.ok("tasks")["tasks"], "state"), outcomes(box)) == (["declined"], ["ok"])


@rule("run 13")
def test_the_hourly_limit_outlasts_a_restart_tells_a_person_and_lifts_by_itself(box):
    words = ["a:dev", "--max-turns", "1", *member(box)]
    run = Running(box, *words)
    box.send(subject="first")
    outcomes(box, 1)
    assert box.ok("open")["total"] == 0
    box.send(subject="second")
    run.says("higher --max-turns")
    assert (column(box.ok("open")["open"], "recipient"), len(turns(box))) == (["human:operator"], 1)
    kill(run.process)
    run = Running(box, *words)
    assert still_blocked(run.process) and (len(turns(box)), box.ok("open")["total"]) == (1, 1)
    kill(run.process)
    box.sql("UPDATE turns SET began = (SELECT max(at) FROM events) - 3594000000")
    Running(box, *words)
    assert turn(box, 2)["subjects"] == ["second"] and box.ok("open")["total"] == 0


@rule("run 22")
def test_the_log_has_the_output_and_is_bounded(box):
    run = Running(box, "a:dev", *member(box, "print('x' * 20_000_000, flush=True)\nprint('last', file=sys.stderr)"))
    box.send()
    log = run.says("ended its turn").partition("Its turns' output: ")[2].splitlines()[0]
    logs = [path for path in (f"{log}.1", log) if os.path.exists(path)]
    kept = b"".join(box.folder.joinpath(path).read_bytes() for path in logs)
    assert log.startswith(str(box.home)) and kept.rstrip().endswith(b"last") and 4e6 < len(kept) < 9e6


@rule("run 13", "run 2")
def test_bad_arguments_are_refused_and_change_nothing(box):
    (box.folder / "empty").mkdir()
    program = member(box)
    cases = {
        "Say what to run": ["a:dev"],
        "Missing AGENT": program,
        "is a person": ["human:me", *program],
        "was not found": ["a:dev", "--", "./missing"],
        "--task is blank": ["a:dev", "--task", " ", *program],
        "A program reports no cost": ["a:dev", "--budget", "5", *program],
        "takes a duration": ["a:dev", "--turn-timeout", "5", *program],
    }
    for cause, words in cases.items():
        assert cause in refusal(box, *words)
    assert not box.db.exists()


@rule("run 2")
@posix_only
@local_only
def test_a_limited_key_runs_its_own_names_and_no_others(box):
    serve = f"env AGENT_MAIL_DB={box.db} agent-mail serve --allow a:dev --allow a:two"
    env = {"AGENT_MAIL_REMOTE": serve, "AGENT_MAIL_DB": None}
    assert "may act only as" in refusal(box, "a:dev", "b:dev", *member(box), env=env)
    assert "human:operator" in refusal(box, "a:dev", "--task", "x", *member(box), env=env)
    code = "assert 'name_held' not in str(am('join'))\nam('reply', mail[0]['id'], '--body', 'back')"
    run = Running(box, "a:dev", "a:two", *member(box, code), env=env)
    box.ask("b:x", "human:me", subject="secret")
    box.send()
    assert outcomes(box, 1) == ["ok"] and column(box.read("a:lead"), "body") == ["back"]
    assert "secret" not in run.says("ended its turn")


@rule("run 1")
@linux_only
@local_only
def test_a_remote_run_outlasts_its_link(box):
    serve = f"sh -c 'echo $$ >> {box.folder}/servers; AGENT_MAIL_DB={box.db} exec agent-mail serve'"
    Running(box, "a:dev", *member(box), env={"AGENT_MAIL_REMOTE": serve, "AGENT_MAIL_DB": None})
    os.killpg(int((box.folder / "servers").read_text().split()[-1]), signal.SIGKILL)
    box.send()
    assert outcomes(box, 1) == ["ok"] and len(turns(box)) == 1
    until(lambda: (box.status()["watch_state"], box.status()["activity"]) == ("armed", "idle"))


@rule("run 12")
@linux_only
@local_only
def test_systemd_accepts_the_documented_unit(box):
    (unit,) = re.findall(r"(?s)```ini\n(.*?)```", (ROOT / "docs/recipes.md").read_text(encoding="utf-8"))
    program = [shutil.which("systemd-analyze") or pytest.skip("has no systemd to ask")]
    for text, is_sound in ((unit, True), (unit.replace("Restart=on-failure", "Restart=often"), False)):
        (box.folder / "team.service").write_text(text)
        done = box.run("verify", "./team.service", program=program)
        assert (done.returncode == 0 and b"team.service" not in done.stderr) == is_sound, done


# Stands for Claude Code: it spends a dollar, is denied a tool, and runs our hook after each of three tool calls.
HARNESS = """
import json, subprocess, sys
from pathlib import Path
HERE, (flag,) = Path(__file__).parent, [word for word in sys.argv if word.startswith(("--session-id=", "--resume="))]
own = flag.partition("=")[2]
def hook(event, session):
    payload = json.dumps({"hook_event_name": event, "session_id": session})
    return subprocess.check_output([*PROGRAM, "hook", "claude", "--deliver"], input=payload, text=True)
print(json.dumps({"type": "system", "subtype": "init", "session_id": own}))
subprocess.run([*PROGRAM, "send", "--from", "a:lead", "--to", "a:dev", "--subject", "meanwhile", "--quiet"], check=True)
said = [hook("SessionStart", own), hook(AFTER, "nested"), *(hook(AFTER, own) for _ in range(3)), hook("Stop", own)]
with open(HERE.parent / "turns", "a") as file:
    file.write(json.dumps({"flag": flag, "prompt": sys.stdin.read(), "said": said}) + "\\n")
denied = [{"tool_name": "Write", "tool_input": {"file_path": "notes.md"}}]
result = {"type": "result", "modelUsage": {"m": {"costUSD": 1}}, "permission_denials": denied}
print(json.dumps({**result, "is_error": flag.startswith("--session-id")}))
"""


@rule("run 13", "run 8", "run 5")
@posix_only
@pytest.mark.parametrize("after", ["PostToolUse", "PostToolBatch"])
def test_a_harness_is_resumed_shares_its_turn_with_hooks_and_stops_at_the_budget(box, after):
    folder = box.folder / "bin"
    folder.mkdir()
    if ssh := shutil.which("ssh"):
        (folder / "ssh").symlink_to(ssh)
    # The PATH holds no real harness.
    env = {"PATH": str(folder)}
    assert "'claude' was not found" in refusal(box, "a:dev", "--harness", "claude", env=env)
    assert "reports no cost" in refusal(box, "a:dev", "--harness", "codex", "--budget", "2", env=env)
    program = [shutil.which(box.program[0]), *map(str, box.program[1:])]
    (folder / "claude").write_text(f"#!{sys.executable}\nPROGRAM = {program!r}\nAFTER = {after!r}{HARNESS}")
    (folder / "claude").chmod(0o755)
    words = ["a:dev", "--harness", "claude", "--budget", "2"]
    run = Running(box, *words, env=env)
    box.send(subject="opening")
    assert outcomes(box, 2) == ["failed", "ok"] and box.status()["unread"] == 0
    first, second = turns(box)
    assert second["flag"] == first["flag"].replace("--session-id", "--resume")
    assert ["meanwhile" in each for each in first["said"]] == [False, False, True, False, False, False]
    assert "opening" in second["prompt"] and "meanwhile" in second["prompt"] and "opening" not in first["said"][2]
    box.send()
    assert "was denied: Write notes.md" in run.says("has spent $2.00 of its budget of $2.00. No further turn")
    kill(run.process)
    assert Running(box, *words, env=env).says("higher --budget") and len(turns(box)) == 2
    assert column(box.ok("open")["open"], "recipient") == ["human:operator"]


@rule("run 8")
@local_only
def test_no_turn_has_the_phones_token_and_its_question_is_pushed_all_the_same(box, request):
    ntfy = Ntfy(box.folder, is_closed=True)
    request.addfinalizer(ntfy.stop)
    token = {"AGENT_MAIL_NTFY_TOKEN": ntfy.token}
    box.ok("phone", "human:me", f"{ntfy.url}/team", env=token)
    code = """
(HERE / "variables").write_text(json.dumps(dict(os.environ)))
am("send", "--to", "human:me", "--subject", "from-a-turn", "--blocks", "halted")
wait_for("never")
"""
    run = Running(box, "a:dev", *member(box, code), env=token)
    box.send()
    until(lambda: "from-a-turn" in json.dumps(ntfy.pushes("team")), 60)
    assert ntfy.token not in (box.folder / "variables").read_text()
    run.interrupt()
    box.sql("DELETE FROM phones")  # That ends the relay.
