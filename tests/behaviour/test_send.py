import codecs
import json
import os
import subprocess

import pytest
from support import MISSING_ID, column, error_of, local_only, posix_only, rule

SEND = ("send", "--from", "a:lead", "--to", "a:dev", "--subject", "s")
TEXT = "# Título\n\n```py\nprint('日本語 🎉')\n```\n\ttabbed \n"
CRLF = TEXT.replace("\n", "\r\n")
MIB = 1 << 20


def from_file(box, content):
    (box.folder / "body.md").write_bytes(content)
    return box.run(*SEND, "--body-file", "body.md")


@rule("mail 1")
def test_a_receipt_has_six_keys_and_no_body_means_empty(box):
    direct, broadcast = box.send(), box.send(to="*")
    assert list(direct) == ["id", "sender", "recipient", "subject", "type", "created"]
    assert (direct["type"], broadcast["type"], broadcast["recipient"]) == ("direct", "broadcast", "*")
    rest = {"body": "", "refs": None, "reply_to": None, "read_at": None, "acked_at": None}
    assert box.read() == [direct | rest, broadcast | rest]


@rule("mail 2")
@pytest.mark.parametrize(
    "text", ["---", "--force", "--", "-h", "--to", "a\r\nb", "'; DROP TABLE messages; --", "$(x) %s"]
)
def test_any_text_is_sent_as_typed(box, text):
    box.send("a:lead", "a:dev", text, "--body", text)
    box.ok(*SEND[:-2], f"--subject={text}", f"--body={text}")
    assert [(row["subject"], row["body"]) for row in box.read()] == [(text, text)] * 2


@rule("mail 2")
@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        CRLF.encode(),
        TEXT.replace("\n", "\r").encode(),
        codecs.BOM_UTF8 + CRLF.encode(),
        codecs.BOM_UTF16_LE + CRLF.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    ],
    ids=["utf8", "crlf", "cr", "mark", "powershell", "big-endian"],
)
def test_a_body_file_or_stdin_gives_the_plain_text(box, content):
    assert from_file(box, content).returncode == 0
    box.ok(*SEND, "--body-file", "-", input=content)
    box.ok(*SEND, "--body", "-", input=content)
    assert column(box.read(), "body") == [TEXT] * 3


@rule("mail 2")
def test_very_short_and_empty_files_are_bodies_too(box):
    for content in (b"", b"a", "é".encode(), codecs.BOM_UTF8 + b"a", codecs.BOM_UTF16_LE + b"a\0"):
        assert from_file(box, content).returncode == 0
    assert column(box.read(), "body") == ["", "a", "é", "a", "a"]


@rule("mail 3")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ok\ncafé".encode("cp1252"), "line 2"),
        ("text".encode("utf-32"), "UTF-32"),
        ("text".encode("utf-16-le"), "no byte-order mark"),
        ("text".encode("utf-16")[:-1], "UTF-16"),
        (codecs.BOM_UTF8, "no text"),
        (codecs.BOM_UTF16_LE, "no text"),
    ],
)
def test_another_encoding_is_refused_with_its_cause(box, content, cause):
    error = error_of(from_file(box, content))
    assert (error["code"], cause in error["error"]) == ("bad_encoding", True)
    assert box.read() == []


@rule("mail 3")
def test_both_bodies_a_missing_file_and_empty_stdin_are_refused(box):
    (box.folder / "f").write_text("x")
    assert box.fails(*SEND, "--body", "", "--body-file", "f")["code"] == "conflict"
    assert "gone.md" in box.fails(*SEND, "--body-file", "gone.md")["error"]
    assert box.fails(*SEND, "--body-file", ".")["code"] == "missing_file"
    assert box.fails(*SEND, "--body", "-", input=b"")["code"] == "no_input"
    assert box.read() == []


@rule("mail 3")
@posix_only
def test_a_terminal_is_refused_and_pipes_work_as_files(box):
    ours, theirs = os.openpty()
    assert "terminal" in box.fails(*SEND, "--body", "-", stdin=theirs)["error"]
    os.close(ours)
    os.close(theirs)
    box.ok(*SEND, "--body-file", "/dev/stdin", input=b"piped")
    os.mkfifo(box.folder / "fifo")
    sender = box.start(*SEND, "--body-file", "fifo")
    (box.folder / "fifo").write_text("named")
    assert sender.wait(20) == 0
    assert column(box.read(), "body") == ["piped", "named"]


@rule("mail 3")
def test_a_control_character_is_refused_with_its_place(box):
    assert "U+001B at position 2" in box.fails(*SEND, "--body", "ab\x1b[0m")["error"]
    assert "U+0000 at position 6 (line 2)" in error_of(from_file(box, b"four\na\0"))["error"]
    assert "--subject" in box.fails(*SEND[:-1], "\x07")["error"]
    assert "--refs" in box.fails(*SEND, "--refs", '["\\u0007"]')["error"]
    assert box.read() == []


@rule("mail 3")
@posix_only
def test_argument_bytes_that_are_not_text_are_refused_by_name(box):
    assert "--body" in box.fails(*SEND, "--body", b"caf\xe9")["error"]
    assert "--refs" in box.fails(*SEND, "--refs", '["\\ud800"]')["error"]
    box.ok(*SEND, "--body", "a real \ufffd")
    assert column(box.read(), "body") == ["a real \ufffd"]


@rule("mail 3")
def test_each_limit_holds_exactly_and_points_to_ref(box):
    box.send(subject="é" * 1000)
    box.ok(*SEND, "--refs", json.dumps(["r"] * 100))
    assert from_file(box, ("\r\n" * MIB).encode("utf-16")).returncode == 0
    for error in (
        box.fails(*SEND[:-1], "x" * 1001),
        box.fails(*SEND, "--refs", json.dumps(["r"] * 101)),
        box.fails(*SEND, *["--ref", "."] * 101),
        error_of(from_file(box, "é".encode() * (MIB // 2) + b"x")),
    ):
        assert (error["code"], "--ref" in error["error"]) == ("too_large", True)
    assert [len(body) for body in column(box.read(), "body")] == [0, 0, MIB]


@rule("mail 3")
def test_an_endless_input_is_refused_before_it_ends(box):
    sender = box.start(*SEND, "--body", "-", stdin=subprocess.PIPE)
    sender.stdin.write(b"x" * (MIB + 1))
    sender.stdin.flush()
    assert sender.wait(20) == 1
    assert json.loads(sender.stderr.read())["code"] == "too_large"


@rule("mail 2")
@local_only
def test_refs_are_kept_as_given_and_ref_is_checked_and_made_absolute(box):
    (box.folder / "plan.md").touch()
    box.ok(*SEND, "--refs", '["nowhere/é", "b"]')
    box.ok(*SEND, "--ref", "plan.md", "--ref", "home")
    for flags in (["--ref", "gone"], ["--refs", "[1]"], ["--refs", '"a"'], ["--ref", "home", "--refs", "[]"]):
        box.fails(*SEND, *flags)
    assert [json.loads(refs) for refs in column(box.read(), "refs")] == [
        ["nowhere/é", "b"],
        [str(box.folder / "plan.md"), str(box.home)],
    ]


@rule("mail 6")
def test_reply_to_threads_acks_nothing_and_needs_no_parent(box):
    parent = box.send()["id"]
    box.send("a:dev", "a:lead", "re", "--reply-to", parent)
    box.send("a:dev", "a:lead", "orphan", "--reply-to", MISSING_ID)
    assert column(box.read("a:lead"), "reply_to") == [parent, MISSING_ID]
    assert box.status()["unacked"] == 1


@rule("mail 8")
def test_a_receipt_says_unreachable_only_when_the_senders_watch_has_ended(box):
    def advice():
        return {key: value for key, value in box.send("a:me").items() if key in ("reachable", "next")}

    deaf = {"reachable": False, "next": ["agent-mail watch a:me"]}
    box.ok("watch", "a:dev", "--once")
    assert advice() == {}
    box.ok("watch", "a:me", "--once")
    assert advice() == deaf
    watch = box.watch("a:me")
    assert advice() == {}
    watch.terminate()
    watch.wait(20)
    assert advice() == deaf
