"""What a landing says holds for the commit itself, and no work goes missing in silence."""

import json
import shutil
import venv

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
    assert shop.do(API, "part", "echo both >b").caution.endswith("may be missing: logo.")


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


@rule("jobs 15")
@pytest.mark.parametrize(
    ("then", "is_left"), [("git stash -q", True), ("git stash -q; git stash pop", False), ("git reset --hard", False)]
)
def test_an_agent_is_told_once_of_edits_that_it_left_in_the_stash(shop, then, is_left):
    shop.sh("echo mine >b; git stash -q")
    shop.open()
    answer = shop.do(API, "part", f"echo c >c; echo edited >b; {then}")
    assert isinstance(answer, git.Refused) == is_left
    assert "d" in shop.do(API, "part", "echo d >d").files


@rule("jobs 4")
@pytest.mark.parametrize("layout", ["src", "."])
@pytest.mark.parametrize("is_on_path", [True, False])
def test_an_editable_install_does_not_make_the_check_test_the_persons_checkout(shop, monkeypatch, layout, is_on_path):
    """The files are those that pip leaves: a path for a `src` folder, and a finder for a package at the top."""
    shop.sh(f"mkdir -p {layout}/shop; echo 'TOTAL = 1' >{layout}/shop/__init__.py; echo .venv >>.gitignore")
    shop.sh("mkdir tests; echo 'import shop; assert shop.TOTAL > 0' >tests/run.py; git add .; git commit -qm Python")
    venv.create(shop.folder / ".venv", symlinks=True)
    (site,) = shop.folder.glob(".venv/lib/*/site-packages")
    (site / "shop-1.dist-info").mkdir()
    source = {"url": shop.folder.as_uri(), "dir_info": {"editable": True}}
    (site / "shop-1.dist-info/direct_url.json").write_text(json.dumps(source))
    finds = f"lambda name, *_: machinery.PathFinder.find_spec(name, [{str(shop.folder)!r}])"
    finder = (
        f"import sys; from importlib import machinery; sys.meta_path.append(type('F', (), dict(find_spec={finds})))"
    )
    (site / "shop.pth").write_text(f"{shop.folder}/src" if layout == "src" else f"import sys; exec({finder!r}, {{}})")
    assert shop.sh(".venv/bin/python -B tests/run.py; echo imported") == "imported"
    if is_on_path:
        monkeypatch.setenv("PATH", str(shop.folder / ".venv/bin"), prepend=":")
    shop.open(check=f"{'python' if is_on_path else shop.folder / '.venv/bin/python'} -B tests/run.py")
    assert "AssertionError" in shop.do(API, "job", f"echo 'TOTAL = 0' >{layout}/shop/__init__.py").text
    assert shop.do(API, "job", f"echo 'TOTAL = 2' >{layout}/shop/__init__.py").check == "passed"


@rule("jobs 12")
def test_a_check_may_name_a_file_of_the_persons_checkout_but_no_folder(shop):
    shop.sh("mkdir tests cache; touch tests/check.sh; git add tests; git commit -qm Tests")
    for check in (f"cd {shop.folder} && make", f"pytest '{shop.folder}/tests'", "make --directory=~/../shop"):
        with pytest.raises(MailError, match="would test your checkout"):
            shop.open(check=check)
    shop.open(check=f"CACHE={shop.folder}/cache sh {shop.folder}/tests/check.sh $PWD")
    assert shop.do(API, "job", "echo c >c").check == "passed"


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


@rule("jobs 12")
def test_a_failing_prepare_does_not_pass_for_a_check_that_failed_before(shop):
    shop.open(prepare="test ! -e ~/offline", check="true")
    with pytest.raises(MailError, match="prepare failed"):
        shop.do(API, "part", "echo c >c; touch ~/offline")


@rule("jobs 14")
@pytest.mark.parametrize("rewrite", ["git rm -q c; git commit -q --amend --allow-empty -m x", "git reset -q --hard @^"])
def test_what_a_person_takes_off_the_jobs_branch_comes_back_with_no_task(shop, rewrite):
    shop.open()
    shop.do(API, "part", "echo c >c")
    shop.turn(DB, "begun", "echo d >d")
    shop.turn(LEAD, "job", "echo plan >plan")
    shop.sh(f"git switch -q {shop.branch}; {rewrite}; git switch -q main")
    shop.turn(LEAD, "job", "test ! -e c")
    assert shop.land(DB, "begun").files == ["d"]
    assert shop.do(API, "part", "echo e >e").files == ["e"]
    assert shop.land(LEAD, "job").files == ["d", "e", "plan"]


@rule("jobs 16")
def test_commits_that_the_base_has_dropped_come_back_only_if_the_person_says_so(shop):
    shop.sh("echo secret >key; git add key; git commit -qm key")
    repo = shop.open(lands=True)
    shop.sh("git reset -q --hard @^")
    assert "dropped" in shop.do(LEAD, "job", "echo c >c").caution
    assert git.land_job(repo, "job").reason == "unwanted"
    assert git.land_job(repo, "job", unwanted=None) is None
    git.open_job(repo, "next", "Next")
    shop.do(LEAD, "next", "echo d >d", "next")
    shop.sh("git commit -q --amend -m other; git rebase -q --onto main main@{1} $(git branch --list '*/next-*')")
    assert shop.do(LEAD, "next", ":", "next").caution == ""


@rule("jobs 16")
def test_a_cancelled_job_whose_commits_git_has_pruned_holds_up_no_other(shop):
    repo = shop.open(lands=True)
    shop.do(API, "part", "echo c >c")
    git.shelve(repo, {"part": "job"})
    git.open_job(repo, "next", "Next")
    shop.do(API, "next", "echo d >d", "next")
    shop.sh(f"git branch -D {shop.branch}; git reflog expire --expire=now --all; git gc -q --prune=now")
    assert git.land_job(repo, "next", unwanted=["job"]) is None


@rule("jobs 7")
def test_a_new_file_that_is_left_out_as_the_checks_is_named(shop):
    git.check_base(shop.open(check="touch lock"), LEAD, "job")
    landed = shop.do(API, "part", "echo pinned >lock")
    assert landed.files == [] and landed.caution.endswith("left out: lock.")


@rule("jobs 7")
@pytest.mark.parametrize("is_base", [False, True])
def test_an_agents_commit_on_the_jobs_branch_or_the_base_is_named(shop, is_base):
    shop.open()
    shop.sh("git switch -qc elsewhere")
    branch = "main" if is_base else shop.branch
    landed = shop.do(API, "part", f"git switch -q {branch}; echo c >c; git add c; git commit -qm c")
    assert landed.caution.endswith(f"past the check: {branch}.")
    assert shop.do(API, "next", "echo d >d; git add d; git commit -qm d").caution == ""


@rule("jobs 11")
def test_a_worktree_that_an_agent_has_added_inside_its_own_stays_and_does_not_land(shop):
    shop.open()
    folder = shop.turn(API, "part", "echo c >c; git worktree add -q --detach .scratch/copy")
    assert shop.land(API, "part").files == ["c"]
    assert (folder / ".scratch/copy/.git").is_file()


@rule("jobs 16")
def test_an_ignored_file_in_a_folder_that_the_job_replaces_is_unsaved_work(shop):
    shop.sh("mkdir dir; touch dir/x dir/.env; git add dir; git commit -qm dir")
    repo = shop.open(lands=True)
    shop.do(LEAD, "job", "mv dir other; ln -s other dir")
    assert git.land_job(repo, "job").reason == "unsaved"


@rule("jobs 15")
@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_left_behind_are_found_though_git_shows_signatures(shop):
    shop.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key; git config gpg.format ssh; git config user.signingKey ~/key")
    shop.sh("git config log.showSignature true; git config gpg.ssh.allowedSignersFile ~/key.pub")
    shop.sh("git commit -q -S -m signed --allow-empty")
    shop.open()
    shop.do(API, "part", "echo c >c; git add c; git commit -q -S -m 2; git checkout -q --detach main")
    assert shop.saved("c") == ["c"]
