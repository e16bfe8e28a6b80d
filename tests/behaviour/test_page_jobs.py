"""A job on the page, under a real `run` on real git."""

import json

import pytest
from behaviour.test_jobs import CHECK, ME, finish, mail_of, reaches, row, team
from behaviour.test_jobs import shop as shop
from behaviour.test_run import Running
from browser import says, serve, subjects
from support import column, local_only, posix_only, rule, until

pytestmark = [local_only, posix_only]


@pytest.fixture
def server(box):
    return serve(box, person=ME)


def line(page, path, label):
    return page.locator(".file", has_text=path).get_by_role("button", name=f"Remark on {label}", exact=True)


@rule("dashboards 14")
def test_a_job_is_started_reviewed_sent_back_with_remarks_on_lines_and_accepted(box, shop, page):
    plan = {
        "Refunds": ["give api Endpoint; false", "sed -i s/^five/cinq/ a"],
        "Endpoint": ["echo broken >c", "rm c b; sed -i s/^5/five/ a; echo '-- x' >'né w'"],
    }
    Running(box, *team(box, "--worktrees", "--check", CHECK, **plan), cwd=shop.folder)
    page.visit("write?kind=job")
    page.sees("To web:lead.")
    page.get_by_label("Subject", exact=True).fill("Refunds")
    page.get_by_label("Text", exact=True).fill("In whole cents")
    page.press("Start the job")
    first = reaches(box, "Refunds", "done")["result"]
    page.visit("tasks")
    until(lambda: subjects(page) == ["Refunds", "Endpoint"])
    page.open("Refunds")
    page.sees("In whole cents", ".goal"), page.sees("Tests pass.", "[aria-label='Latest report']")
    page.sees("check passed", ".tags"), page.sees(first["commit"][:7], ".tags")
    page.sees("turns", ".facts")
    page.sees("1 refusal", "[aria-label=Parts]"), page.sees("web:api", "[aria-label=Parts]")
    until(lambda: page.locator(".path").all_inner_texts() == ["a", "b", "né w"])

    page.locator(".file").first.get_by_role("button", name="Remark on line 5").click()
    page.keyboard.type("In French")
    line(page, "deleted file", "old line 1").click()
    page.keyboard.type("Why did this go?")
    page.reload()
    page.sees("with your 2 remarks on lines")
    page.text.fill("Nearly")
    page.press("Send it back")
    page.sees("+cinq", ".code")
    (remarks,) = [item["body"] for item in mail_of(box, "web:lead") if "Nearly" in item["body"]]
    assert "a:5\n\n    +five\n\nIn French\n\nb:1 (removed)\n\n    -b\n\nWhy did this go?" in remarks
    assert page.locator(".lines textarea").count() == 0

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.press("Copy")
    page.locator(".copied").wait_for()
    page.act("Accept", "Accept the work")
    page.sees("Accepted.", "output")
    shop.sh(page.evaluate("navigator.clipboard.readText()"))
    assert (row(box, "Refunds")["state"], shop.sh("sed -n 5p a")) == ("resolved", "cinq")


@rule("dashboards 14")
def test_a_diff_of_5000_lines_can_be_read_and_remarked_on_at_a_phones_width(box, shop, page):
    plan = {"Big": ["seq -f 'a long line that must wrap on a small screen, number %g' 5000 >big; echo x >small"]}
    finish(box, shop, team(box, "--worktrees", "--task", "Big", **plan))
    page.set_viewport_size({"width": 360, "height": 640})
    page.reload()
    says(page, "1 for you")  # The team has gone, which is no trouble once its job is done.
    page.open("Big")
    page.sees("not checked", ".tags"), page.sees("+x", ".code")
    assert page.locator(".code").count() == 2
    page.locator(".path", has_text="big").click()
    page.locator("[aria-label='Remark on line 4999']").focus()
    page.keyboard.press("ArrowDown"), page.keyboard.press("Enter"), page.keyboard.type("Too many")
    assert page.evaluate("document.activeElement.ariaLabel") == "Remark on big:5000"
    assert page.shows_whole(page.locator(".code").nth(5000))
    page.sees("1 remark on lines", ".dock")


@rule("dashboards 14", "dashboards 6")
def test_jobs_are_listed_in_their_order_and_cancelling_one_names_its_parts(box, shop, page):
    plan = {"First": ["give api Slow; false"], "Slow": ["await never"], "Second": ["false"]}
    Running(box, *team(box, "--task", "First", **plan), cwd=shop.folder)
    reaches(box, "Slow", "working")
    second = box.ok("assign", "--from", ME, "--to", "web:qa", "--subject", "Second")["id"]
    box.ok("report", "web:qa", second, "--state", "blocked")
    page.visit("tasks")
    until(lambda: subjects(page) == ["First", "Slow", "Second"])
    assert page.locator(".row.part .subject").all_inner_texts() == ["Slow"]
    page.open("First")
    page.get_by_role("tab", name="Cancel").click()
    page.sees("1 part will be cancelled with it: “Slow”")
    page.press("Cancel the task")
    page.sees("cancelled", "[aria-label=Parts]")
    assert column(box.ok("tasks")["tasks"]) == ["Second"]
    page.visit("write?kind=job&to=web:qa")
    page.sees("No run is working for it now")


@rule("dashboards 14")
def test_a_job_warns_of_the_one_before_it_and_shows_a_pause_a_notice_and_its_merge(box, page):
    def done(subject, *flags):
        task = box.ok("assign", "--from", ME, "--to", "web:lead", "--subject", subject, *flags)["id"]
        box.receive("web:lead"), box.ok("report", "web:lead", task, "--state", "done")
        return task

    def store(**more):
        result = {"check": "passed", "branch": "b", "commit": "c" * 40, "files": ["a"], "added": 1, "removed": 0}
        box.sql("UPDATE obligations SET has_landed = 1, result = ? WHERE id = ?", json.dumps(result | more), second)

    first = done("Prices")
    second = done("Discount", "--after", first)
    box.ok("retract", ME, first)
    store(caution="It brings other work.")
    page.visit(f"task/{second}")
    page.sees("It brings other work. It came after “Prices”, which is cancelled.", ".notice")
    page.sees("git merge cccccccccccc"), page.sees("agent-mail", ".from")
    page.get_by_role("tab", name="Cancel").click()
    assert page.get_by_role("button", name="Cancel the task").is_enabled()
    store(merged="main")
    box.ok("assign", "--from", ME, "--to", "web:api", "--subject", "Later"), box.ok("pause", "web:api")
    page.visit("tasks")
    page.sees("merged into main", ".row"), page.sees("paused", ".row")
