"""A task's work, from its first turn to the base."""

import os
import threading

import pytest
from scratch_git import API, DB, LEAD, sh
from support import rule

from agent_mail.run import git
from agent_mail.run.git.landing import PATCH_BYTES
from agent_mail.system import process

GREEN = "test ! -e broken"


@rule("jobs 14")
def test_each_turn_has_what_has_landed_and_a_persons_commits_are_kept(shop):
    shop.open()
    shop.turn(LEAD, "job", "echo plan >plan")
    shop.do(API, "first", "test ! -e plan; echo c >c")
    shop.sh(f"git switch -q {shop.branch}; echo p >p; git add p; git commit -qm p; git switch -q main")
    shop.do(DB, "second", "cat c p >d")
    assert shop.do(LEAD, "job", "cat plan d").files == ["c", "d", "p", "plan"]


@rule("jobs 14")
def test_a_commit_that_a_person_makes_during_the_check_is_kept_and_checked(shop):
    commit = (
        "git switch -q $(git branch --list 'agent-mail/*'); touch p; git add p; git commit -qm p; git switch -q main"
    )
    shop.open(check=f"ls >~/seen; cd ../shop; test -e ~/once || {{ touch ~/once; {commit}; }}")
    assert shop.do(API, "part", "echo c >c").files == ["c"]
    assert shop.sh("cat ~/seen").split() == ["a", "b", "c", "p"]
    assert shop.landed("p") == ""


@rule("jobs 14")
def test_a_branch_that_the_person_has_checked_out_moves_only_when_they_allow_it(shop):
    repo = shop.open(check="echo x >>~/runs")
    shop.sh(f"git switch -q {shop.branch}; echo unsaved >b")
    before = shop.checkout()
    shop.turn(API, "part", "echo new >b")
    claim = (repo, API, "job", "part", "claim", "Do it")
    assert git.land(*claim).reason == "checked out"
    assert git.land(*claim, may_move=True).reason == "unsaved"
    assert shop.checkout() == before
    shop.sh("git restore b")
    assert git.land(*claim, may_move=True).files == ["b"]
    assert shop.sh("cat b ~/runs; git status --short") == "new\nx"


@rule("jobs 14")
def test_a_job_starts_from_the_results_of_those_that_it_comes_after(shop):
    repo = shop.open()
    for job, line in (("job", "echo 1 >b"), ("other", "echo d >d"), ("rival", "echo 2 >b")):
        git.open_job(repo, job, "Earlier")
        shop.do(API, job, line, job)
    git.open_job(repo, "next", "Next", after=["job", "other", "rival", "no job"])
    assert shop.do(LEAD, "next", "grep 1 b; cat d; echo e >e", "next").reason == "conflict"
    labelled = "grep -x '<* agent-mail/yours' b && grep -x '>* agent-mail/landed' b && echo 3 >b"
    assert "e" in shop.do(LEAD, "next", labelled, "next").files
    assert not shop.sh("git for-each-ref refs/agent-mail/yours refs/agent-mail/landed")
    git.open_job(repo, "last", "Last", after=["next"])
    assert shop.do(LEAD, "last", "grep 3 b; echo f >f", "last").files == ["f"]


@rule("jobs 15")
def test_unfinished_work_follows_its_task_and_other_edits_are_saved(shop):
    repo = shop.open()
    shop.turn(API, "first", "echo c >c; rm b")
    assert shop.do(API, "second", "test ! -e c; cat b >d").files == ["d"]
    folder = shop.turn(API, "first", "echo more >>c")
    shop.turn(DB, "first", "grep more c")
    assert git.saved_branches(repo) == {}
    sh(folder, "echo stray >e")
    shop.turn(API, "dropped", "test ! -e e; echo unfinished >e")
    git.shelve(repo, {"dropped": "job"})
    assert "The unfinished edits of task dropped in job job (Add refunds)" in git.saved_branches(repo).values()
    assert shop.land(DB, "first").files == ["b", "c"]
    git.shelve(repo, {"first": "job"})
    shop.turn(API, None, "echo chat >e")
    git.save(repo, API)
    git.save(repo, API)
    assert sorted(shop.saved("e")) == ["chat", "stray", "unfinished"]


@rule("jobs 15")
@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("git switch -qc mine; echo c >c; git add c; git commit -qm c; echo d >d", ["c", "d"]),
        ("git switch -q --detach main; echo c >c", ["c"]),
        ("git checkout -q --orphan mine; echo c >c; git add c; git commit -qm c", ["c"]),
        ("git update-index --assume-unchanged a; git update-index --skip-worktree b; echo x | tee a b", ["a", "b"]),
        ("mkdir new; cd new; git init -q; echo c >c", ["new/c"]),
        ("git init -q new; cd new; echo c >c; git add c; git commit -qm c; cd ..; git add new", ["new/c"]),
        ("rm b; mkdir b; echo c >b/c; mv dir other; ln -s other dir", ["b", "b/c", "dir", "other/x"]),
        ("rm -r dir; echo file >dir; chmod +x a; touch ./-n ':*' 'x\ny'", ["-n", ":*", "a", "dir", "dir/x", "x\ny"]),
    ],
)
def test_the_files_are_the_work_whatever_the_agent_has_done(shop, line, files):
    shop.open()
    shop.do(DB, "first", "mkdir dir; echo x >dir/x")
    shop.turn(API, "part", line)
    shop.turn(API, "other", 'test -z "$(git status --short)"')
    assert shop.land(API, "part").files == files


@rule("jobs 15")
def test_an_agent_on_the_jobs_branch_undoes_nothing_that_lands(shop):
    shop.open()
    shop.turn(API, "part", f"git switch -q {shop.branch}; echo c >c")
    shop.do(DB, "other", "echo d >d")
    assert shop.land(API, "part").files == ["c"]


@rule("jobs 15", "jobs 6")
@pytest.mark.parametrize(("command", "reason"), [("merge", "markers"), ("rebase", "unfit")])
def test_a_merge_or_rebase_that_is_left_half_done_is_refused(shop, command, reason):
    shop.open()
    shop.turn(API, "part", "echo mine >b; git commit -qam mine; echo c >c; git add c; git commit -qm c")
    shop.do(DB, "other", "echo theirs >b")
    sh(f"{shop.folder}-web-api", f"git {command} {shop.branch} || :")
    assert shop.land(API, "part").reason == reason
    assert shop.saved("c") == (["c"] if command == "rebase" else [])
    assert "b" in shop.do(API, "part", "echo both >b; git commit -qam both").files


@rule("jobs 4")
def test_the_check_sees_the_commit_and_nothing_else(shop):
    shop.open(check="git rev-parse HEAD >>~/checked; test ! -e c || test -e x.o || exit 1; touch wrote x.o; echo x >>a")
    landed = shop.do(API, "first", "echo d >d")
    assert (landed.files, landed.check) == (["d"], "passed")
    assert shop.do(API, "review").check == "none"
    assert shop.sh("cat ~/checked") == landed.commit == shop.sh(f"git rev-parse {shop.branch}")
    assert shop.do(API, "second", "touch c x.o").reason == "check"


@rule("jobs 4")
def test_what_the_check_writes_is_left_out_when_the_agent_has_run_it_too(shop):
    check = "touch report.txt; mkdir -p cache; for each in ?; do touch cache/$each.pyc; done"
    git.check_base(shop.open(check=check), LEAD, "job")
    landed = shop.do(API, "part", f"touch c notes.txt; {check}; touch cache/tool.sh")
    assert landed.files == ["c", "cache/tool.sh", "notes.txt"]


@rule("jobs 4")
@pytest.mark.parametrize(("rest", "passed"), [("true", True), ("sleep 600", False)])
def test_a_check_has_a_time_limit_and_its_processes_end_with_it(shop, rest, passed):
    line = f"sleep 600 & echo $! >pid; seq 9999; {rest}"
    verdict = git.run_command(line, str(shop.folder), 600 if passed else 1, threading.Event())
    assert verdict.passed == passed and len(verdict.output) < 3200
    assert verdict.output.endswith("9999" if passed else "did not end within 1 s.")
    assert not process.is_alive(int(shop.sh("cat pid")))


@rule("jobs 6")
def test_a_conflict_is_left_marked_and_no_marker_lands(shop):
    shop.sh("printf '<<<<<<< sample\\n' >sample; git add .; git commit -qm sample")
    repo = shop.open()
    shop.turn(API, "part", "echo mine >b; echo more >>sample; printf 'Refunds\\n=======\\n' >doc")
    shop.do(DB, "other", "echo theirs >b")
    refused = shop.land(API, "part")
    assert (refused.reason, refused.files, refused.counts) == ("conflict", ["b"], False)
    assert git.begin(repo, API, "job", "part").conflicts == ["b"]
    for line in ("grep mine b; grep theirs b", "mv b c; echo '* -diff' >.gitattributes", "grep -v '^[<>]' c >b; rm c"):
        refused = shop.do(API, "part", line)
        assert (refused.reason, refused.counts) == ("markers", True)
    assert shop.do(API, "part", "echo both >b; rm .gitattributes").files == ["b", "doc", "sample"]
    assert "=======" not in shop.sh(f"git log -p {shop.branch} -- b c")


@rule("jobs 6", "jobs 18")
def test_a_repeated_claim_gets_the_same_answer_though_its_conflict_has_no_markers(shop):
    repo = shop.open()
    shop.turn(API, "part", "echo mine >b")
    shop.do(DB, "other", "rm b")
    for claim, kind in (("first", git.Refused), ("second", git.Landed)):
        answers = [git.land(repo, API, "job", "part", claim, "Do it") for _ in range(2)]
        assert answers[0] == answers[1] and isinstance(answers[0], kind)


@rule("jobs 5")
def test_a_part_is_refused_only_for_its_own_failure_and_a_job_must_end_green(shop):
    repo = shop.open(check=f"echo Looking; {GREEN}")
    assert git.check_base(repo, LEAD, "job").passed
    refused = shop.do(API, "part", "touch broken")
    assert (refused.reason, refused.counts) == ("check", True) and "Looking" in refused.text
    shop.sh("touch broken; git add .; git commit -qm broken")
    assert shop.do(LEAD, "job").reason == "check"
    assert shop.do(LEAD, "job", "rm broken").check == "passed"
    shop.sh(f"git merge-base --is-ancestor main {shop.branch}")
    git.open_job(repo, "red", "Mend it")
    assert not git.check_base(repo, LEAD, "red").passed
    assert shop.do(API, "step", "echo c >c", "red").check == "failed before"
    assert shop.do(LEAD, "red", ":", "red").reason == "check"


@rule("jobs 7")
def test_the_facts_of_a_part_and_of_the_whole_job(shop):
    shop.open()
    part = shop.do(API, "part", "mv a é; echo new >b; printf '\\0' >image; printf 'caf\\351\\n' >latin")
    assert part[:6] == (shop.branch, part.commit, ["b", "image", "latin", "é"], 2, 1, "none")
    assert "-b\n+new\n" in part.patch and "+caf\ufffd\n" in part.patch and not part.is_patch_cut
    shop.sh("echo p >p; git add p; git commit -qm p")
    job = shop.do(LEAD, "job", "seq 200000 >long")
    assert (job.files, job.added, job.is_patch_cut) == (["b", "image", "latin", "long", "é"], 200002, True)
    assert PATCH_BYTES - 20 < len(job.patch.encode()) <= PATCH_BYTES
    commands = git.commands(shop.repo, "job")
    assert "+new" in shop.sh(commands["To see it: "])
    assert shop.sh(commands["To merge it: "] + " >/dev/null; cat b") == "new"


@rule("jobs 16")
@pytest.mark.parametrize(
    ("unsaved", "is_in_the_way"),
    [
        ("echo x >b", True),
        ("echo x >b; git add b", True),
        ("rm b", True),
        ("echo x >c", True),
        ("echo x >x.o", True),
        ("echo x >a; git add a; echo x >y.o; echo x >d; touch b", False),
    ],
)
def test_the_base_moves_unless_unsaved_work_is_in_the_way(shop, unsaved, is_in_the_way):
    repo = shop.open(lands=True)
    landed = shop.do(LEAD, "job", "echo new | tee b c x.o; git add -f x.o")
    shop.sh(unsaved)
    before = shop.checkout()
    ask = git.land_job(repo, "job")
    if is_in_the_way:
        assert (ask.reason, shop.checkout()) == ("unsaved", before)
    else:
        assert shop.sh("git rev-parse HEAD; git status --short").split("\n") == [landed.commit, "M  a", "?? d"]


@rule("jobs 16")
def test_only_checked_and_wanted_commits_reach_the_base_and_only_those_are_tidied(shop):
    shop.sh("git clone -q --bare . ../origin; git remote add origin ../origin")
    repo = shop.open(check=GREEN, lands=True)
    shop.do(LEAD, "job", "echo c >c")
    branch = git.open_job(repo, "next", "Next", after=["job"]).branch
    git.open_job(repo, "apart", "Apart")
    shop.do(LEAD, "apart", "echo e >e", "apart")
    shop.do(LEAD, "next", "echo d >d", "next")
    assert git.land_job(repo, "next", unwanted=["job"]).reason == "unwanted"
    shop.sh("git commit -q --allow-empty -m moved")
    assert git.land_job(repo, "next").reason == "behind"
    assert git.tidy(repo, ["job", "next", "apart"]) == []
    shop.land(LEAD, "next", "next")
    assert git.land_job(repo, "next", unwanted=["apart"]) is None
    assert git.tidy(repo, ["job", "next", "apart"]) == [shop.branch, branch]
    assert git.land_job(repo, "next") is None
    assert sorted(os.listdir(shop.folder)) == [".git", ".gitignore", "a", "b", "c", "d"]
    assert shop.sh("git -C ../origin log --all --format=%s") == "1"
    assert shop.do(LEAD, "next", "cat d >again", "next").files == ["again"]
