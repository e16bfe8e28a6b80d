"""A job in real Claude Code under `run`, reviewed on the page."""

import pytest
from behaviour.test_jobs import ME
from browser import serve
from clients.test_real_run import box as box
from clients.test_real_run import play, start, task_of
from clients.test_real_run import rig_for as rig_for
from clients.test_real_run import unsandboxed_folder as unsandboxed_folder
from support import rule


@pytest.fixture
def server(box):
    return serve(box, person=ME)


@rule("dashboards 14")
def test_a_job_is_sent_back_with_a_remark_on_a_line_and_then_accepted(box, rig_for, page):
    rig = rig_for(box, "claude")
    file = str(rig.project.with_name("project-a-dev") / "refund.py")

    def report(words):
        return lambda: f"agent-mail report {task_of(box, 'a:dev')} --state done --body '{words}'"

    first = [("Write", {"file_path": file, "content": "def refund():\n    return 0.5\n"}), report("Added **refunds**")]
    second = [("Write", {"file_path": file, "content": "def refund():\n    return 50\n"}), report("Now in cents")]
    play(rig, [*first, None, *second])
    run = start(
        rig, "a:dev", "--worktrees", "--check", "grep -q refund refund.py", flags=("--permission-mode", "acceptEdits")
    )
    page.set_default_timeout(120_000)
    page.visit("write?kind=job&to=a:dev")
    page.get_by_label("Subject", exact=True).fill("Add refunds")
    page.press("Start the job")
    page.verdict.get_by_text("1 for you").click()
    page.open("Add refunds")
    page.sees("check passed", ".tags"), page.sees("refunds", ".prose strong"), page.sees("return 0.5", ".code")
    page.get_by_role("button", name="Remark on line 2").click()
    page.keyboard.type("Use whole cents")
    page.press("Send it back")
    page.sees("return 50", ".code"), page.sees("Now in cents", "[aria-label='Latest report']")
    assert "refund.py:2" in rig.model.turns[-1] and "Use whole cents" in rig.model.turns[-1], run.printed()
    page.act("Accept", "Accept the work")
    page.sees("Accepted.", "output")
    (job,) = box.ok("tasks", "--all")["tasks"]
    assert (job["state"], job["result"]["check"]) == ("resolved", "passed")
