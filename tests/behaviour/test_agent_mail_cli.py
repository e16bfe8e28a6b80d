"""Sharing a file with the published agent-mail-cli, which is only ever run."""

import pytest
from environments import reference_command
from support import ago, column, local_only, result_of, rule, slow

pytestmark = local_only


def release(box, version):
    """Options that run that release. Both tools have one package name, so our source must be off its path."""
    options = {"program": [str(reference_command(version))], "env": {"PYTHONPATH": None}}
    assert "resolve" not in box.ok("describe", **options)["commands"]
    return options


@pytest.fixture
def reference(box):
    return release(box, "0.3.0")


@pytest.fixture(params=[pytest.param("0.1.4", marks=slow), pytest.param("0.2.0", marks=slow), "0.3.0", "0.5.1"])
def old_mailbox(box, request):
    """Written by a real release: with and without `watchers` and `watch_sessions`."""
    theirs = release(box, request.param)
    box.send("a:lead", "a:dev", "read", **theirs)
    acked = box.send("a:lead", "*", "acked", **theirs)["id"]
    box.ok("read", "a:dev", **theirs)
    box.ok("ack", "a:dev", acked, **theirs)
    box.send("a:lead", "*", "unread broadcast", **theirs)
    box.plant(500, subject="unread {}")
    return box


@rule("care 10")
def test_every_layout_upgrades_whole_under_many_processes_at_once(old_mailbox):
    box = old_mailbox
    shared = [name for (name,) in box.sql("SELECT name FROM sqlite_master WHERE type = 'table'")]
    if "watchers" in shared:
        box.sql("INSERT INTO watchers VALUES ('a:ghost', ?, ?)", ago(seconds=1), ago(seconds=1))
    before = {name: box.sql(f"SELECT * FROM {name}") for name in shared}
    storage = box.ok("describe")["storage"]
    assert (storage["messages"], storage["schema_version"], box.value("PRAGMA user_version")) == (503, 0, 0)
    for status in [result_of(process) for process in [box.start("status") for _ in range(12)]]:
        assert [(row["agent"], row["unread"], row["unacked"]) for row in status] == [
            ("a:dev", 501, 502),
            ("a:lead", 0, 0),
        ]
    assert {name: box.sql(f"SELECT * FROM {name}") for name in shared} == before
    assert box.value("PRAGMA user_version") == 4
    (copy,) = box.ok("doctor")["copies"]
    assert box.ok("describe", env={"AGENT_MAIL_DB": copy})["storage"]["schema_version"] == 0
    assert column(box.read("a:dev", "--limit", "999"))[:2] == ["unread broadcast", "unread 0"]


@rule("care 4")
@pytest.mark.parametrize("creator", ["ours", "theirs"])
def test_the_two_tools_exchange_mail_and_agree_on_the_counts(box, reference, creator):
    tools = {"ours": {}, "theirs": reference}
    box.ok("status", **tools[creator])
    for sender, reader in (("ours", "theirs"), ("theirs", "ours")):
        flags = ["--body", "é\n", "--refs", '["é", "b"]']
        sent = [box.send("a:lead", to, sender, *flags, **tools[sender])["id"] for to in ("a:dev", "*")]
        assert box.read("a:dev", "--no-mark-read") == box.ok("read", "a:dev", "--no-mark-read", **tools["theirs"])
        assert box.ok("watch", "a:dev", "--once") == box.ok("watch", "a:dev", "--once", **tools["theirs"])
        assert column(box.ok("read", "a:dev", **tools[reader]), "id") == sent
        assert box.ok("read", "a:dev", **tools[sender]) == []
        box.ok("ack", "a:dev", sent[1], **tools[reader])
        theirs = box.ok("status", **tools["theirs"])
        assert box.ok("status", "--fields", ",".join(theirs[0])) == theirs


@rule("care 4")
def test_each_tools_send_wakes_the_others_watch(box, reference):
    watch = box.watch()
    box.send(**reference)
    assert result_of(watch)["count"] == 1
    watch = box.watch("a:qa", **reference)
    assert box.status("a:qa")["watch_state"] == "armed"
    box.send(to="a:qa")
    assert result_of(watch)["count"] == 1


@rule("care 4")
def test_describe_keeps_the_references_keys(box, reference):
    ours, theirs = box.ok("describe"), box.ok("describe", **reference)
    for key in ("storage", "agent_identity", "content_routing", "commands"):
        assert set(theirs[key]) <= set(ours[key])
    for name, command in theirs["commands"].items():
        full = box.ok("describe", name)[name]
        assert set(command) <= set(full)
        assert set(command.get("output_fields", ())) <= {*full["output_fields"], *full.get("conditional_fields", ())}
        for flag, arg in command["args"].items():
            assert (full["args"][flag]["type"], set(arg) <= set(full["args"][flag])) == (arg["type"], True), flag


@rule("care 8")
def test_a_question_outlives_the_references_cleanup(box, reference):
    question = box.ask()["id"]
    box.plant(to="*")
    box.read()
    box.pass_time(3 * 86400)
    assert box.ok("cleanup", "--older-than", "1", **reference)["deleted_count"] == 2
    assert column(box.ok("open")["open"]) == ["gate?"]
    assert (box.status()["unread"], box.status()["unacked"]) == (0, 0)
    (knock,) = box.read("a:lead")
    assert (knock["type"], column(box.shell(knock["next"][0])["owes"])) == ("return", ["gate?"])
    assert box.read("a:lead", "--thread", question) == []
    box.ok("ack", "a:lead", question)
    assert box.ok("reply", "a:lead", question[:8])["recipient"] == "a:dev"
    assert box.ok("resolve", "a:dev", question)["state"] == "resolved"
