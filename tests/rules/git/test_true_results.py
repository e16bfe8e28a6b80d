"""What a landing says holds for the commit itself, and no work goes missing in silence."""

import pytest
from scratch_git import API, DB, LEAD
from support import rule

from agent_mail import MailError
from agent_mail.run import git


@rule("jobs 13")
def test_prepare_cannot_mend_a_tracked_file_for_the_check_and_the_agent_can(shop):
    shop.sh("cp a copy; git add copy; git commit -qm copy")
    shop.open(prepare="cp a copy", check="cmp a copy")
    assert shop.do(API, "part", "echo 10 >>a").reason == "check"
    landed = shop.do(API, "part", "! cmp a copy; cp a copy")
    assert (landed.files, landed.check, landed.caution) == (["a", "copy"], "passed", "")


@rule("jobs 7")
def test_a_check_that_changes_a_tracked_file_is_named(shop):
    shop.open(check="echo mended >b")
    landed = shop.do(API, "part", "echo broken >b")
    assert shop.landed("b") == "broken"
    assert landed.caution == "The check changed these files, and that has not landed: b."


@rule("jobs 7")
def test_a_conflict_that_no_marker_can_show_is_named_and_one_that_was_marked_is_not(shop):
    shop.open()
    shop.turn(API, "part", r"printf 'mine\0' >logo; echo mine >b")
    shop.do(DB, "other", r"printf 'theirs\0' >logo; echo theirs >b")
    assert shop.land(API, "part").files == ["b", "logo"]
    assert shop.do(API, "part", "echo both >b").caution.endswith("has replaced the other: logo.")


@rule("jobs 15")
@pytest.mark.parametrize(
    ("then", "saved"), [("git checkout -q --detach main", ["c"]), ("git commit --amend -qm 3", [])]
)
def test_commits_that_an_agent_switches_away_from_are_saved_and_it_is_told_once(shop, then, saved):
    shop.open()
    answer = shop.do(API, "part", f"echo c >c; git add c; git commit -qm 2; {then}")
    assert shop.saved("c") == saved
    assert isinstance(answer, git.Refused) == bool(saved)
    assert shop.do(API, "part", "echo d >d").files[-1] == "d"


@rule("jobs 16")
def test_the_command_merges_the_commit_that_was_checked_once_its_branch_has_moved(shop):
    repo = shop.open()
    commit = shop.do(LEAD, "job", "echo c >c").commit
    lines = git.commands(repo, "job")
    assert lines == {"To see it: ": f"git diff main...{shop.branch}", "To merge it: ": f"git merge {shop.branch}"}
    shop.sh(f"git switch -q {shop.branch}; git commit -q --allow-empty -m later; git switch -q main")
    lines = git.commands(repo, "job")
    assert (lines["To merge it: "], lines["This is no longer the tip of "]) == (f"git merge {commit[:12]}", shop.branch)


@rule("jobs 7")
def test_a_job_names_the_earlier_ones_that_merging_it_would_bring(shop):
    repo = shop.open()
    assert shop.do(LEAD, "job", "echo c >c").caution == ""
    git.open_job(repo, "next", "Next", after=["job"])
    assert shop.do(LEAD, "next", "echo d >d", "next").caution.endswith("leave out: job job (Add refunds).")
    git.open_job(repo, "last", "Last", after=["next"])
    assert shop.do(LEAD, "last", "echo e >e", "last").caution.endswith(": job next (Next), job job (Add refunds).")
    shop.sh(f"git merge -q {shop.branch}")
    assert shop.do(LEAD, "last", ":", "last").caution.endswith(": job next (Next).")
    assert [git.merged_into(repo, job) for job in ("job", "next")] == ["main", None]


@rule("jobs 12")
def test_a_failing_prepare_does_not_pass_for_a_red_base(shop):
    with pytest.raises(MailError, match="prepare failed"):
        git.check_base(shop.open(prepare="false", check="true"), LEAD, "job")
