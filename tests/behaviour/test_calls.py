"""What holds for every command: output, errors, identities, ids, times and the mailbox's place."""

import json
import os
import sqlite3
import stat
import uuid

import pytest
from support import MISSING_ID, column, instant, local_only, posix_only, rule

TEXT = "naïve 日本語 🎉"


@rule("calls 1")
@pytest.mark.parametrize(
    "env",
    [{}, {"PYTHONIOENCODING": "ascii"}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}],
)
def test_output_is_unescaped_utf8_in_any_locale(box, env):
    done = box.run("send", "--from", "a:x", "--to", "a:y", "--subject", TEXT, env=env)
    receipt = json.loads(done.stdout)
    assert receipt["subject"] == TEXT
    assert done.stdout == json.dumps(receipt, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"
    assert (done.returncode, done.stderr) == (0, b"")


@rule("calls 2")
@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["sned"], "send"),
        (["--versoin"], "--version"),
        (["read", "a:x", "--lim", "3"], "--limit"),
        (["read", "a:x", "--fileds", "id"], "--fields"),
        (["read", "a:x", "--limit", "many"], "whole number"),
        (["read", "a:x", "--limit"], "needs a value"),
        (["read", "a:x", "--all=yes"], "no value"),
        (["read", "a:x", "extra"], "extra"),
        (["send", "--from", "a:x", "--to", "a:y", "--subject"], "needs a value"),
        (["send", "--from", "a:x", "--to", "a:y,", "a:z", "--subject", "s"], "a:z"),
        (["read"], "AGENT"),
        (["ack", "a:x"], "--all"),
        (["status", "--db", "other.db"], "--db"),
        (["send", "--from", "a:x", "--to", "a:y"], "--subject"),
        (["send", "--from", "a:x", "--to", "a:y", "--subject", "s", "--body", "1", "--body", "2"], "more than once"),
    ],
)
def test_a_malformed_command_line_is_json_with_exit_2_and_a_hint(box, words, hint):
    error = box.fails(*words, status=2)
    assert error["code"] == "usage"
    assert hint in error["error"]
    assert not box.db.exists()


@rule("calls 2")
def test_all_problems_of_one_call_come_at_once(box):
    error = box.fails("send", "--from", "A", "--to", "b", "--subject", "\x07", "--refs", "{", "--body-file", "gone")
    assert len(error["problems"]) == 5
    for flag in ("--from", "--to", "--subject", "--refs", "--body-file"):
        assert any(flag in problem for problem in error["problems"])
    assert "problems" not in box.fails("read", "A")


@rule("calls 1")
def test_version_help_and_no_command(box):
    assert box.run("--version").stdout == b"agent-mail 0.9.0\n"
    assert b"cleanup" in box.run("--help").stdout
    for name in box.ok("describe")["commands"]:
        done = box.run(name, "--help")
        assert (done.returncode, done.stdout.split()[:3]) == (0, [b"usage:", b"agent-mail", name.encode()])
    assert box.ok() == box.ok("describe")
    assert not box.db.exists()


@rule("calls 3")
@pytest.mark.parametrize(
    "name", ["web", "a:b:c", ":b", "a:", "a:-b", "a:b\n", "a:é", "a:１", "*", "a:*", "a:" + "b" * 199]
)
def test_a_bad_identity_is_refused(box, name):
    assert box.fails("read", name)["code"] == "invalid_identity"
    assert box.fails("send", "--from", name, "--to", "a:y", "--subject", "s")["code"] == "invalid_identity"


@rule("calls 3")
def test_an_identity_may_have_200_characters_and_a_wrong_case_gets_a_suggestion(box):
    longest = "0:" + "b-" * 99
    watch = box.watch(longest)
    box.send(to=longest)
    assert watch.wait(20) == 0
    assert "web:lead" in box.fails("read", "Web:Lead")["error"]
    assert box.fails("send", "--from", "a:x", "--to", "a:y\n", "--subject", "s")["code"] == "invalid_identity"


@rule("calls 2")
def test_flags_and_positionals_mix_and_a_double_dash_ends_the_flags(box):
    box.send(subject="--all -5 -x y")
    box.send(subject="other")
    for words in (["--", "--all"], ["-5"], ["-x y"], ["y", "--limit", "5", "all", "--", "-x"]):
        assert column(box.ok("search", *words)) == ["--all -5 -x y"]
    assert box.ok("search", "--", "--help") == []


@rule("calls 3")
def test_a_comma_at_the_end_of_a_list_and_spaces_around_a_value_do_not_matter(box):
    sent = box.send(" a:lead ", "a:dev, a:qa, ", " s ", "--cc", "a:ops,", "--body", " b ")
    assert column(sent["copies"], "recipient") == ["a:dev", "a:qa", "a:ops"]
    (message,) = box.ok("read", "--limit", " 5", "--from", "a:lead\u00a0", env={"AGENT_MAIL_ID": "a:dev "})
    assert (message["subject"], message["body"]) == (" s ", " b ")
    assert box.ok("reply", f" {message['id']} ", "--blocks", "none ", env={"AGENT_MAIL_ID": "a:dev"})["obligation"]
    for nobody in (",", " ", "a:dev,,a:qa", "a: dev"):
        assert box.fails("send", "--from", "a:x", "--to", nobody, "--subject", "s")["code"] == "invalid_identity"


@rule("calls 3")
def test_ids_are_uuid4_and_work_in_either_case(box):
    first = box.send()["id"]
    assert (str(uuid.UUID(first)), uuid.UUID(first).version) == (first, 4)
    box.send("a:dev", "a:lead", "re", "--reply-to", first.upper())
    assert column(box.read("a:dev", "--thread", first.upper()), "reply_to") == [None, first]
    assert box.ok("ack", "a:dev", first.upper())["message_id"] == first
    assert box.fails("ack", "a:dev", first + "\n")["code"] == "invalid_id"
    for words in (["ack", "a:dev"], ["read", "a:dev", "--thread"], ["reply", "a:dev"], ["resolve", "a:dev"]):
        assert box.fails(*words, MISSING_ID)["error"] == f"Message not found: {MISSING_ID}"


@rule("inbox 3")
@posix_only
@local_only
def test_mail_keeps_commit_order_whatever_the_zones_and_clocks(box):
    zones = {"JST-9": "+09:00", "UTC0": "+00:00", "PST8": "-08:00"}
    times = [box.send(subject=zone, env={"TZ": zone})["created"] for zone in zones]
    assert [time[-6:] for time in times] == list(zones.values())
    assert sorted(times, key=instant) == times
    box.plant(created="2001-01-01T00:00:00+00:00", subject="slow clock", to="*")
    assert column(box.read()) == [*zones, "slow clock"]


@rule("calls 1")
def test_fields_keeps_those_keys_in_that_order(box):
    box.send()
    error = box.fails("read", "a:dev", "--fields", "id,nope")["error"]
    assert error.startswith("Unknown --fields: nope") and "subject" in error
    assert [list(row) for row in box.read("a:dev", "--fields", "subject, id,")] == [["subject", "id"]]
    assert list(box.ok("status", "--fields", "unread,agent")[0]) == ["unread", "agent"]


@rule("calls 5")
@local_only
def test_the_mailbox_is_the_variable_made_absolute_or_else_the_default(box):
    box.send(env={"AGENT_MAIL_DB": "~/here.db"})
    assert (box.folder / "~" / "here.db").exists()
    assert not list(box.home.iterdir())
    box.send(env={"AGENT_MAIL_DB": ""})
    assert (box.home / ".agent-mail" / "mail.db").exists()
    assert len(box.ok("read", "a:dev", env={"AGENT_MAIL_DB": None})) == 1


@rule("calls 5")
@pytest.mark.parametrize("name", ["a b?#%41.db", ":memory:"])
@posix_only
@local_only
def test_an_odd_file_name_is_just_a_name(box, name):
    box.send(env={"AGENT_MAIL_DB": name})
    assert (box.folder / name).exists()
    assert box.ok("describe", env={"AGENT_MAIL_DB": name})["storage"]["messages"] == 1


@rule("calls 5")
@posix_only
def test_new_files_are_private_and_existing_modes_are_left_alone(box):
    box.watch(umask=0)
    modes = {
        path.name[:12]: stat.S_IMODE(path.stat().st_mode) for path in [box.db.parent, *box.db.parent.glob("*[be]")]
    }
    assert modes == {"mail": 0o700, "mail.db": 0o600, "mail.db-home": 0o700, "mail.db-wake": 0o700}
    box.db.chmod(0o660)
    box.db.parent.chmod(0o770)
    box.send()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (box.db, box.db.parent)] == [0o660, 0o770]


@rule("calls 2")
@local_only
def test_a_file_error_names_the_path_and_the_cause(box):
    box.db.parent.mkdir()
    box.db.write_bytes(b"these are my notes\n" * 100)
    error = box.fails("status")
    assert (error["code"], str(box.db) in error["error"]) == ("not_a_database", True)
    assert box.db.read_bytes() == b"these are my notes\n" * 100
    for path in (box.db.parent, box.db / "below.db"):
        assert str(path) in box.fails("status", env={"AGENT_MAIL_DB": str(path)})["error"]


@rule("care 2")
@pytest.mark.parametrize("version", [0, 1, 7])
@pytest.mark.parametrize("table", ["notes (text)", "messages (id, text)"])
def test_an_sqlite_file_that_is_no_mailbox_is_refused_untouched(box, table, version):
    box.db.parent.mkdir()
    box.sql(f"CREATE TABLE {table}")
    box.sql(f"PRAGMA user_version = {version}")
    before = box.db.read_bytes()
    for words in (["send", "--from", "a:x", "--to", "a:y", "--subject", "s"], ["read", "a:x"], ["watch", "a:x"]):
        assert box.fails(*words)["code"] == "not_a_mailbox"
    assert box.db.read_bytes() == before


@rule("care 2")
def test_a_mailbox_from_a_newer_release_is_refused_untouched(box):
    box.send()
    box.sql("PRAGMA user_version = 99")
    before = box.db.read_bytes()
    assert box.fails("read", "a:dev")["code"] == "newer_mailbox"
    assert box.ok("describe")["storage"]["schema_version"] == 99
    assert box.db.read_bytes() == before


@rule("care 10")
def test_a_mailbox_restored_from_a_dump_keeps_its_mail_and_counts(box):
    box.plant(2, to="*")
    box.read("a:dev", "--limit", "1")
    box.ask()
    before, dump = box.ok("status"), box.dump()
    box.db.unlink()
    with box.connect() as db:
        db.executescript("\n".join(line for line in dump if "sqlite_sequence" not in line))
    assert box.ok("status") == before
    assert column(box.read()) == ["planted 1"]


@rule("inbox 3")
def test_a_row_that_is_not_valid_text_does_not_block_the_inbox(box):
    box.plant()
    box.sql("UPDATE messages SET subject = CAST(x'61ff' AS TEXT), body = ?", sqlite3.Binary(b"b"))
    (message,) = box.read()
    assert (message["subject"], message["body"]) == ("a\ufffd", "b")


@rule("calls 2")
@posix_only
def test_with_stderr_closed_an_error_stays_off_stdout(box):
    done = box.run("read", "BAD", preexec_fn=lambda: os.close(2))
    assert (done.returncode, done.stdout) == (1, b"")
