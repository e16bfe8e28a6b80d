"""What the page shows of the team and its past is true and whole."""

import json
import sys

from browser import HOUR, ME, assign, hook, pass_time, report, says, subjects
from support import kill, local_only, posix_only, rule, until

pytestmark = local_only


def record_turn(box, agent, minutes_ago=0, **details):
    box.sql(
        "INSERT INTO events (at, kind, agent, details) SELECT max(at) + 1 - ?, 'turn', ?, ? FROM events",
        minutes_ago * 60_000_000,
        agent,
        json.dumps({"seconds": 2, **details}),
    )


def run(box, code, *flags):
    """`a:dev` under `run`, with one message to work on."""
    (box.folder / "member.py").write_text(code)
    box.send(ME, "a:dev", "Go")
    return box.start("run", "a:dev", *flags, "--", sys.executable, "member.py")


@rule("dashboards 13", "team 3")
@posix_only
def test_an_agent_whose_turns_fail_says_why_and_a_killed_run_is_to_be_started_again(box, page):
    running = run(box, "raise SystemExit(7)")
    page.visit("agent/a:dev")
    page.sees("status 7", "[aria-label='Its last turn failed']")
    page.sees("failing", ".tags")
    kill(running)
    page.reload()
    page.sees("Start agent-mail run again")
    says(page, "1 for you")  # The person's mail is still unread.
    assert box.ok("log", "--digest")["digest"]["needs_you"][0]["agents"] == ["a:dev"]
    assert page.get_by_text("in its terminal").count() == 0


@rule("dashboards 13", "team 3")
@posix_only
def test_a_limit_shows_when_it_lifts_and_its_button_grants_more(box, page):
    run(box, "pass", "--max-turns", "1")
    until(lambda: box.status()["unread"] == 0)
    box.send(ME, "a:dev", "Again")
    page.visit("agent/a:dev")
    page.sees("at --max-turns", ".tags"), page.sees("until ", ".tags")
    assert box.status()["unread"] == 1
    page.press("Go on, with 1 more turn")
    until(lambda: box.status()["unread"] == 0)
    page.visit("timeline")
    page.locator(".track .is-limit").wait_for()


@rule("dashboards 13")
@posix_only
def test_a_running_turn_shows_its_steps_and_stop_ends_it(box, page):
    run(box, "import time; print('Reading the schema', flush=True); time.sleep(600)")
    page.visit("agent/a:dev")
    page.sees("Reading the schema", ".steps")
    page.press("Stop")
    page.sees("Ended the turn of a:dev.")
    page.sees("stopped", ".event")
    page.get_by_role("button", name="Stop", exact=True).wait_for(state="detached")


@rule("dashboards 10")
def test_a_cut_list_says_how_many_are_left(box, page):
    box.join("a:dev"), box.plant(57)
    for number in range(7):
        record_turn(box, f"a:w{number}", outcome="failed", status=1)
    page.visit("history")
    page.sees("Show more (2 left)", '[aria-label="Each agent\'s last failed turn"]')
    assert b"5 of 7" in box.run("log", "--digest", "--text").stdout
    page.visit("mail")
    page.sees("Older (7 left)")


@rule("dashboards 3")
def test_mail_that_has_long_lain_unread_is_trouble(box, page):
    box.join("a:dev"), box.send(subject="Rebase first"), box.send("a:lead", "a:qa", "No hurry", "--quiet")
    pass_time(box, 0.9 * HOUR)
    page.reload()
    says(page, "All clear")
    pass_time(box, 3 * HOUR)
    page.reload()
    says(page, "1 in trouble")
    assert subjects(page) == ["Rebase first"]


@rule("dashboards 10")
def test_every_pause_in_force_shows_and_its_notice_goes(box, page):
    box.join("a:dev"), box.ok("pause")
    page.visit("team?project=a")
    page.press("Resume")
    page.sees("Resumed a:*.")
    says(page, "a pause holds")
    page.sees("A pause holds for everyone.")
    page.get_by_text("Resumed a:*.").wait_for(state="detached")
    page.press("Resume everyone")
    says(page, "All clear")
    box.join("b:new")
    assert "paused" not in box.status("b:new")


@rule("dashboards 10")
def test_search_joins_a_message_with_its_note_and_looks_again_and_a_filter_keeps_broadcasts(box, page):
    def search(words):
        page.get_by_label("Search mail").fill(words)
        page.keyboard.press("Enter")

    box.ok("resolve", "a:dev", box.ask(subject="Drop invoices?")["id"], "--note", "Finance agreed")
    page.visit("mail")
    search("invoices payroll"), page.sees("No mail has all")
    box.send("a:lead", "*", "Invoices and payroll")
    search("invoices payroll"), page.sees("Invoices and payroll")
    search("invoices finance"), page.sees("Note: Finance agreed")
    for address in ("mail?agent=a:dev", "mail?agent=a:dev&q=payroll"):
        page.visit(address)
        page.sees("Invoices and payroll")


@rule("dashboards 11")
def test_an_agents_address_may_be_escaped_and_an_unknown_name_says_so(box, page):
    box.join("web:api")
    page.visit("agent/web%3Aapi")
    page.sees("0 unread"), page.sees("web:api", "h2")
    page.visit("agent/web:nobody")
    page.sees("not known")
    assert page.get_by_role("button").count() == 0


@rule("dashboards 12")
def test_the_timeline_draws_each_kind_in_its_own_way_and_a_short_one_is_visible(box, page):
    report(box, assign(box, "Add paging", sender="a:lead"), "working")
    question = box.ask("a:qa")["id"]
    pass_time(box, 120)
    box.ok("reply", "a:lead", question, "--body", "Yes")
    pass_time(box, 5 * HOUR)
    box.ok("resolve", "a:qa", question)
    record_turn(box, "a:qa", 30, outcome="ok"), record_turn(box, "a:qa", 90, outcome="failed")
    hook(box, "SessionStart", "a:ui"), hook(box, "StopFailure", "a:ui", error="rate_limit")
    page.visit("timeline")
    page.sees("2m halted on questions")
    looks = page.locator(".track .period").evaluate_all("""all => all.map((each) => {
        const { left, width } = each.getBoundingClientRect(), { background, borderColor } = getComputedStyle(each);
        const isVisible = width >= 4 && left >= each.parentNode.getBoundingClientRect().left - 1;
        return [each.classList[1], isVisible, background + borderColor];
    })""")
    assert sorted(kind for kind, is_visible, _ in looks if is_visible) == [
        f"is-{kind}" for kind in ("failed", "halted", "limit", "stall", "turn")
    ]
    assert len({look for _, _, look in looks}) == 5
