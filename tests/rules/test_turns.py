"""When mail that a hook carried becomes read, and which conversation has which name."""

import pytest
from library import Conversation, ask, assign, items, knocks, send, sql
from support import column, rule


def unread(mail):
    return mail.brief("a:dev")["unread"]


def in_folder(mail, key, worktree="/src/Shop App", **more):
    made = Conversation(mail, key, None, repository="/src/Shop App", worktree=worktree, may_name=True, **more)
    made("start")
    return made


@rule("hooks 3")
@pytest.mark.parametrize(
    ("carrier", "no_proof", "proof"),
    [
        ("start", ["prompt"], "tool"),
        ("prompt", ["asking"], "tool"),
        ("tool", ["tool", "tool", "batch"], "tool"),
        ("tool", ["tool"], "stop"),
        ("stop", [], "stop"),
    ],
)
def test_carried_mail_is_read_only_once_the_model_has_taken_a_turn(mail, carrier, no_proof, proof):
    hook = Conversation(mail)
    hook("start")
    send(mail)
    assert (hook(carrier), [hook(kind) for kind in no_proof]) == (["hi"], [[]] * len(no_proof))
    assert (unread(mail), items(mail)) == (1, [])
    assert (hook(proof), unread(mail)) == ([], 0)


@rule("hooks 3")
@pytest.mark.parametrize("ends_round", [True, False], ids=["one hook for the round", "a hook for each call too"])
def test_mail_that_follows_a_round_of_tool_calls_is_read_at_the_next_round(mail, ends_round):
    hook = Conversation(mail)
    hook("prompt")
    send(mail)
    assert hook("tool", ends_round=ends_round) == ["hi"]
    if not ends_round:
        assert hook("tool", ends_round=True) == []
    assert unread(mail) == 1
    assert (hook("tool", ends_round=True), unread(mail)) == ([], 0)


@rule("hooks 3")
@pytest.mark.parametrize("ending", ["failure", "end", "prompt", "start", "death"])
def test_after_an_error_an_interrupt_or_a_dead_harness_it_comes_again(mail, clock, ending):
    hook = Conversation(mail)
    hook("prompt")
    send(mail)
    assert hook("tool") == ["hi"]
    again = clock.passes(3601) if ending == "death" else hook(ending)
    assert (unread(mail), again or column(items(mail))) == (1, ["hi"])


@rule("hooks 3")
def test_answering_carried_mail_shows_that_it_was_seen(mail):
    hook, sent = Conversation(mail), send(mail)["id"]
    hook("tool")
    assert "unread" not in mail.reply("a:dev", sent)
    assert (hook("failure"), unread(mail)) == ([], 0)


@rule("inbox 14")
def test_quiet_mail_and_a_resolved_question_block_no_stop(mail):
    hook = Conversation(mail)
    hook("prompt")
    send(mail, quiet=True), mail.resolve("a:qa", ask(mail, "a:qa", "a:dev"))
    assert (hook("stop"), mail.status(agent="a:dev")[0]["activity"]) == ([], "idle")
    assert (hook("prompt"), mail.status(agent="a:dev")[0]["activity"]) == (["hi", "gate?"], "busy")


@rule("inbox 14")
@pytest.mark.parametrize("breaker", ["time", "question", "answer", "person"])
def test_a_long_exchange_cools_off_but_questions_answers_and_people_always_wake(mail, clock, breaker):
    hook, question = Conversation(mail), ask(mail)
    blocked = []
    for _ in range(7):
        send(mail)
        blocked.append(bool(hook("stop")))
        send(mail, "a:dev", "a:lead")
    assert blocked == [True] * 5 + [False] * 2
    {
        "time": lambda: clock.passes(301),
        "question": lambda: ask(mail, "a:lead", "a:dev"),
        "answer": lambda: mail.reply("a:lead", question),
        "person": lambda: send(mail, "human:me"),
    }[breaker]()
    assert hook("stop").count("hi") == 2 + (breaker == "person")


@rule("hooks 15")
def test_a_subagent_takes_no_mail_and_proves_nothing(mail):
    hook = Conversation(mail)
    send(mail, subject="first"), hook("prompt"), send(mail, subject="second")
    assert (hook("tool", subagent=True), hook("spawn"), hook("tool"), unread(mail)) == ([], [], [], 2)
    assert (hook("tool", spawned=True), unread(mail)) == (["second"], 1)


@rule("hooks 13")
def test_one_live_conversation_holds_a_name_until_it_ends_or_is_taken_over(mail):
    first, second = Conversation(mail), Conversation(mail, "c2")
    first("start"), send(mail)
    assert (second("start"), second.told["held_by"]) == ([], "c1")
    assert (second("tool"), second.told, second("stop")) == ([], {}, [])
    assert column(second.run(mail.join, "a:dev")["notices"], "code") == ["name_held"]
    assert first("tool") == ["hi"]
    second.run(mail.join, "a:dev", take_over=True)
    assert (first("tool"), first.told["held_by"], second("tool")) == ([], "c2", ["hi"])
    second("end")
    assert first("prompt") == ["hi"]


@rule("hooks 13")
def test_a_conversation_is_named_after_its_worktree_and_a_second_one_gets_a_number(mail):
    talks = [
        in_folder(mail, "c1"),
        in_folder(mail, "c2"),
        in_folder(mail, "c3", "/src/API_v2"),
        in_folder(mail, "c4", "/x/api-v2"),
    ]
    assert [each.name for each in talks] == ["shop-app:main", "shop-app:main-2", "shop-app:api-v2", "shop-app:api-v2-2"]
    for each in talks:
        each("end")
    assert in_folder(mail, "c5", "/x/api-v2").name == "shop-app:api-v2-2"
    assert in_folder(mail, "c2").name == "shop-app:main-2"
    assert in_folder(mail, "c6").name == "shop-app:main"


@rule("hooks 13")
def test_the_name_last_joined_in_a_worktree_survives_a_restart_and_takes_the_made_names_mail(mail):
    hook = in_folder(mail, "c1")
    send(mail, to="shop-app:main")
    hook.run(mail.join, "web:api", coordinator="web:lead")
    assert (hook.name, hook("tool"), hook.told["agent"]) == ("web:api", ["hi"], "web:api")
    hook.run(mail.join, "web:worker", coordinator="web:api"), hook("tool"), hook("end")
    assert in_folder(mail, "c2").name == "web:api"
    assert "shop-app:main" not in column(mail.status(), "agent")


@rule("hooks 15")
def test_a_subagents_join_does_not_rename_its_parent(mail):
    hook = in_folder(mail, "c1")
    hook.run(mail.join, "web:helper")
    hook("tool", subagent=True), hook("tool"), hook("end")
    assert in_folder(mail, "c2").name == "shop-app:main"


@rule("hooks 13")
def test_a_conversation_that_takes_anothers_place_in_its_process_keeps_the_name(mail):
    first = Conversation(mail, process="elsewhere/1/1")
    first("start"), send(mail)
    assert Conversation(mail, "c2", None, process="elsewhere/2/2", continues=True)("start") == []
    assert Conversation(mail, "c3", None, process="elsewhere/1/1", continues=True)("start") == ["hi"]
    assert first("tool") == []


@rule("hooks 10")
def test_hooks_for_all_folders_stay_silent_in_one_that_never_used_the_mailbox(mail, tmp_path):
    assert (in_folder(mail, "c1", only_if_used=True).told, list(tmp_path.iterdir())) == ({}, [])
    send(mail)
    assert in_folder(mail, "c1", only_if_used=True).told == {}
    in_folder(mail, "c2")
    assert in_folder(mail, "c3", "/src/api", only_if_used=True).name == "shop-app:api"


@rule("tasks 4")
def test_a_task_comes_back_when_its_assignees_conversation_ends(mail):
    hook = Conversation(mail)
    hook("start"), mail.report("a:dev", assign(mail), state="working")
    hook("asking")
    assert (mail.status(agent="a:dev")[0]["activity"], knocks(mail, "a:lead")) == ("waiting_on_person", [])
    hook("end")
    assert (mail.status(agent="a:dev")[0]["activity"], len(knocks(mail, "a:lead"))) == ("gone", 1)


def test_a_name_that_was_chosen_keeps_its_mail_when_its_conversation_takes_another(mail):
    hook = in_folder(mail, "c1")
    hook.run(mail.join, "web:api"), hook("tool")
    send(mail, to="web:api")
    assert hook("tool") == ["hi"]
    hook.run(mail.join, "web:db")
    assert (hook("tool"), hook.name, column(items(mail, "web:api"))) == ([], "web:db", ["hi"])
    assert "left" not in mail.status(agent="web:api")[0]


def test_a_greeting_follows_a_compaction_once_and_leaves_less_room_for_mail(mail):
    hook = Conversation(mail)
    hook("start"), hook("compact")
    for _ in range(4):
        send(mail, body="x" * 2000)
    assert (len(hook("tool")), hook.told["greet"]) == (1, True)
    assert (len(hook("tool")), "greet" in hook.told) == (3, False)


@rule("run 5")
@pytest.mark.parametrize("in_run", [True, False])
def test_a_hook_in_a_turn_of_run_brings_mail_but_ends_no_failing_and_begins_no_turn(mail, in_run):
    hook = Conversation(mail)
    hook("prompt"), hook("failure"), hook("prompt"), send(mail)
    assert hook("tool", in_run=in_run) == ["hi"]
    assert bool(sql(mail, "SELECT 1 FROM conversations WHERE failing_since")) == in_run
    hook("stop"), send(mail)
    assert hook("tool", in_run=in_run) == ([] if in_run else ["hi"])
    assert mail.status(agent="a:dev")[0]["activity"] == ("idle" if in_run else "busy")
