"""The six delivery promises, with real processes, signals and failing outputs, in both journal modes."""

import contextlib
import json
import os
import signal
import time

import pytest
from support import (
    column,
    error_of,
    kill,
    linux_only,
    local_only,
    posix_only,
    result_of,
    rule,
    slow,
    still_blocked,
    until,
)

SEND = ("send", "--from", "a:lead", "--to", "a:dev", "--subject", "s")


@contextlib.contextmanager
def pipe(full=False):
    """The two ends; a full one stalls its writer."""
    reader, writer = os.pipe()
    if full:
        os.set_blocking(writer, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(writer, b"x" * 512)
        os.set_blocking(writer, True)
    with open(reader, "rb") as out, open(writer, "wb") as into:
        yield out, into


def into_broken_pipe(box, *words):
    with pipe() as (out, into):
        out.close()
        return error_of(box.run(*words, stdout=into))


def stalled_read(box):
    """A read that has claimed its mail and is stuck in the middle of printing it."""
    box.plant(body="x" * 300_000, subject="big")
    reader = box.start("read", "a:dev")
    reader.stdout.read(1)
    return reader


@rule("mail 1")
def test_a_receipt_means_stored_even_if_the_sender_is_killed_as_it_appears(either):
    for count in range(1, 9):
        sender = either.start(*SEND)
        assert os.read(sender.stdout.fileno(), 1) == b"{"
        kill(sender)
        assert either.value("SELECT count(*) FROM messages") == count


@rule("mail 1")
def test_no_receipt_is_printed_before_the_commit(either):
    either.ok("status")
    with open(either.folder / "out", "wb") as out, either.locked():
        sender = either.start(*SEND, stdout=out)
        assert still_blocked(sender)
        assert (either.folder / "out").read_bytes() == b""
    assert sender.wait(30) == 0
    assert json.loads((either.folder / "out").read_bytes())["id"] == either.read()[0]["id"]


@rule("mail 1")
@posix_only
@pytest.mark.parametrize("flags", [[], ["--to", "a:qa", "--key", "k"], ["--blocks", "halted"]])
def test_a_send_that_cannot_print_its_receipt_is_withdrawn(either, flags):
    error = into_broken_pipe(either, *SEND, *flags)
    assert (error["code"], "changed" in error) == ("output_failed", False)
    assert (either.ok("status"), either.ok("open")["total"]) == ([], 0)
    assert "duplicate" not in either.ok(*SEND, *flags)
    assert len(either.read()) == 1


@rule("mail 1")
@posix_only
def test_a_withdrawn_reply_takes_its_ack_back(either):
    into_broken_pipe(either, "reply", "a:dev", either.send()["id"])
    assert (either.status()["unacked"], either.read("a:lead")) == (1, [])


@rule("mail 1")
@posix_only
@pytest.mark.parametrize("taken_by", [("read", "a:dev"), (*SEND, "--key", "k")])
def test_a_message_that_was_already_taken_stays_and_the_error_says_changed(either, taken_by):
    either.ok("status")
    with pipe(full=True) as (out, into):
        sender = either.start(*SEND, "--key", "k", stdout=into)
        until(lambda: either.value("SELECT count(*) FROM messages"))
        assert either.ok(*taken_by)
        out.close()
        assert sender.wait(30) == 1
    assert json.loads(sender.stderr.read())["changed"] is True
    assert either.value("SELECT count(*) FROM messages") == 1


@rule("mail 1")
@posix_only
def test_an_ack_that_cannot_print_says_changed(either):
    assert into_broken_pipe(either, "ack", "a:dev", either.send()["id"])["changed"] is True
    assert either.status()["unacked"] == 0


@rule("inbox 1")
@posix_only
def test_mail_stays_unread_after_a_broken_pipe(either):
    either.send()
    either.send(to="*")
    assert "changed" not in into_broken_pipe(either, "read", "a:dev", "--ack")
    assert column(either.read(), "acked_at") == [None, None]


@rule("inbox 1")
@linux_only
def test_a_full_device_loses_and_leaves_nothing(either):
    either.send(subject="first")
    with open("/dev/full", "wb") as full:
        for words in (SEND, ("read", "a:dev")):
            assert "No space" in either.fails(*words, stdout=full)["error"]
    assert column(either.read()) == ["first"]


@rule("inbox 1")
@posix_only
def test_a_closed_stdout_loses_nothing(either):
    either.send(subject="first")
    calls = [either.run(*words, preexec_fn=lambda: os.close(1)) for words in (("read", "a:dev"), SEND)]
    if either.program[0] == "node":
        # Node opens /dev/null in its place before any script runs, so this is the same as discarding the output.
        assert [(done.returncode, done.stderr) for done in calls] == [(0, b"")] * 2
        assert (column(either.read("a:dev", "--unacked")), column(either.read())) == (["first"], ["s"])
    else:
        assert [error_of(done)["code"] for done in calls] == ["output_failed"] * 2
        assert column(either.read()) == ["first"]


@rule("calls 2")
@posix_only
@local_only
def test_a_mailbox_that_cannot_grow_gives_an_error_and_no_receipt(either):
    import resource

    either.send(subject="first")
    limit = either.db.stat().st_size
    error = either.fails(
        *SEND,
        "--body=-",
        input=b"x" * 900_000,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (error["code"], str(either.db) in error["error"]) == ("disk_full", True)
    assert column(either.read()) == ["first"]


@rule("inbox 1")
@posix_only
def test_mail_is_unread_at_once_after_a_terminated_read(either):
    kill(stalled_read(either), signal.SIGTERM)
    assert column(either.read()) == ["big"]


@rule("inbox 1")
def test_mail_of_a_killed_read_wakes_a_watch_when_the_lease_ends(either):
    kill(stalled_read(either))
    assert (either.status()["unread"], either.read()) == (1, [])
    assert either.value("SELECT until FROM leases") / 1e6 < time.time() + 30
    watch = either.watch()
    assert still_blocked(watch)
    either.sql("UPDATE leases SET until = ?", int((time.time() + 1.5) * 1e6))
    assert result_of(watch)["count"] == 1
    assert column(either.read()) == ["big"]


@rule("inbox 1")
def test_a_clock_set_back_does_not_stretch_a_lease(box):
    kill(stalled_read(box))
    box.pass_time(-3600)
    assert column(box.read()) == ["big"]


@rule("inbox 2")
def test_concurrent_reads_get_disjoint_messages_and_miss_none(either):
    for _ in range(3):
        sent = either.plant(20) + either.plant(20, to="*")
        readers = [either.start("read", "a:dev", "--limit", "5") for _ in range(8)]
        assert sorted(message["id"] for reader in readers for message in result_of(reader)) == sorted(sent)


@rule("calls 6")
def test_a_stalled_reader_delays_nobody(either):
    watch, reader = either.watch("a:qa"), stalled_read(either)
    with either.locked("EXCLUSIVE"):
        pass
    either.send(to="*", subject="small")
    assert result_of(watch)["count"] == 1
    assert column(either.read()) == ["small"]
    assert reader.poll() is None
    assert column(json.loads(b"[" + reader.stdout.read())) == ["big"]
    assert (reader.wait(30), either.status()["unread"]) == (0, 0)


@rule("calls 6")
@pytest.mark.parametrize("journal", [None, "delete"])
def test_32_first_sends_at_once_all_succeed(box, journal):
    if journal:
        box.create(journal)
    receipts = [result_of(sender) for sender in [box.start(*SEND) for _ in range(32)]]
    assert sorted(column(box.read("a:dev", "--limit", "99"), "id")) == sorted(column(receipts, "id"))
    assert box.value("PRAGMA journal_mode") == (journal or "wal")


@rule("calls 6")
@slow
def test_a_lock_longer_than_sqlites_default_is_waited_out_on_first_use(either):
    with either.locked("EXCLUSIVE"):
        callers = [either.start(*words) for words in (SEND, ["status"], ["read", "a:qa"], ["watch", "a:qa", "--once"])]
        time.sleep(6)
    assert all(result_of(caller) is not None for caller in callers)
    assert len(either.read()) == 1


@rule("care 1")
def test_the_wal_stays_small_while_another_program_keeps_it_open(box):
    box.watch("a:idle")
    with box.connect() as other:
        other.execute("SELECT count(*) FROM messages").fetchall()
        for _ in range(12):
            box.ok(*SEND, "--body=-", input=b"x" * 900_000)
        assert os.path.getsize(f"{box.db}-wal") < 4_000_000
    assert len(box.read()) == 12
