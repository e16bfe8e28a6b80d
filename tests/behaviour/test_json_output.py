"""JSON is one line for a program, and indented for a terminal."""

import json
import os
import shlex

from support import (
    column,
    posix_only,
    rule,
)


@rule("calls 1")
@posix_only
def test_head_shows_whole_all_the_mail_that_read_marks(box):
    box.plant(5, body="one\ntwo\u2028three")
    shown = box.shell(f"{shlex.join(map(str, box.program))} read a:dev | head -5")
    assert column(shown, "body") == ["one\ntwo\u2028three"] * 5 and box.read() == []


@rule("calls 1")
def test_every_result_and_error_is_one_line_for_a_program(box):
    box.plant(3)
    for line in (
        "send --from a:dev --to a:lead --subject s --blocks none",
        "watch a:dev --once",
        "read a:dev --envelope",
        "ack a:dev --all",
        "join a:dev",
        "brief a:dev",
        "status",
        "open",
        "search",
        "doctor",
        "pause",
        "cleanup --older-than 1",
        "read nobody",
    ):
        done = box.run(*line.split())
        printed = done.stdout + done.stderr
        assert (line, len(printed.splitlines()), bool(json.loads(printed))) == (line, 1, True)


@rule("calls 1")
@posix_only
def test_a_terminal_gets_indented_json(box):
    box.plant()
    ours, theirs = os.openpty()
    try:
        assert box.run("status", stdout=theirs).returncode == 0
        assert os.read(ours, 100).startswith(b'[\r\n  {\r\n    "agent"')
    finally:
        os.close(ours), os.close(theirs)
