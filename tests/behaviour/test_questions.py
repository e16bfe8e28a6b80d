"""Obligations with the default intervals. Time passes by moving the stored times back."""

import json

import pytest
from support import column, instant, kill, posix_only, result_of, rule, still_blocked, until

T = 300
ASK = ("send", "--from", "a:dev", "--subject", "s")


def knocks(box, agent, *flags):
    return [row for row in box.read(agent, *flags) if row["type"] not in ("direct", "broadcast")]


def kinds(box, agent):
    return column(knocks(box, agent), "type")


def holders(box):
    return box.ok("open")["open"][0]["holders"]


@rule("questions 1")
def test_blocks_creates_an_obligation_that_the_receipt_and_read_show(box):
    box.join("a:dev", "a:mentor")
    box.join("a:lead", "a:boss")
    receipt = box.ask("a:dev", "a:lead", "--default-action", "ship it", blocks="degraded")
    terms = {
        "blocks": "degraded",
        "default_action": "ship it",
        "delegate": "a:mentor",
        "state": "open",
        "return_seconds": 900,
    }
    assert receipt["obligation"] == {**terms, "watch_state": "never", "ladder": ["a:lead", "a:boss", "human:operator"]}
    assert "obligation" not in box.send("a:dev", "a:lead")
    assert [row.get("obligation") for row in box.read("a:lead")] == [terms, None]
    assert [box.ask(blocks=b)["obligation"]["return_seconds"] for b in ("halted", "none")] == [300, 3600]


@rule("questions 1")
@pytest.mark.parametrize(
    "flags",
    [
        ["--to", "*", "--blocks", "halted"],
        ["--to", "a:*", "--blocks", "halted"],
        ["--to", "a:x,a:y", "--blocks", "halted"],
        ["--to", "a:dev", "--blocks", "halted"],
        ["--to", "a:x", "--blocks", "urgent"],
        ["--to", "a:x", "--blocks", "none", "--delegate", "a:x"],
        ["--to", "a:x", "--delegate", "a:y"],
        ["--to", "a:x", "--default-action", "go"],
    ],
)
def test_a_malformed_question_is_refused(box, flags):
    box.join("a:x")
    box.fails(*ASK, *flags)
    assert box.value("SELECT count(*) FROM messages") == 0


@rule("questions 1")
@pytest.mark.parametrize("setting", ["5", "1,2,x", "0,1,1", "-1,1,1", "nan,1,1", "inf,1,1"])
def test_a_bad_interval_setting_refuses_questions_but_not_plain_mail(box, setting):
    env = {"AGENT_MAIL_RETURN_SECONDS": setting}
    assert box.fails(*ASK, "--to", "a:x", "--blocks", "none", env=env)["code"] == "invalid_setting"
    box.send(env=env)


@rule("questions 1")
def test_the_recipient_is_never_the_delegate_even_as_the_askers_coordinator(box):
    box.join("a:dev", "a:lead")
    first = box.ask()
    box.join("a:lead", "a:boss")
    second = box.ask()
    assert [q["obligation"]["delegate"] for q in (first, second)] == [None, "a:boss"]
    box.pass_time(100 * T)
    error = box.fails("resolve", "a:lead", second["id"])
    assert "a:dev" in error["error"] and "a:boss" in error["error"]
    box.fails("resolve", "a:boss", first["id"])
    assert box.ok("open")["total"] == 2


@rule("team 4")
def test_join_sets_and_clears_a_coordinator_and_refuses_cycles(box):
    box.join("a:dev", "a:lead")
    box.join("a:lead", "a:boss")
    assert box.join("a:dev")["coordinator"] == box.status()["coordinator"] == "a:lead"
    for agent in ("a:boss", "a:dev"):
        assert box.fails("join", agent, "--coordinator", "a:dev")["code"] == "cycle"
    assert box.ok("status", "--agent", "a:boss") == []
    assert box.ok("join", "a:dev", "--no-coordinator")["coordinator"] is None


@rule("questions 2")
def test_ordinary_mail_never_returns(box):
    box.ok("send", "--from", "a:lead", "--subject", "s", "--to", ",".join(f"a:n{n}" for n in range(49)) + ",a:dev")
    box.plant(49)
    assert len(box.read("a:dev", "--limit", "50")) == 50
    box.pass_time(100 * 3600)
    assert still_blocked(box.watch())
    assert (box.read(), box.read("human:operator"), box.ok("open")) == ([], [], {"open": [], "total": 0})


@rule("questions 3")
def test_a_gap_of_100_intervals_gives_one_short_knock(box):
    question = box.ask("a:dev", "a:lead", "--body", "the long body", "--default-action", "ship it")["id"]
    (asked,) = box.read("a:lead")
    box.pass_time(100.5 * T)
    assert box.status("a:lead")["unread"] == 0
    (knock,) = box.read("a:lead")
    assert list(knock) == [*asked, "next"]
    same = ("id", "sender", "recipient", "subject", "read_at", "acked_at")
    assert ([knock[key] for key in same], knock["type"]) == ([asked[key] for key in same], "return")
    assert instant(knock["created"]) == pytest.approx(instant(asked["created"]) - T / 2)
    assert "a:dev is halted" in knock["body"] and "8h22m" in knock["body"] and "ship it" in knock["body"]
    assert "long body" not in knock["body"]
    assert column(box.shell(knock["next"][0]), "id") == [question]
    assert (box.read("a:lead"), box.ok("watch", "a:lead", "--once")["count"]) == ([], 0)


@rule("questions 3")
def test_knocks_go_first_and_a_look_does_not_take_them(box):
    box.plant(3, "a:qa", "a:lead")
    box.ask()
    box.pass_time(T)
    assert box.ok("watch", "a:lead", "--once")["count"] == 5
    assert len(knocks(box, "a:lead", "--no-mark-read")) == 1
    assert box.read("a:lead", "--from", "a:other") == []
    assert column(box.read("a:lead", "--limit", "2"), "type") == ["return", "direct"]


@rule("questions 3")
def test_two_concurrent_reads_take_a_knock_once(either):
    either.ask()
    either.read("a:lead")
    for _ in range(3):
        either.pass_time(T)
        readers = [either.start("read", "a:lead") for _ in range(4)]
        assert sorted(len(result_of(reader)) for reader in readers) == [0, 0, 0, 1]


@rule("questions 7")
def test_a_resolve_that_races_a_knock_leaves_none_behind(either):
    question = either.ask()["id"]
    either.plant(1, "a:qa", "a:lead", body="x" * 300_000)
    either.pass_time(5 * T)
    reader = either.start("read", "a:lead")
    reader.stdout.read(1)  # It has claimed the knock, and is stalled in printing it.
    either.ok("resolve", "a:dev", question)
    assert json.loads(b"[" + reader.stdout.read())[0]["type"] == "return"
    assert reader.wait(20) == 0
    either.pass_time(5 * T)
    assert [either.read(agent) for agent in ("a:lead", "human:operator", "a:dev")] == [[], [], []]


@rule("questions 4")
@posix_only
def test_each_rung_is_knocked_in_turn_and_the_person_once(box):
    box.join("a:lead", "a:boss")
    box.join("a:boss", "human:owner")
    box.join("human:owner", "a:beyond")
    watch = box.watch("a:lead")
    kill(watch)
    watch.communicate()
    question = box.ask()["id"]
    box.pass_time(3.5 * T)
    assert (kinds(box, "a:boss"), holders(box)) == ([], ["a:lead"])
    box.fails("ack", "a:boss", question)
    box.pass_time(T)
    (knock,) = knocks(box, "a:boss")
    assert (knock["type"], knock["recipient"]) == ("escalation", "a:boss")
    assert "a:lead" in knock["body"] and "stale" in knock["body"]
    box.ok("ack", "a:boss", question)
    assert box.status("a:lead")["unacked"] == 1
    assert box.fails("resolve", "human:owner", question)["code"] == "not_allowed"
    rungs = ("a:lead", "a:boss", "human:owner", "a:beyond", "human:operator")
    box.pass_time(4 * T)
    assert [kinds(box, agent) for agent in rungs] == [["return"], ["escalation"], ["escalation"], [], []]
    box.pass_time(40 * T)
    assert [kinds(box, agent) for agent in rungs] == [["return"], ["escalation"], [], [], []]
    assert holders(box) == list(rungs[:3])
    assert box.ok("resolve", "human:owner", question)["resolved_by"] == "human:owner"


@rule("questions 4")
def test_a_new_coordinator_takes_over_open_questions_at_once(box):
    box.join("a:lead", "a:old")
    box.ask()
    box.pass_time(5 * T)
    watch = box.watch("a:new")
    box.join("a:lead", "a:new")
    assert column(result_of(watch)["messages"], "type") == ["escalation"]
    assert (kinds(box, "a:old"), holders(box)) == ([], ["a:lead", "a:new"])


@rule("questions 5")
def test_escalate_moves_it_up_now_and_a_rung_that_passes_it_on_is_left_in_peace(box):
    box.join("a:lead", "a:boss")
    question = box.ask()["id"]
    watch = box.watch("a:boss")
    assert box.fails("escalate", "a:boss", question)["code"] == "not_allowed"
    assert box.ok("escalate", "a:lead", question, "--note", "above my pay")["holders"] == ["a:lead", "a:boss"]
    result_of(watch)
    assert "above my pay" in knocks(box, "a:boss")[0]["body"]
    assert box.fails("escalate", "a:lead", question)["code"] == "not_allowed"
    box.ok("escalate", "a:dev", question)
    assert box.fails("escalate", "a:dev", question)["code"] == "at_last_rung"
    box.pass_time(T)
    assert [kinds(box, agent) for agent in ("a:lead", "a:boss", "human:operator")] == [
        [],
        ["escalation"],
        ["escalation"],
    ]
    assert box.ok("open", "a:lead")["owes_total"] == 1


@rule("questions 7")
def test_resolve_is_final_and_repeatable(box):
    question = box.ask("a:dev", "a:lead", "--delegate", "a:deputy")["id"]
    reply = box.ok("reply", "a:lead", question)["id"]
    assert question in box.fails("resolve", "a:dev", reply)["error"]
    first = box.ok("resolve", "a:deputy", question, "--note", "done")
    assert first == {
        "id": question,
        "state": "resolved",
        "resolved_by": "a:deputy",
        "resolved_at": first["resolved_at"],
    }
    assert box.ok("resolve", "a:dev", question) == first
    assert box.fails("escalate", "a:dev", question)["code"] == "resolved"
    assert box.sql("SELECT recipient, note FROM obligations") == [("a:lead", "done")]
    assert box.read("a:lead")[0]["obligation"]["state"] == "resolved"


@rule("questions 6")
def test_a_rungs_reply_carries_the_resolve_command_and_anothers_does_not(box):
    question = box.ask()["id"]
    box.send("a:bystander", "a:dev", "me too", "--reply-to", question)
    box.ok("reply", "a:lead", question, "--body", "yes")
    aside, answer = box.read()
    assert "obligation" not in aside
    assert box.ok("open")["open"][0]["replied"] is True
    assert box.shell(answer["obligation"]["if_answered"])["state"] == "resolved"


@rule("questions 6")
def test_the_asker_then_the_delegate_is_knocked_while_a_rung_has_the_last_word(box):
    question = box.ask("a:dev", "a:lead", "--delegate", "a:deputy")["id"]
    box.pass_time(1.2 * T)
    answer = box.ok("reply", "a:lead", question)["id"]
    assert kinds(box, "a:dev") == []
    box.pass_time(T)
    (knock,) = knocks(box, "a:dev")
    assert (knock["type"], kinds(box, "a:deputy")) == ("confirm", [])
    assert f"agent-mail resolve a:dev {question}" in knock["next"]
    box.ok("ack", "a:dev", question)
    box.pass_time(2 * T)
    assert (kinds(box, "a:dev"), kinds(box, "a:deputy")) == (["confirm"], ["confirm"])
    box.ok("reply", "a:dev", answer, "--body", "that is no answer")
    box.pass_time(T)
    assert (kinds(box, "a:dev"), kinds(box, "a:deputy"), kinds(box, "a:lead")) == ([], [], ["return"])


@rule("care 8")
def test_cleanup_spares_an_open_question_and_its_whole_thread(box):
    task = box.send(subject="task")["id"]
    question = box.ask("a:dev", "a:lead", "--reply-to", task)["id"]
    box.ok("reply", "a:lead", question)
    box.send(subject="apart")
    box.pass_time(3 * 86400)
    assert box.ok("cleanup", "--older-than", "1", "--dry-run")["kept_open"] == 3
    result = box.ok("cleanup", "--older-than", "1", "--unread")
    assert (result["deleted_count"], result["kept_open"]) == (1, 3)
    assert len(box.read("a:dev", "--thread", question)) == 3
    box.ok("resolve", "a:dev", question)
    assert box.ok("cleanup", "--older-than", "1", "--unread")["deleted_count"] == 3
    assert box.value("SELECT count(*) FROM obligations") == 0


@rule("questions 8")
def test_open_lists_worst_first_with_totals_and_changes_nothing(box):
    box.join("a:dev", "a:mentor")
    for blocks, subject in [("none", "n"), ("halted", "old"), ("degraded", "d")]:
        box.ask(blocks=blocks, subject=subject)
    box.pass_time(4.5 * T)
    box.ask("a:qa", "a:dev", subject="new")
    before = box.dump()
    everything = box.ok("open", env={"AGENT_MAIL_ID": "a:qa"})
    assert (column(everything["open"]), everything["total"]) == (["old", "new", "d", "n"], 4)
    worst = everything["open"][0]
    assert (worst["returns"], worst["holders"], worst["replied"]) == (4, ["a:lead", "human:operator"], False)
    assert 4.5 * T <= worst["age_seconds"] < 5 * T
    assert instant(worst["next_return"]) - instant(worst["created"]) == pytest.approx(5 * T)
    assert box.ok("open", "a:dev", "--limit", "1", "--fields", "subject") == {
        "agent": "a:dev",
        "owes": [{"subject": "new"}],
        "owes_total": 1,
        "awaits": [{"subject": "old"}],
        "awaits_total": 3,
    }
    tallies = {row["agent"]: (row["owes"], row["awaits"]) for row in box.ok("status")}
    assert tallies == {"a:dev": (1, 3), "a:lead": (3, 0), "a:mentor": (0, 3), "a:qa": (0, 1), "human:operator": (1, 0)}
    assert box.dump() == before


NOTIFIER = """import pathlib, sys, time, json
log = pathlib.Path(__file__).with_name("told")
with log.open("a") as file:
    file.write(json.dumps([sys.argv[1:], json.load(sys.stdin)]) + "\\n")
print("noise"); print("noise", file=sys.stderr)
first = len(log.read_text().splitlines()) == 1
"""


def told(box):
    log = box.folder / "told"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


@rule("person 5")
def test_the_notify_command_runs_once_although_several_watches_are_up(box):
    env = {"AGENT_MAIL_NOTIFY": box.script("notify.py", NOTIFIER)}
    watches = [box.watch(agent, env=env) for agent in ("a:one", "a:two", "a:three", "human:operator")]
    box.ask(to="a:slow")
    question = box.ask(every=0.5, subject="$(touch pwned); `x`")["id"]
    assert result_of(watches.pop())["count"] == 1
    until(lambda: told(box))
    assert still_blocked(watches[0], 2.5)
    ((arguments, document),) = told(box)
    assert (arguments, document["id"], document["subject"]) == ([], question, "$(touch pwned); `x`")
    assert not (box.folder / "pwned").exists()


@rule("person 5")
@pytest.mark.parametrize("failure", ["sys.exit(first)", "time.sleep(600 * first)"])
def test_a_failed_or_hung_notify_command_is_retried_and_delays_no_watch(box, failure):
    env = {"AGENT_MAIL_NOTIFY": box.script("notify.py", NOTIFIER + failure)}
    first = box.watch("a:one", env=env)
    box.ask(to="human:owner", every=1)
    until(lambda: told(box))
    box.send(to="a:one")
    assert result_of(first)["count"] == 1
    later = box.watch("a:two", env=env)
    until(lambda: len(told(box)) == 2, 40)
    assert still_blocked(later, 2.5)
    assert len(told(box)) == 2
