"""`log`, `pause` and `assign --after-resolved`, through the command line."""

from support import column, rule


def assign(box, to, subject, *flags):
    return box.ok("assign", "--from", "a:lead", "--to", to, "--subject", subject, *flags)


def kinds(box, *flags):
    return column(box.ok("log", *flags)["events"], "kind")


@rule("person 3")
def test_each_filter_of_log_narrows_it(box):
    task = assign(box, "a:dev", "Paging")["id"]
    box.ok("report", "a:dev", task, "--state", "done")
    box.ok("resolve", "a:lead", task, "--note", "Merged")
    box.ask("b:dev", "b:lead")
    assert kinds(box) == kinds(box, "--since", "1h") == ["asked", "resolved", "reported", "assigned"]
    assert kinds(box, "--since", "2999-01-01") == []
    assert kinds(box, "--about", task[:8]) == kinds(box, "--project", "a") == ["resolved", "reported", "assigned"]
    assert kinds(box, "--agent", "b:dev") == ["asked"]
    assert box.ok("log", "--about", task, "--limit", "1")["events"][0]["note"] == "Merged"
    assert box.fails("log", "--since", "lately")["code"] == "invalid_value"


@rule("person 3")
def test_more_leads_through_the_older_events_and_keeps_the_filters(box):
    for number in range(5):
        assign(box, "a:dev", f"task {number}")
        box.ask("b:dev", "b:lead")
    pages = [box.ok("log", "--project", "a", "--limit", "2")]
    while "more" in pages[-1] and len(pages) < 5:
        pages.append(box.shell(pages[-1]["more"]))
    assert [column(page["events"]) for page in pages] == [["task 4", "task 3"], ["task 2", "task 1"], ["task 0"]]


@rule("stalls 9")
def test_pause_takes_an_agent_a_project_or_everyone_and_off_undoes_it(box):
    def paused():
        return [row["agent"] for row in box.ok("status", "--fields", "agent,paused") if "paused" in row]

    for agent in ("a:dev", "a:qa", "b:dev"):
        box.join(agent)
    assert box.ok("pause", "a:dev")["changed"] == paused() == ["a:dev"]
    assert box.ok("pause", "a:*")["changed"] == ["a:qa"]
    assert paused() == ["a:dev", "a:qa"]
    assert "*" in box.ok("pause")["paused"]
    assert box.ok("pause", "b:dev", "--off")["exempt"] == ["b:dev"]
    assert box.fails("pause", "a")["code"] == "invalid_identity"
    assert box.ok("pause", "--off")["paused"] == paused() == []


@rule("stalls 9")
def test_a_pause_is_logged_under_the_person_who_ran_it(box):
    box.join("a:dev")
    box.ok("pause", env={"AGENT_MAIL_ID": "human:owner"})
    box.ok("pause", "--off", env={"AGENT_MAIL_ID": "a:dev"})
    assert column(box.ok("log", "--limit", "2")["events"], "agent") == ["human:operator", "human:owner"]


@rule("tasks 8")
def test_after_resolved_holds_a_task_until_each_other_one_is_accepted(box):
    first, second = (assign(box, "a:dev", subject)["id"] for subject in ("Code", "Review"))
    assert assign(box, "a:ops", "Merge", "--after-resolved", first, "--after-resolved", second)["state"] == "waiting"
    for task in (first, second):
        box.ok("report", "a:dev", task, "--state", "done")
    for task in (first, second):
        assert box.receive("a:ops")["mail"] == []
        box.ok("resolve", "a:lead", task)
    assert "Merge" in column(box.receive("a:ops")["mail"])
