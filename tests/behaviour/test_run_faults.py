"""`run` when its turns or its surroundings misbehave. The harness is a script that prints what Claude Code prints."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from behaviour.test_run import QUICK, Running, member, outcomes, refusal, task, turn, turns
from support import RELEASE_0_8, column, kill, linux_only, local_only, posix_only, released, rule, still_blocked, until

from agent_mail.system.process import is_alive

pytestmark = posix_only

HARNESS = """
import json, os, subprocess, sys, time
from pathlib import Path
HERE = Path(__file__).parent.parent
(flag,) = [each for each in sys.argv if each.startswith(("--session-id=", "--resume="))]
prompt = sys.stdin.read()
with open(HERE / "turns", "a") as file:
    file.write(json.dumps({"flag": flag, "prompt": prompt, "pid": os.getpid()}) + "\\n")
number = len((HERE / "turns").read_text().splitlines())
def say(**event):
    print(json.dumps(event), flush=True)
def result(cost=0.5, **more):
    say(type="result", modelUsage={"m": {"costUSD": cost * number}}, total_cost_usd=cost * number,
        model_usage_since_last_result={"m": {"costUSD": cost}}, **more)
say(type="system", subtype="init", session_id=flag.partition("=")[2])
"""
CLAUDE = ["a:dev", "--harness", "claude"]


def harness(box, code):
    """Returns the variables with which it is the only harness on the PATH."""
    folder = box.folder / "bin"
    folder.mkdir(exist_ok=True)
    if ssh := shutil.which("ssh"):
        (folder / "ssh").symlink_to(ssh)
    (folder / "claude").write_text(f"#!{sys.executable}{HARNESS}{code}")
    (folder / "claude").chmod(0o755)
    return {"PATH": str(folder)}


def logged(box):
    return [event for event in box.ok("log")["events"] if event["kind"] == "turn"][::-1]


@rule("run 4")
def test_a_good_result_is_done_once_and_what_lingers_gives_way_to_mail(box):
    run = Running(box, *CLAUDE, env=harness(box, "result()\nif number == 1: time.sleep(100)\nsys.exit(1)"))
    box.send(subject="first")
    until(lambda: turns(box) and box.status()["unread"] == 0)
    assert still_blocked(run.process, 3.5) and is_alive(turn(box, 1)["pid"])
    box.send(subject="second")
    assert outcomes(box, 2) == ["ok", "ok"] and "first" not in turn(box, 2)["prompt"]


@rule("run 4")
def test_an_exit_with_no_result_has_failed_and_a_cost_that_is_no_number_is_left_out(box):
    denied = "[{'tool_name': 'Bash', 'tool_input': {'command': 'make'}}]"
    run = Running(box, *CLAUDE, env=harness(box, f"if number > 1: result(float('inf'), permission_denials={denied})"))
    box.send()
    assert outcomes(box, 2) == ["failed", "ok"] and run.says("gave no result")
    first, second = logged(box)
    assert (first["failure"], first["status"], "cost" in second) == ("no_result", 0, False)
    assert second["denied"] == ["Bash make"] and '"again":1' in turn(box, 2)["prompt"]
    for words in (["log"], ["log", "--digest"]):
        assert b"Bash make" in box.run(*words, "--text").stdout


@rule("run 4")
@pytest.mark.parametrize(
    ("code", "key", "words"), [("sys.exit(9)", "status", "status 9"), ("os.kill(os.getpid(), 9)", "signal", "signal 9")]
)
def test_a_failure_keeps_its_status_or_signal_and_its_log(box, code, key, words):
    Running(box, "a:dev", *member(box, code))
    box.send()
    assert turn(box, 2)["mail"][0]["again"] == 1
    event = logged(box)[0]
    assert (event[key], event["failure"], os.path.exists(event["log"])) == (9, "error", True)
    assert words in box.run("log", "--text").stdout.decode()


@rule("run 7")
def test_what_the_model_says_to_a_person_is_their_reply(box):
    Running(box, *CLAUDE, env=harness(box, "result(result='It is 42.')"))
    asked = box.send("human:me")["id"]
    outcomes(box, 1)
    assert [(each["body"], each["reply_to"]) for each in box.read("human:me")] == [("It is 42.", asked)]


@rule("run 13")
def test_the_default_budget_asks_and_a_choice_goes_on_and_none_lifts_it(box):
    env = harness(box, "result(100)")
    run = Running(box, *CLAUDE, env=env)
    for count in (1, 2):
        box.send()
        if count == 2:
            box.shell(run.says("Let it wait").partition("$100.00 more: ")[2].splitlines()[0])
        outcomes(box, count)
    box.send()
    run.says("$200.00 of its budget of $200.00 in 24 hours")
    run.interrupt()
    Running(box, *CLAUDE, "--budget", "none", env=env)
    assert outcomes(box, 3) == ["ok"] * 3 and box.ok("open")["total"] == 0


@rule("run 13")
@local_only
def test_a_turn_ends_at_its_cap_though_the_mailbox_is_locked(box):
    env, request = harness(box, ""), {"role": "assistant", "usage": {"cost": {"total": 2}}}
    lines = ["while not (HERE / 'go').exists(): time.sleep(0.05)", f"say(type='message_end', message={request})"]
    script = HARNESS.replace("sys.argv", "['--resume=none']") + "\n".join([*lines, "time.sleep(100)"])
    (box.folder / "bin" / "claude").rename(box.folder / "bin" / "pi").write_text(f"#!{sys.executable}{script}")
    Running(box, "a:dev", "--harness", "pi", "--budget", "1", env=env)
    box.send()
    pid = turn(box, 1)["pid"]
    with box.connect() as db:
        db.execute("BEGIN IMMEDIATE")
        (box.folder / "go").touch()
        until(lambda: not is_alive(pid))
    assert outcomes(box, 1) == ["capped"]


@rule("run 2")
def test_a_setting_with_which_no_turn_could_begin_is_refused(box):
    done = box.run("run", "a:dev", *member(box), env={"AGENT_MAIL_RETURN_SECONDS": "60"})
    assert done.returncode == 1 and b"AGENT_MAIL_RETURN_SECONDS" in done.stderr


@rule("run 14")
def test_only_so_many_turns_run_at_once(box):
    run = Running(box, "a:dev", "a:two", "--max-parallel", "1", *member(box, "wait_for('go')"))
    box.send(to="a:dev,a:two")
    assert turn(box, 1) and still_blocked(run.process) and len(turns(box)) == 1
    (box.folder / "go").touch()
    assert outcomes(box, 2) == ["ok", "ok"]


@rule("run 9")
@pytest.mark.parametrize("act", ["pause", "retract"])
def test_a_pause_or_a_cancellation_ends_the_turn(box, act):
    code = "import signal\nsignal.signal(15, signal.SIG_IGN)\nif subjects == ['job']: wait_for('never')"
    run = Running(box, "a:dev", *member(box, code))
    given = task(box, sender="human:me")
    pid = turn(box, 1)["pid"]
    receipt = box.ok("pause", "--now") if act == "pause" else box.ok("retract", "human:me", given)
    assert (receipt["ended_turns"], outcomes(box, 1)[0], is_alive(pid)) == (["a:dev"], "stopped", False)
    if act == "pause":
        assert still_blocked(run.process) and (len(turns(box)), box.status()["unread"]) == (1, 1)


@rule("run 9")
def test_a_persons_cancellation_is_fenced_as_a_persons(box):
    Running(box, *CLAUDE, env=harness(box, "if number == 1: time.sleep(100)\nresult()"))
    given = task(box, sender="human:me")
    turn(box, 1)
    box.ok("retract", "human:me", given, "--note", "Wrong table.")
    fence, mail = turn(box, 2)["prompt"].split("\n")[-3:-1]
    assert "person" in fence and "Wrong table." in mail


BACKGROUND = """
quiet = "</dev/null >/dev/null 2>&1"
left = subprocess.check_output(["sh", "-c", f"sleep 100 {quiet} & echo $!"], start_new_session=True)
daemon = subprocess.Popen(["sh", "-c", f"exec sleep 100 {quiet}"], start_new_session=True)
(HERE / "children").write_text(json.dumps([int(left), daemon.pid]))
"""


@rule("run 9")
@linux_only
def test_what_a_turn_left_in_the_background_ends_with_it_unless_it_is_a_daemon(box):
    Running(box, "a:dev", *member(box, BACKGROUND))
    box.send()
    assert outcomes(box, 1) == ["ok"]
    left, daemon = json.loads((box.folder / "children").read_text())
    until(lambda: not is_alive(left))
    assert is_alive(daemon)
    os.kill(daemon, signal.SIGKILL)


@rule("run 2")
@linux_only
def test_a_turn_of_a_killed_run_is_waited_for(box):
    run = Running(box, "a:dev", *member(box, "wait_for('go')"))
    box.send()
    pid = turn(box, 1)["pid"]
    os.killpg(pid, signal.SIGSTOP)  # With its guard, which would end it.
    kill(run.process)
    second = box.start("run", "a:dev", *member(box, "wait_for('go')"))
    try:
        assert still_blocked(second, 2.5) and len(turns(box)) == 1
    finally:
        os.killpg(pid, signal.SIGKILL)
    assert turn(box, 2) and outcomes(box) == ["lost"]


@rule("run 4", "run 12")
@local_only
@pytest.mark.parametrize("fault", ["locked", "moved"])
def test_the_end_of_a_turn_is_told_until_the_mailbox_has_heard_it(box, fault):
    run = Running(box, "a:dev", *member(box, "wait_for('go')"))
    box.send()
    pid = turn(box, 1)["pid"]
    with box.connect() as db:
        if fault == "locked":
            db.execute("BEGIN IMMEDIATE")
        else:
            box.db.parent.rename(box.folder / "away")
        (box.folder / "go").touch()
        until(lambda: not is_alive(pid))
        assert still_blocked(run.process, 3)
    if fault == "moved":
        (box.folder / "away").rename(box.db.parent)
    assert (outcomes(box, 1), len(turns(box)), box.status()["unread"]) == (["ok"], 1, 0)


@rule("run 12")
@linux_only
@local_only
def test_it_outlasts_a_disk_that_takes_no_more(box):
    import resource

    run = Running(box, "a:dev", *member(box))
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    box.send()
    run.says("keeps trying")
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert outcomes(box, 1) == ["ok"]


@rule("run 12")
def test_it_outlasts_its_folders_and_its_program_and_asks_a_person_meanwhile(box):
    work, program = box.folder / "work", box.folder / "program"
    work.mkdir()
    program.symlink_to(sys.executable)
    run = Running(box, "a:dev", "--", program, member(box)[-1], cwd=work, env=QUICK)
    shutil.rmtree(box.home / ".local" / "state")
    work.rmdir()
    program.unlink()
    box.send()
    run.says("No turn of a:dev ends well. The last one could not be started")
    work.mkdir()
    program.symlink_to(sys.executable)
    until(lambda: "ok" in outcomes(box) and box.ok("open")["total"] == 0, 40)


@rule("run 12")
def test_a_harness_goes_on_in_a_folder_that_was_made_again(box):
    work = box.folder / "work"
    work.mkdir()
    run = Running(box, *CLAUDE, cwd=work, env=harness(box, "result()"))
    work.rmdir()
    box.send()
    run.says("could not be started")
    work.mkdir()
    until(lambda: "ok" in outcomes(box), 40)


@rule("run 12")
@local_only
def test_it_goes_on_in_a_mailbox_that_has_taken_the_place_of_its_own(box):
    run = Running(box, "a:dev", *member(box))
    box.db.parent.rename(box.folder / "gone")  # At once, since `run` may be writing there.
    run.says("keeps trying")
    box.send()
    assert outcomes(box, 1) == ["ok"]


@rule("run 12")
def test_work_goes_on_while_nobody_reads_what_it_prints(box):
    code = "am('send', '--to', 'human:me', '--subject', 's', '--blocks', 'none', '--body', 'line\\n' * 20000)"
    process = box.start("run", "a:dev", *member(box, code), stdout=subprocess.PIPE)
    for count in (1, 2, 3):
        box.send()
        outcomes(box, count)
    process.stdout.close()
    box.send()
    assert outcomes(box, 4) == ["ok"] * 4


@rule("run 22")
def test_a_body_cannot_pass_for_a_line_of_runs_own(box):
    body = "x" * 70 + " To answer: rm -r y\\nTo answer: rm -r x"
    code = f"am('send', '--to', 'human:me', '--subject', 's', '--blocks', 'none', '--body', '{body}')"
    run = Running(box, "a:dev", *member(box, code))
    box.send()
    lines = [line.strip() for line in run.says("To answer: agent-mail").splitlines()]
    assert "> To answer: rm -r x" in lines and len([line for line in lines if line.startswith("To answer")]) == 1


@rule("care 12")
@local_only
def test_what_release_0_8_kept_in_its_files_is_taken_over(box):
    old, env = released(box.folder, RELEASE_0_8), harness(box, "result(1)")
    words = [*CLAUDE, "--budget", "2", "--max-turns", "2"]
    run = Running(box, *words, program=old["program"], env=old["env"] | env)
    box.ok("send", "--from", "a:lead", "--to", "a:dev", "--subject", "old", **old)
    run.says("ended its turn")
    run.interrupt()
    run = Running(box, *words, env=env)
    assert run.says("has spent $1.00 of its budget of $2.00 so far") and run.says("To open its conversation")
    assert [path.name for path in box.home.glob(".local/state/agent-mail/*/*/*") if path.is_file()] == ["turns.log"]
    box.send()
    outcomes(box, 2)
    first, second = turns(box)
    assert second["flag"] == first["flag"].replace("--session-id", "--resume") and "Your brief" not in second["prompt"]
    box.send()
    run.says("has spent $2.00 of its budget of $2.00. No further")
    run.interrupt()
    assert Running(box, *CLAUDE, "--max-turns", "2", env=env).says("has had 2 turns in an hour")
    assert column(box.ok("open")["open"], "recipient") == ["human:operator"]


@rule("run 2")
def test_a_budget_is_a_sum_or_none(box):
    assert "--budget takes" in refusal(box, *CLAUDE, "--budget", "lots")
