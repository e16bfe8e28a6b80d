"""What is particular to a remote mailbox. `--backend remote` runs the rest of this suite through sshd."""

import json
import os
import random
import re
import shlex
import sys

import pytest
from support import WINDOWS, column, local_only, posix_only, released, result_of, rule, still_blocked, until

from agent_mail.base.operation import find
from agent_mail.base.operation import operations as declared

pytestmark = local_only
SEND = ("send", "--from", "a:lead", "--to", "a:dev", "--subject", "s")
EVENT = b'{"hook_event_name": "PostToolUse", "session_id": "c"}'
# Passes lines on to a real `serve`, and loses the answer to an operation as long as the file `lose` names it.
LOSSY = """import os, subprocess, sys
serve = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
os.write(1, serve.stdout.readline())
for line in sys.stdin.buffer:
    serve.stdin.write(line)
    answer, lose = serve.stdout.readline(), open("lose").read().split()
    if lose and lose[0].encode() in line:
        with open("lose", "w") as file:
            file.write(" ".join(lose[1:]))
        break
    os.write(1, answer)
"""


def through(box, *words, before=()):
    """The variables for a command that ends at a `serve` of the box's file."""
    start = f"import os, sys; os.environ['AGENT_MAIL_DB'] = {str(box.db)!r}\nimport subprocess\n"
    start += f"sys.exit(subprocess.call({[*before, *box.program, 'serve', *words]!r}))"
    name = f"serve-{abs(hash(start))}.py"
    return {"AGENT_MAIL_DB": None, "AGENT_MAIL_REMOTE": box.script(name, start), "TMPDIR": str(box.folder)}


@rule("remote 1")
def test_a_remote_is_any_command_that_ends_at_a_serve_and_never_a_local_file(box):
    env = through(box)
    (box.folder / "body.md").write_text("from the client")
    box.ok(*SEND, "--body-file", "body.md", "--ref", "body.md", env=env)
    (item,) = box.receive("a:dev", "--wait", env=env)["mail"]
    assert item["body"] == "from the client" and re.fullmatch(
        rf".+:{re.escape(str(box.folder / 'body.md'))}", item["refs"][0]
    )
    for facts in (box.ok("describe", env=env)["storage"], box.ok("doctor", env=env)):
        assert (facts["path"], facts["remote"]) == (str(box.db), env["AGENT_MAIL_REMOTE"])
    assert box.fails("status", env={**env, "AGENT_MAIL_DB": "x.db"})["code"] == "conflict"
    down = {**env, "AGENT_MAIL_REMOTE": box.script("down.py", "raise SystemExit(255)")}
    assert box.fails(*SEND, env=down)["code"] == "remote_unavailable"
    assert "remote_error" in box.ok("describe", env=down)["storage"] and box.run("doctor", env=down).returncode == 1
    assert not list(box.home.iterdir())


@rule("remote 1")
@pytest.mark.parametrize(
    "address", ["ssh://-oProxyCommand=x", "ssh://-l@host", "ssh://", "ssh://a b", "http://host", "'", "-x"]
)
def test_an_address_that_could_be_an_option_is_refused(box, address):
    assert box.fails("status", env={"AGENT_MAIL_DB": None, "AGENT_MAIL_REMOTE": address})["code"] == "invalid_setting"


@rule("remote 1")
@posix_only
def test_a_banner_a_missing_program_and_an_old_release_are_each_named(box, sshd):
    def failure(line):
        error = box.fails(
            "status",
            env={"AGENT_MAIL_DB": None, "AGENT_MAIL_REMOTE": shlex.join(["ssh", "-F", str(sshd.config), "box", line])},
        )
        return error["code"], error["error"]

    old = released(box.folder)
    code, message = failure("echo Welcome to the server; cat")
    assert (code, "Welcome" in message, "banner" in message) == ("remote_banner", True, True)
    assert failure("/nowhere/agent-mail serve")[0] == "remote_missing"
    assert failure(f"PYTHONPATH={old['env']['PYTHONPATH']} {shlex.join(old['program'])} serve")[0] == "remote_too_old"
    assert failure("""echo '{"protocol": 99}'; cat""")[0] == "remote_too_old"


@rule("remote 2")
def test_a_lost_answer_is_retried_and_nothing_is_stored_twice_or_lost(box):
    (box.folder / "lossy.py").write_text(LOSSY)
    env, lose = through(box, before=[sys.executable, "lossy.py"]), (box.folder / "lose").write_text
    lose("send")
    assert "duplicate" not in box.ok(*SEND, env=env)
    lose("send " * 9)
    error = box.fails(*SEND, env=env)
    assert (error["code"], f"--key {error['key']}" in error["error"]) == ("outcome_unknown", True)
    lose("receive confirm")
    assert box.ok(*SEND, "--key", error["key"], env=env)["duplicate"] is True
    assert (len(box.receive(env=env)["mail"]), box.status()["unread"], box.value("SELECT count(*) FROM messages")) == (
        2,
        0,
        2,
    )


@rule("remote 2")
@posix_only
def test_a_remote_watch_reconnects_by_itself(box):
    watch = box.watch(env=through(box, before=["sh", "-c", 'echo $$ >pid; exec "$@"', "sh"]))
    os.kill(int((box.folder / "pid").read_text()), 9)
    until(lambda: box.sessions("a:dev") == 2)
    assert still_blocked(watch) and box.status()["watch_state"] == "armed"
    box.send()
    assert result_of(watch)["count"] == 1


@rule("remote 8")
def test_a_hook_gives_up_on_a_silent_server_and_tells_the_user_once_for_each_outage(box):
    up = through(box)
    script = "import os, sys, time\ntime.sleep(99 * os.path.exists('down'))\n"
    script += f"sys.exit(os.system({up['AGENT_MAIL_REMOTE']!r}))"
    env = {**up, "AGENT_MAIL_REMOTE": box.script("flaky.py", script), "AGENT_MAIL_ID": "a:dev"}
    box.ok("status")
    for _ in range(1 if WINDOWS else 2):
        (box.folder / "down").touch()
        assert [list(box.ok("hook", "claude", input=EVENT, env=env)) for _ in range(2)] == [["systemMessage"], []]
        (box.folder / "down").unlink()
        until(
            lambda: (
                WINDOWS
                or "you are"
                in str(box.ok("hook", "claude", input=EVENT.replace(b"PostToolUse", b"SessionStart"), env=env))
            )
        )


@rule("remote 5")
@posix_only
def test_a_limited_key_acts_only_as_its_names_and_sees_only_their_mail(box, sshd):
    box.join("a:lead", "web:api")
    secret, climbs = box.send("a:lead", "a:qa", "secret")["id"], box.ask("a:qa", "a:lead", subject="climbs")["id"]
    box.ok("assign", "--from", "a:other", "--to", "a:qa", "--subject", "secret task")
    box.send("a:lead", "web:api", "mine"), box.send("a:lead", "*", "everyone's")
    line = box.ok("doctor", "--allow", "web:*")["authorized_keys"]
    env = {"AGENT_MAIL_DB": None, "AGENT_MAIL_REMOTE": sshd.authorize(f"key-{os.urandom(4).hex()}", line)}
    refused = [
        SEND,
        ("send", "--from", "human:me", "--to", "a:dev", "--subject", "s"),
        ("read", "a:qa"),
        ("brief", "a:qa"),
        ("join", "a:qa", "--coordinator", "web:api"),
        ("leave", "a:qa", "--successor", "web:api"),
        ("cleanup", "--older-than", "1"),
        ("doctor", "--repair"),
        ("backup", box.folder / "stolen.db"),
        ("restore", box.db),
        ("phone", "human:me", "--off"),
    ]
    assert [box.fails(*words, env=env)["code"] for words in refused] == ["not_allowed"] * len(refused)
    for words in (("read", "web:api", "--thread"), ("reply", "web:api"), ("ack", "web:api"), ("retract", "web:api")):
        assert [box.fails(*words, each, env=env)["code"] for each in (secret, climbs)] == ["not_found"] * 2
    assert box.fails("receive", "web:api", "--part", f"{secret}@0", env=env)["code"] == "not_found"
    # This key logs in for each call, which a busy machine may not manage in a hook's time.
    until(lambda: "may act only" in str(box.ok("hook", "claude", "--as=a:qa", input=EVENT, env=env)))
    everything = b"".join(
        box.run(*words, env=env).stdout
        for words in (["search"], ["open"], ["open", "a:lead"], ["tasks", "--all"], ["view"], ["status"])
    )
    assert (b"secret" in everything, b"climbs" in everything, b"mine" in everything) == (False, False, True)
    box.ok("escalate", "a:lead", climbs)
    assert column(box.receive("web:api", env=env)["mail"]) == ["climbs", "mine", "everyone's"]
    assert box.ok("reply", "web:api", climbs, env=env)["recipient"] == "a:qa"
    assert box.fails("serve", "--allow", "human:*")["code"] == "invalid_value"


@rule("remote 4")
@pytest.mark.parametrize("flags", [[], ["--allow", "a:*"]])
def test_serve_answers_any_input_with_a_result_or_a_clear_error(box, flags):
    dice, known = random.Random(len(flags)), box.ask()["id"]
    event = {"kind": "start", "key": "c", "budget": 1, "agent": "a:dev"}
    values = [
        None,
        True,
        -1,
        0,
        1,
        1e400,
        10**30,
        "",
        "a:dev",
        "a:*",
        "\0",
        "\ud800",
        known,
        f"{known}@0",
        [],
        ["a:lead"],
        [known],
        [[]],
        {},
        event,
        {**event, "process": 3},
        "done",
        "1h",
    ]
    good = {
        "agent": "a:dev",
        "sender": "a:dev",
        "to": ["a:lead"],
        "subject": "s",
        "id": known,
        "ids": [known],
        "event": event,
        "holder": known,
        "state": "done",
        "via": "turn",
        "words": [],
        "older_than": 1,
    }
    operations = [
        each.name
        for each in declared()
        if each.name not in ("backup", "restore", "phone", "watch") and each.pace != "endless"
    ]
    known = sorted({name for row in declared() for name in row.parameters})
    lines = [
        b"",
        b"{",
        b"[]",
        b"\xff",
        b"[" * 100_000,
        b'{"op": "os.system"}',
        b'{"op": "setup"}',
        b'{"op": 1}',
        b'{"op": "status", "caller": []}',
    ]
    for _ in range(1600):
        operation = dice.choice(operations)
        own = [each for each in find(operation).parameters if each != "wait"]
        arguments = {each: good[each] for each in own if each in good}
        arguments |= {
            dice.choice([*own, *own, dice.choice(known)]): dice.choice(values) for _ in range(dice.randrange(3))
        }
        caller = (
            {dice.choice(["conversations", "intervals", "command", "notify"]): dice.choice(values)}
            if dice.random() < 0.1
            else {}
        )
        lines.append(
            json.dumps(
                {
                    "op": operation,
                    "args": {**arguments, "wait": None} if "wait" in arguments else arguments,
                    "caller": caller,
                }
            ).encode()
        )
    done = box.run("serve", *flags, input=b"\n".join([*lines, b"x" * (17 << 20)]))
    answers = [answer for line in done.stdout.splitlines() if "alert" not in (answer := json.loads(line))]
    assert (done.returncode, done.stderr, len(answers), answers[-1]["code"]) == (0, b"", len(lines) + 1, "too_large")
    assert [
        (line, answer)
        for line, answer in zip(lines[1:], answers[1:], strict=False)
        if answer.get("code") in ("internal", "mailbox_unavailable")
    ] == []
    assert sum("result" in answer for answer in answers) > 200 and box.ok("doctor")["ok"]
