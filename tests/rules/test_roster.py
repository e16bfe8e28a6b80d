from library import HALTED, ask, assign, codes, items, knocks, refused, send
from support import column, rule

DAY = 86400


@rule("team 4")
def test_a_note_comes_back_in_the_brief_and_shows_in_status(mail):
    mail.join("a:dev", note="API; on step 3")
    assert mail.join("a:dev")["note"] == mail.brief("a:dev")["note"] == mail.status()[0]["note"] == "API; on step 3"
    assert "note" not in mail.join("a:dev", note="")


@rule("team 5")
def test_a_successor_gets_the_mail_tasks_questions_and_reports(mail, clock):
    mail.join("a:intern", coordinator="a:dev")
    mail.join("a:next", coordinator="a:dev")
    seen, task = ask(mail, "a:qa", "a:dev", "seen"), assign(mail)
    given, own = assign(mail, "a:intern", sender="a:dev"), ask(mail, "a:dev", "a:qa")
    items(mail)
    mail.report("a:dev", task, state="working")
    unseen = ask(mail, "a:qa", "a:dev", "unseen")
    send(mail, subject="plain")
    assert mail.leave("a:dev", successor="a:next")["moved"] == {"mail": 2, "tasks": 1, "questions": 2, "reports": 2}
    got = {item["subject"]: item for item in items(mail, "a:next")}
    assert sorted(got) == ["job", "plain", "seen", "unseen"] and got["job"]["task"] == task[:8]
    mail.reply("a:next", got["seen"]["id"], body="yes")
    assert items(mail, "a:qa")[-1]["if_answered"].endswith(seen[:8])
    assert [mail.status(agent=agent)[0]["coordinator"] for agent in ("a:intern", "a:next")] == ["a:next", None]
    assert mail.report("a:intern", given, state="done")["recipient"] == "a:next"
    mail.resolve("a:next", given, own)
    clock.passes(HALTED)
    assert (column(knocks(mail, "a:next"), "id"), knocks(mail, "a:dev")) == ([seen, unseen], [])
    assert mail.doctor()["ok"]


@rule("team 5")
def test_leave_names_the_one_who_was_told_in_place_of_an_asker_that_has_left(mail):
    ask(mail, "a:qa", "a:dev")
    mail.leave("a:qa", successor="a:next")
    assert mail.leave("a:dev")["told"] == ["a:next"]
    assert [item["type"] for item in items(mail, "a:next")] == ["notice"]


@rule("team 5")
def test_with_no_successor_those_who_wait_are_told_and_the_rung_is_skipped(mail, clock):
    mail.join("a:dev", coordinator="a:boss")
    question, task = ask(mail, "a:qa", "a:dev"), assign(mail)
    mail.report("a:dev", task, state="working")
    assert mail.leave("a:dev")["told"] == ["a:lead", "a:qa"]
    assert [(item["type"], "if_answered" in item) for item in items(mail, "a:qa")] == [("notice", False)]
    assert column(knocks(mail, "a:lead"), "id") == [task]
    clock.passes(HALTED)
    (knock,) = knocks(mail, "a:boss")
    assert (knock["id"], "a:dev has left" in knock["body"], knocks(mail, "a:dev")) == (question, True, [])


@rule("team 5")
def test_a_name_that_has_left_drops_out_until_it_joins_again(mail):
    for agent in ("a:dev", "a:qa", "a:lead"):
        mail.join(agent)
    mail.leave("a:dev", successor="a:qa")
    assert column(send(mail, to="a:*")["copies"], "recipient") == ["a:qa"]
    assert "a:dev" not in column(mail.snapshot()["agents"], "agent") and "left" in mail.status(agent="a:dev")[0]
    (notice,) = send(mail)["notices"]
    assert (notice["code"], "a:qa" in notice["message"]) == ("recipient_left", True)
    for successor in ("a:qa", "a:dev", "a:laed"):
        with refused(mail, "invalid_value"):
            mail.leave("a:qa", successor=successor)
    with refused(mail, "not_found"):
        mail.leave("a:nobody")
    assert (mail.join("a:dev")["unread"], codes(send(mail))) == (1, [])


@rule("mail 7")
def test_a_longer_form_of_a_known_name_draws_a_notice_and_a_sibling_does_not(mail):
    mail.join("web:reviewer")
    assert send(mail, to="web:code-reviewer")["notices"][0]["did_you_mean"] == "web:reviewer"
    assert codes(send(mail, to="web:reviewer-2")) == codes(send(mail, to="shop:code-reviewer")) == []


@rule("mail 7")
def test_a_recipient_that_has_long_been_silent_draws_a_notice_with_its_backlog(mail, clock):
    mail.join("a:dev")
    assert not any(codes(send(mail)) for _ in range(27))
    clock.passes(40 * DAY)
    (notice,) = send(mail)["notices"]
    assert "40d" in notice["message"] and "27 unread" in notice["message"]
    items(mail)
    assert codes(send(mail)) == []


@rule("mail 7")
def test_the_silent_members_of_a_team_are_counted_in_one_notice(mail, clock):
    for n in range(41):
        clock.passes(40 * DAY * (n == 33))
        mail.join(f"a:worker-{n}")
    receipt = send(mail, to="a:*")
    (notice,) = receipt["notices"]
    assert len(receipt["copies"]) == 41 and "33 of 41" in notice["message"] and "leave" in notice["message"]
    assert len(notice["message"]) < 250


@rule("mail 7")
def test_a_wildcard_names_whom_it_skipped_and_a_broadcast_the_other_projects(mail):
    mail.join("web:api")
    assert codes(send(mail, "web:lead", "*")) == []
    send(mail, "web:lead", "web:app")
    (notice,) = send(mail, "web:lead", "web:*")["notices"]
    assert (notice["agents"], "web:api" in notice["message"]) == (["web:app"], True)
    mail.join("shop:db"), mail.join("human:me")
    (notice,) = send(mail, "web:lead", "*")["notices"]
    assert "projects shop." in notice["message"] and "'web:*'" in notice["message"]


@rule("mail 5")
def test_a_fan_out_past_the_limits_is_refused_at_once(mail):
    for count, length in ((1001, 0), (200, 1 << 20)):
        with refused(mail, "too_large"):
            send(mail, to=[f"a:n{n}" for n in range(count)], body="x" * length)
    assert len(send(mail, to=[f"a:n{n}" for n in range(1000)])["copies"]) == 1000


def test_a_successor_gets_each_question_once_whether_or_not_it_was_read(mail):
    ask(mail, "a:qa", "a:dev", "seen"), items(mail), ask(mail, "a:qa", "a:dev", "unseen")
    mail.leave("a:dev", successor="a:next")
    assert sorted(column(items(mail, "a:next"))) == ["seen", "unseen"]


def test_a_team_skips_a_slip_but_not_a_longer_name(mail):
    mail.join("a:reviewer"), send(mail, to=["a:code-reviewer", "a:reveiwer"])
    assert column(send(mail, to="a:*")["copies"], "recipient") == ["a:code-reviewer", "a:reviewer"]


def test_a_brief_names_the_other_party_and_leads_to_own_work_and_to_a_watch(mail):
    question, given = ask(mail, "a:qa", "a:dev"), assign(mail, "a:qa", sender="a:dev")
    task, brief = assign(mail), mail.brief("a:dev")
    assert (brief["owes"][0]["sender"], mail.brief("a:qa")["awaits"][0]["recipient"]) == ("a:qa", "a:dev")
    threads = [step.split()[-1] for step in brief["next"] if "--thread" in step]
    assert (threads, given in column(brief["tasks"], "id")) == ([question, task], True)
    assert brief["next"][-1] == "agent-mail watch a:dev"
