"""On the page, read means seen, Markdown is drawn, and the person keeps their place."""

import pytest
from browser import ME, assign, says
from support import local_only, rule, until

pytestmark = local_only
LONG = "line\n\n" * 80


def unread(box):
    return [body for (body,) in box.sql("SELECT body FROM messages WHERE recipient = ? AND read_at IS NULL", ME)]


@rule("dashboards 4")
def test_a_thread_opens_at_its_first_unread_message(box, page):
    box.ok("reply", "a:dev", assign(box, "Add paging", "--body", LONG), "--body", "Which cursor?")
    page.rows.first.click()
    says(page, "All clear")
    assert page.shows_whole(page.card("Which cursor?"))


@rule("dashboards 4")
@pytest.mark.parametrize("width", [1280, 380])
def test_a_warning_below_the_fold_is_shown_beside_the_choices_and_stays_unread_until_it_is_seen(box, page, width):
    page.set_viewport_size({"width": width, "height": 700})
    question = box.ask("a:dev", ME, "--body", LONG, "--choice", "Ship", "--choice", "Wait")["id"]
    box.ok("reply", "a:dev", question, "--body", "Do not pick Ship")
    page.reload()
    page.open("gate?")
    page.sees("2 unread · a:dev: Do not pick Ship", ".dock")
    assert len(unread(box)) == 2
    page.card("Do not pick Ship").scroll_into_view_if_needed()
    until(lambda: not unread(box))
    page.locator(".unseen").wait_for(state="detached")


@rule("dashboards 4")
def test_mail_that_comes_into_an_open_thread_is_read_once_it_is_answered(box, page):
    first = box.send(ME, "a:dev", "How far?")["id"]
    page.visit(f"thread/{first}")
    page.sees("How far?")
    box.ok("reply", "a:dev", first, "--body", "Half way")
    says(page, "1 for you")
    assert unread(box) == ["Half way"]
    page.act("Reply", "Send", "Good")
    says(page, "All clear")


@rule("dashboards 9")
def test_markdown_is_drawn_links_show_where_they_lead_and_no_image_is_loaded(box, page):
    pasted = "--- a/x.py\n+++ b/x.py\n@@ -1,2 +1,2 @@\n def __init__(*args):\n-    a * b\n+    **c**"
    body = f"""## Summary
- [x] **Done**
  - see [the docs](https://example.org/a)
- [ ] [Trap](javascript:alert(1)) ![Chart](http://127.0.0.1:9/chart.png)

| Test | Time |
|---|--:|
| `api` | 3 s |

{pasted}"""
    page.visit(f"thread/{box.send('a:dev', ME, 'Report', '--body', body)['id']}")
    prose = page.locator(".prose")
    prose.get_by_role("heading", name="Summary").wait_for()
    assert prose.locator("a").evaluate_all("all => all.map(each => each.href)") == [
        "https://example.org/a",
        "http://127.0.0.1:9/chart.png",
    ]
    assert prose.locator("li li").inner_text() == "see the docs (https://example.org/a)"
    assert (prose.locator("input:checked").count(), prose.locator("img").count()) == (1, 0)
    assert (prose.locator("td").all_inner_texts(), prose.locator("pre").inner_text()) == (["api", "3 s"], pasted)
    colours = prose.locator("pre span").evaluate_all("all => all.slice(3).map(each => getComputedStyle(each).color)")
    assert len(set(colours)) == 3


@rule("dashboards 11")
def test_back_returns_to_the_same_place_and_the_keyboard_keeps_its_focus(box, page):
    box.plant(45)
    page.visit("mail")
    row = page.rows.filter(has_text="planted 7")
    row.focus()
    place = row.bounding_box()
    page.keyboard.press("Enter")
    page.sees("planted 7", "h2")
    assert page.evaluate("document.activeElement.matches('main')")
    page.text.fill("Noted")
    page.get_by_role("button", name="Send", exact=True).press("Enter")
    page.sees("Sent to a:lead.")
    assert page.evaluate("document.activeElement.closest('.dock') !== null")
    box.sql("DELETE FROM messages WHERE body = 'Noted'")
    page.go_back()
    page.locator(".row:focus", has_text="planted 7").wait_for()
    assert row.bounding_box() == place


@rule("dashboards 9")
def test_at_a_phones_width_a_warning_a_due_time_and_six_long_choices_are_whole(box, page):
    page.set_viewport_size({"width": 360, "height": 640})
    box.join("a-long-project:a-long-name")
    assign(box, "Add paging", "--due", "2h", to="a-long-project:a-long-name")
    choices = [word for number in range(6) for word in ("--choice", f"Choice {number}, " + "which is long " * 9)]
    question = box.ask("a:dev", ME, "--body", "Which of these?", *choices)["id"]
    page.visit(f"inbox/{question}")
    assert page.shows_whole(page.card("Which of these?"))
    for choice in page.locator(".choice").all():
        choice.evaluate("choice => choice.scrollIntoView({ block: 'center' })")
        assert page.shows_whole(choice)
    page.visit("tasks")
    assert page.shows_whole(page.get_by_text("due "))
    page.visit("write?to=a-long-project:a-long-nmae")
    page.sees("Did you mean")
    assert page.shows_whole(page.locator(".audience"))
