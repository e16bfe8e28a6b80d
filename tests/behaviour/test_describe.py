import json
import os
import shlex

import pytest
from support import linux_only, local_only, posix_only, rule

KEYS = ["name", "description", "usage", "storage", "agent_identity", "content_routing", "invariants", "commands"]


@rule("calls 8")
def test_the_overview_has_every_command_in_under_10_kb(box):
    box.send()
    done = box.run("describe")
    manual = json.loads(done.stdout)
    assert len(done.stdout) < 10_000
    assert list(manual) == KEYS
    assert len(manual["commands"]) == 31
    short = [name for name, brief in manual["commands"].items() if list(brief) == ["description"]]
    assert len(short) == 13 and not {"send", "read", "watch", "receive"} & {*short}
    for name, brief in manual["commands"].items():
        if name in short:
            continue
        assert list(brief) == ["description", "args", "output_fields", "examples"]
        (full,) = box.ok("describe", name).values()
        assert (list(full["args"]), full["output_fields"]) == (list(brief["args"]), brief["output_fields"])
        assert brief["examples"][0] in full["examples"]
    assert "send" in box.fails("describe", "sned")["error"]


@rule("calls 8")
def test_the_overview_alone_teaches_asking_and_resolving(box):
    manual = box.ok("describe")
    assert "--blocks" in manual["commands"]["send"]["description"]
    rules = " ".join(manual["invariants"])
    assert "must resolve" in rules and "nothing wakes you" in rules


def assert_declared_keys(full, words, printed):
    declared = set(full["output_fields"])
    if "--fields" in words:
        declared = set(words[-1].split(","))
    elif words == ["open", "web:lead"]:
        declared = {"agent", "owes", "owes_total", "awaits", "awaits_total"}
    assert printed != [], words
    for row in printed if isinstance(printed, list) else [printed]:
        assert set(row) - set(full.get("conditional_fields", ())) == declared, words
    if "message_fields" in full:
        items = next(printed[key] for key in ("messages", "open", "owes", "mail", "tasks", "events") if key in printed)
        assert list(items[0])[: len(full["message_fields"])] == full["message_fields"]


@rule("calls 8")
def test_every_example_runs_and_prints_the_declared_keys(box):
    (box.folder / "task.md").write_text("# Task\n")
    box.join("web:api", "web:lead")
    ran = 0
    for name in box.ok("describe")["commands"]:
        full = box.ok("describe", name)[name]
        for example in full["examples"]:
            if "<<" in example or name == "run":
                continue  # It needs a shell or would start a harness, and has its own test.
            box.plant(to="web:api", created="2001-01-01T00:00:00+00:00", subject="paging")
            wanted = box.send("web:lead", "web:api") if name == "ack" else box.ask("web:api", "web:lead")
            if name == "report":
                wanted = box.ok("assign", "--from", "web:lead", "--to", "web:api", "--subject", "s")
            words = [wanted["id"] if word == "ID" else word for word in shlex.split(example)[1:]]
            done = box.run(*words, input=b"" if name == "serve" else b'{"hook_event_name": "Stop"}')
            assert (done.returncode, done.stderr) == (0, b""), example
            ran += 1
            if name in ("view", "serve") or words == ["describe", "send"]:
                continue
            assert_declared_keys(full, words, json.loads(done.stdout))
    assert ran >= 25


@rule("calls 8")
@posix_only
def test_the_example_of_a_quoted_body_reaches_the_mailbox_as_written(box):
    (example,) = [each for each in box.ok("describe", "send")["send"]["examples"] if "<<'EOF'" in each]
    box.shell(example)
    assert box.read("web:lead")[0]["body"] == "Run `make test` in $HOME/web.\n"


@rule("calls 9")
@local_only
def test_describe_tells_a_populated_default_from_an_override(box):
    box.send(env={"AGENT_MAIL_DB": None})
    default = str(box.home / ".agent-mail" / "mail.db")
    overridden = box.ok("describe")["storage"]
    assert overridden == {
        "path": str(box.db),
        "source": "AGENT_MAIL_DB",
        "default": default,
        "exists": False,
        "default_exists": True,
        **dict.fromkeys(["messages", "size_bytes", "schema_version", "journal_mode"]),
        "sqlite_version": overridden["sqlite_version"],
    }
    assert not box.db.parent.exists()
    plain = box.ok("describe", env={"AGENT_MAIL_DB": None})["storage"]
    assert [plain[key] for key in ("path", "source", "messages", "schema_version")] == [default, "default", 1, 4]
    assert plain["size_bytes"] == os.path.getsize(default)


@rule("calls 9")
def test_describe_changes_nothing_and_leaves_no_side_files(either):
    either.send()
    before = either.db.read_bytes()
    storage = either.ok("describe")["storage"]
    assert sorted(os.listdir(either.db.parent)) == ["mail.db", "mail.db-home"]
    assert either.db.read_bytes() == before
    assert (storage["messages"], storage["journal_mode"]) == (1, either.value("PRAGMA journal_mode"))


@rule("calls 9")
def test_describe_counts_mail_that_is_still_in_the_wal(box):
    box.watch("a:idle")
    box.send()
    assert box.ok("describe")["storage"]["messages"] == 1


@rule("calls 9")
@pytest.mark.parametrize("content", [b"", b"junk" * 500, b"SQLite format 3\0" + b"\2" * 4000, None])
def test_describe_answers_for_a_file_that_is_no_mailbox(box, content):
    box.db.parent.mkdir()
    if content is None:
        box.sql("CREATE TABLE other (x)")
    else:
        box.db.write_bytes(content)
    before = box.db.read_bytes()
    storage = box.ok("describe")["storage"]
    assert (storage["exists"], storage["messages"], storage["size_bytes"]) == (True, None, len(before))
    assert box.db.read_bytes() == before


@rule("calls 9")
def test_describe_answers_while_the_file_is_locked(either):
    either.send()
    with either.connect() as db:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        db.execute("BEGIN EXCLUSIVE")
        db.execute("DELETE FROM leases")
        assert either.ok("describe")["storage"]["messages"] is None


@rule("calls 9")
@linux_only
@local_only
def test_describe_answers_for_a_path_that_is_not_utf8(box):
    path = os.fsdecode(os.fsencode(box.folder) + b"/\xff.db")
    body = box.folder / os.fsdecode(b"\xff.md")
    body.write_text("text")
    box.send("a:lead", "a:dev", "typed: \ufffd", "--body-file", body, env={"AGENT_MAIL_DB": path})
    storage = box.ok("describe", env={"AGENT_MAIL_DB": path})["storage"]
    assert (storage["path"], storage["messages"]) == (path, 1)
    (message,) = box.ok("read", "a:dev", env={"AGENT_MAIL_DB": path})
    assert (message["subject"], message["body"]) == ("typed: \ufffd", "text")
