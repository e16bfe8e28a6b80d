"""Backups and salvage of the events, whose keys are times and so lie far apart, and of the pauses."""

import contextlib
import os
import sqlite3
import sys
from pathlib import Path

import pytest
from library import assign, sql
from support import rule

from agent_mail import Mailbox
from agent_mail.base.db import connect
from agent_mail.care import salvage

PAGE = 4096
FIRST_TIME = 1_790_000_000_000_000


def wipe_page_with(path, text):
    """Returns what the page held."""
    content = bytearray(Path(path).read_bytes())
    start = content.rindex(text.encode()) // PAGE * PAGE
    page = bytes(content[start : start + PAGE])
    content[start : start + PAGE] = b"\xff" * PAGE
    Path(path).write_bytes(content)
    return page


@rule("care 5")
@pytest.mark.parametrize("apart", [1, 60_000_000, 86_400_000_000])
@pytest.mark.parametrize("damaged", [[0], [150], [299], [60, 200]])
def test_salvage_loses_only_the_rows_of_a_damaged_page_however_far_apart_the_keys(tmp_path, apart, damaged):
    path, notes = str(tmp_path / "sparse.db"), [f"<note {number}>" for number in range(300)]
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA secure_delete = ON")  # Leaves no second copy of a note when a page splits.
        db.execute("CREATE TABLE sparse (at INTEGER PRIMARY KEY, note, padding)")
        rows = [(FIRST_TIME + number * apart, note, "x" * 300) for number, note in enumerate(notes)]
        db.executemany("INSERT INTO sparse VALUES (?, ?, ?)", rows)
    wiped = b"".join(wipe_page_with(path, notes[number]) for number in damaged)
    with contextlib.closing(connect(path)) as db:
        salvaged = [note for (note,) in salvage._readable_rows(db, "sparse", "note")]
    assert salvaged == [note for note in notes if note.encode() not in wiped]


def history(mail):
    return [sql(mail, f"SELECT * FROM {table} ORDER BY 1") for table in ("events", "pauses")]


@pytest.fixture
def eventful(mail):
    mail.join("a:dev", coordinator="a:lead")
    for number in range(40):
        mail.resolve("a:lead", assign(mail), note=f"<note {number}>" + "x" * 150)
    sql(mail, "INSERT INTO pauses (target, since) VALUES ('a:*', 1), ('b:dev', 2)")
    return mail


@rule("care 6")
def test_a_restore_brings_back_the_events_in_order_and_the_pauses(eventful):
    events, pauses = history(eventful)
    assert (len(events) > 80, len(pauses)) == (True, 2)
    eventful.backup("saved.db")
    eventful.join("a:later")
    sql(eventful, "DELETE FROM pauses")
    eventful.restore("saved.db")
    assert history(eventful) == [events, pauses]
    eventful.join("a:last")
    assert history(eventful)[0][:-1] == events


@rule("care 5")
def test_a_repair_keeps_the_pauses_and_the_events_past_a_damaged_page(eventful):
    events, pauses = history(eventful)
    first_kind = "joineda:dev"  # A row holds its texts side by side.
    wipe_page_with(eventful.link.path, first_kind)
    assert eventful.doctor(repair=True)["findings"] == []
    kept, kept_pauses = history(eventful)
    assert len(events) / 2 < len(kept) < len(events)
    assert (kept, kept_pauses) == (events[-len(kept) :], pauses)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_a_restore_works_in_a_folder_whose_name_is_no_text_and_no_part_of_a_url(mail, tmp_path):
    folder = tmp_path / os.fsdecode(b"%41?#\xff")
    with Mailbox(folder / "mail.db") as box:
        box.send(sender="a:lead", to="a:dev", subject="Kept")
        box.backup(folder / "backup.db")
        box.send(sender="a:lead", to="a:dev", subject="Dropped")
        box.restore(folder / "backup.db")
        assert [message["subject"] for message in box.search()] == ["Kept"]
