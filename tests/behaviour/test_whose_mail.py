"""Under real hooks and `run`, an agent takes only its own mail, and a broadcast starts no turn that it did not mean."""

import json
import signal
import sys

from support import (
    column,
    kill,
    posix_only,
    rule,
    still_blocked,
    until,
)

PERSON = "human:operator"
# A member of `run` that runs the mail commands in its arguments, and writes down its turn.
MEMBER = """
import json, os, subprocess, sys
subjects = [item["subject"] for item in json.load(sys.stdin)["mail"]]
looks = [json.loads(subprocess.check_output([*PROGRAM, *line.split()])) for line in sys.argv[1:]]
with open(TURNS, "a") as file:
    file.write(json.dumps({"agent": os.environ["AGENT_MAIL_ID"], "subjects": subjects, "looks": looks}) + "\\n")
"""


def start_run(box, agents, *looks):
    """Returns the process, once it waits for mail, and a function that gives its turns so far."""
    turns, member = box.folder / "turns", box.folder / "member.py"
    turns.touch()
    member.write_text(f"PROGRAM, TURNS = {list(map(str, box.program))!r}, {str(turns)!r}{MEMBER}")
    process = box.armed(agents[-1], "run", *agents, "--", sys.executable, member, *looks)
    return process, lambda: [json.loads(line) for line in turns.read_text().split("\n")[:-1]]


@rule("inbox 10")
def test_a_command_under_hooks_leaves_a_persons_mail_unread_and_says_so(box):
    start = json.dumps({"hook_event_name": "SessionStart", "session_id": "c1"}).encode()
    box.ok("hook", "claude", "--deliver", input=start, env={"AGENT_MAIL_ID": "a:dev"})
    shell = {"env": {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "c1"}}
    box.send(to=PERSON)
    for words in (["receive"], ["receive", "--wait"], ["receive", "--text"], ["read"], ["read", "--text"]):
        done = box.run(*words, PERSON, **shell)
        assert b"Nothing was marked read" in b" ".join(done.stdout.split()), done
    assert box.status(PERSON)["unread"] == 1
    assert column(box.read(PERSON)) == ["hi"] and box.status(PERSON)["unread"] == 0


@rule("inbox 10")
@posix_only
def test_a_turn_of_run_takes_a_sub_agents_mail_but_not_a_persons_or_a_teammates(box):
    readers = (PERSON, "a:qa", "a:sub")
    for reader in readers:
        box.send("a:lead", reader, "theirs", "--quiet")
    process, turns = start_run(box, ["a:dev", "a:qa"], *(f"receive {reader}" for reader in readers))
    box.send()
    (turn,) = until(turns, 40)
    kill(process, signal.SIGINT)
    assert [column(look["mail"]) for look in turn["looks"]] == [["theirs"]] * 3
    assert [box.status(reader)["unread"] for reader in readers] == [1, 1, 0]


@rule("inbox 15")
@posix_only
def test_run_starts_a_turn_only_for_a_broadcast_that_can_have_meant_the_agent(box):
    box.send(PERSON, "*", "before the team")
    process, turns = start_run(box, ["a:dev"])
    box.send("b:lead", "*", "another project's")
    assert still_blocked(process) and turns() == []
    box.send("a:lead", "*", "ours")
    (turn,) = until(turns, 40)
    kill(process, signal.SIGINT)
    assert turn["subjects"] == ["before the team", "another project's", "ours"]
