"""What people do to the file, and what `doctor`, `backup` and `restore` make of it."""

import contextlib
import os
import shutil
import sqlite3
from pathlib import Path

import pytest
from library import ask, assign, dump, items, read, receive, refused, send, sql
from support import ROOT, column, posix_only, rule

from agent_mail import Mailbox, MailError
from agent_mail.base.db import connect
from agent_mail.care import copies


def found(mail):
    return column(mail.doctor()["findings"], "code")


@pytest.fixture
def used(mail):
    mail.caller["notify"] = True  # Else `doctor` would warn that nothing alerts the person.
    mail.join("a:dev")
    for n in range(60):
        send(mail, to="*" if n % 10 == 0 else "a:dev", subject=f"m{n}", body="x" * 3000)
    read(mail, limit=5, ack=True), ask(mail), assign(mail)
    return mail


def overwrite(mail, offset, data):
    with open(mail.link.path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def page_of(mail, name):
    return (sql(mail, "SELECT rootpage FROM sqlite_master WHERE name = ?", name)[0][0] - 1) * 4096


DAMAGE = {
    "a counter": ("miscounted", lambda m: sql(m, "UPDATE agents SET unread = unread + 500")),
    "a total": ("miscounted", lambda m: sql(m, "UPDATE totals SET broadcasts = 0")),
    "no totals": ("miscounted", lambda m: sql(m, "DELETE FROM totals")),
    "a bookmark": ("miscounted", lambda m: sql(m, "UPDATE agents SET read_up_to = 999")),
    "a trigger": ("missing_parts", lambda m: sql(m, "DROP TRIGGER message_marked")),
    "an index": ("missing_parts", lambda m: sql(m, "DROP INDEX unread_mail")),
    "a table": ("missing_parts", lambda m: sql(m, "DROP TABLE leases")),
    "an index page": ("mailbox_corrupt", lambda m: overwrite(m, page_of(m, "unread_mail"), b"\xff" * 4096)),
}


@rule("care 5")
@pytest.mark.parametrize("damage", DAMAGE)
def test_doctor_finds_each_damage_and_a_repair_keeps_a_copy_and_all_the_mail(used, damage):
    before, (code, plant) = used.status(), DAMAGE[damage]
    assert used.doctor() == {"ok": True, "path": used.link.path, "findings": []}
    plant(used)
    raw = Path(used.link.path).read_bytes()
    (finding,) = used.doctor()["findings"]
    assert (finding["code"], "doctor --repair" in finding["fix"]) == (code, True)
    assert Path(used.link.path).read_bytes() == raw
    repaired = used.doctor(repair=True)
    assert (repaired["ok"], repaired["repaired"], os.path.getsize(repaired["kept"]) > 100_000) == (True, [code], True)
    assert (used.status(), len(read(used, limit=99))) == (before, 56)


@rule("care 5")
def test_a_repair_salvages_what_lies_around_a_damaged_page_or_before_a_cut(used):
    middle = Path(used.link.path).read_bytes().index(b"m31") // 4096 * 4096
    overwrite(used, middle, b"\xff" * 4096)
    with pytest.raises(MailError, match=r"doctor --repair.*restore PATH"):
        read(used, limit=99)
    assert 58 <= used.doctor(repair=True)["salvaged"] < 62
    assert {"m29", "m33", "m59"} <= {*column(read(used, limit=99))}
    os.truncate(used.link.path, os.path.getsize(used.link.path) * 3 // 4 // 4096 * 4096)
    assert found(used) == ["mailbox_corrupt"]
    repaired = used.doctor(repair=True)
    assert repaired["ok"] and repaired["salvaged"] > 10


@rule("care 5")
def test_impossible_counts_send_nobody_round_in_a_loop(mail):
    send(mail), items(mail)
    sql(mail, "UPDATE agents SET unread = 500")
    with mail.read_envelope("a:dev") as envelope:
        assert (envelope["remaining"], envelope["next"], receive(mail)) == (0, [], {"mail": [], "remaining": 0})


@rule("care 4")
@pytest.mark.parametrize("verb", ["INSERT OR REPLACE", "INSERT OR IGNORE"])
def test_an_outside_replace_of_a_mark_or_a_message_keeps_the_counts(mail, verb):
    first, _ = (send(mail, to="*", subject=subject)["id"] for subject in ("first", "second"))
    read(mail, limit=1)
    sql(mail, f"{verb} INTO broadcast_acks VALUES (?, 'a:dev', 'then', 'then')", first)
    assert mail.doctor()["ok"]
    sql(mail, f"{verb} INTO messages SELECT * FROM messages WHERE id = ?", send(mail, to="a:qa")["id"])
    assert (column(read(mail)), mail.doctor()["ok"]) == (["second"], True)


@rule("care 4")
def test_a_direct_message_marked_by_another_program_keeps_the_counts(mail):
    send(mail), send(mail, "a:dev", "a:dev")
    for change, counts in (("read_at = 'x'", (0, 1)), ("acked_at = 'x'", (0, 0)), ("read_at = NULL", (1, 0))):
        sql(mail, f"UPDATE messages SET {change}")
        assert (mail.brief("a:dev")["unread"], mail.brief("a:dev")["unacked"]) == counts


@rule("care 2")
def test_an_emptied_or_parted_file_is_never_taken_for_a_new_mailbox(used, tmp_path):
    used.backup("saved.db")
    os.truncate(used.link.path, 0)
    for _ in range(2):
        with pytest.raises(MailError) as caught:
            send(used)
        assert (caught.value.code, found(used)) == ("mailbox_emptied", ["mailbox_emptied"])
    os.unlink(used.link.path)
    assert found(used) == ["mailbox_missing"]
    (tmp_path / "mail.db-wal").write_bytes(b"log" * 100)
    with pytest.raises(MailError) as caught:
        used.status()
    assert (caught.value.code, (tmp_path / "mail.db-wal").stat().st_size) == ("mailbox_parted", 300)
    kept = used.restore("saved.db")["kept"]
    assert (Path(f"{kept}-wal").stat().st_size, len(read(used, limit=99)), found(used)) == (300, 56, [])


@rule("care 5")
def test_doctor_creates_nothing_and_finds_an_unusable_wake_folder(mail, tmp_path):
    assert (found(mail), list(tmp_path.iterdir())) == ([], [])
    send(mail)
    (tmp_path / "mail.db-wake").touch()
    assert found(mail) == ["wake_folder"]


@rule("care 6")
def test_a_restore_brings_the_backup_back_and_keeps_what_it_replaces(used):
    before = used.status(), used.open(), used.tasks()
    assert used.backup("saved.db")["messages"] == 62
    send(used, subject="later"), read(used)
    restored = used.restore("saved.db")
    assert ((used.status(), used.open(), used.tasks()), found(used)) == (before, [])
    assert column(Mailbox(restored["kept"]).search("later")) == ["later"]
    send(used, to="*", subject="after")
    assert "after" in column(read(used, limit=99))


@rule("care 6")
@pytest.mark.parametrize("harm", [b"junk" * 100, b"SQLite format 3\0\x10\0\2\2" + b"\xff" * 300])
def test_a_restore_mends_a_file_whose_header_is_gone(used, harm):
    used.backup("saved.db")
    overwrite(used, 0, harm)
    assert Path(used.restore("saved.db")["kept"]).read_bytes().startswith(harm)
    assert (len(read(used, limit=99)), found(used)) == (56, [])


@rule("care 6")
def test_a_restore_takes_an_earlier_format_and_leaves_the_backup_as_it_was(used, tmp_path):
    with contextlib.closing(sqlite3.connect("old.db")) as db:
        db.executescript((ROOT / "tests/source/formats/1.sql").read_text(encoding="utf-8"))
    before = (tmp_path / "old.db").read_bytes()
    used.restore("old.db")
    assert (column(read(used)), column(used.open()["open"]), found(used)) == (["unread"], ["open"], [])
    assert (tmp_path / "old.db").read_bytes() == before


@rule("care 6")
def test_a_backup_replaces_nothing_and_a_bad_one_is_not_restored(used, tmp_path):
    used.backup("saved.db")
    for path in ("saved.db", "mail.db"):
        with refused(used, "file_exists"):
            used.backup(path)
    shutil.copy("saved.db", "newer.db"), os.truncate("saved.db", 100_000)
    sql(Mailbox("newer.db"), "PRAGMA user_version = 99"), sql(Mailbox("other.db"), "CREATE TABLE notes (x)")
    (tmp_path / "text").write_text("notes" * 100), (tmp_path / "empty").touch()
    bad = {
        "saved.db": "mailbox_corrupt",
        "newer.db": "newer_mailbox",
        "other.db": "not_a_mailbox",
        "text": "not_a_database",
        "empty": "not_a_mailbox",
        "gone": "missing_file",
        "mail.db": "conflict",
    }
    for path, code in bad.items():
        with refused(used, code):
            used.restore(path)
    assert not list(tmp_path.glob(".agent-mail-*"))


@rule("care 7")
@pytest.mark.parametrize("from_an_earlier_format", [False, True])
def test_cleanup_counts_the_unread_and_gives_the_space_back(mail, clock, from_an_earlier_format):
    if from_an_earlier_format:
        sql(mail, "PRAGMA journal_mode = WAL")
    for n in range(20):
        send(mail, to=f"a:old-{n % 2}", body="x" * 500_000)
    read(mail, "a:old-0")
    clock.passes(3 * 86400)
    mail.join("a:new")
    before = dump(mail)
    assert (mail.cleanup(older_than=1, dry_run=True, unread=True)["unread"], dump(mail)) == (10, before)
    assert mail.cleanup(older_than=1, unread=True)["unread"] == 10
    assert os.path.getsize(mail.link.path) < 500_000
    assert column(send(mail, to="a:*")["copies"], "recipient") == ["a:new"]


@rule("care 7")
@posix_only
def test_cleanup_clears_dead_fifos_away(mail, tmp_path):
    mail.watch("a:dev", 0)
    dead = tmp_path / "mail.db-wake" / f"a_gone.w{mail.link.bells.suffix}"
    os.mkfifo(dead), os.utime(dead, (0, 0))
    mail.cleanup(older_than=1)
    assert not dead.exists()


@rule("care 5")
@pytest.mark.parametrize("spelled", ["~/team.db", ".mail/team.db"])
def test_a_path_that_depends_on_the_folder_is_named_where_it_really_is(mail, tmp_path, monkeypatch, spelled):
    monkeypatch.setenv("AGENT_MAIL_DB", spelled)
    Mailbox().status()  # Whichever command makes the file, its first mail says so.
    first, second = send(Mailbox()), send(Mailbox())
    assert (str(tmp_path / spelled) in first["notices"][0]["message"], "notices" in second) == (True, False)
    assert found(Mailbox()) == column(Mailbox().brief("a:dev")["notices"], "code") == ["mailbox_path"]
    assert found(Mailbox(tmp_path / spelled)) == []


@pytest.mark.parametrize("change", ["DELETE FROM broadcast_acks", "UPDATE broadcast_acks SET read_at = NULL"])
def test_a_broadcast_whose_mark_another_program_removed_is_unread_again(mail, change):
    send(mail, to="*"), read(mail)
    sql(mail, change)
    assert (len(read(mail)), mail.doctor()["ok"]) == (1, True)


@pytest.mark.parametrize("index", ["unread_mail", "sqlite_autoindex_messages_1", "open_by_time"])
def test_the_check_for_large_files_finds_an_index_that_has_missed_a_write(used, index):
    def damage():
        with contextlib.closing(connect(used.link.path)) as db:
            return copies.damage(db, looks_up_rows=False)

    page = page_of(used, index)
    old = Path(used.link.path).read_bytes()[page : page + 4096]
    ask(used)
    assert damage() == []
    overwrite(used, page, old)
    assert (damage(), found(used)) == ([f"wrong # of entries in index {index}"], ["mailbox_corrupt"])
