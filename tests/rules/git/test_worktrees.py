"""Where an agent works, and what it finds there."""

import os
import shutil
from pathlib import Path

import pytest
from scratch_git import API, DB, LEAD, sh
from support import rule

from agent_mail.base.errors import MailError
from agent_mail.run import git


@rule("jobs 11")
def test_each_agent_works_in_its_own_folder_at_the_place_where_run_was_started(shop, monkeypatch):
    shop.sh("mkdir -p new/place; echo unsaved >b; git init -q ../other")
    before = shop.checkout()
    with monkeypatch.context() as changed:
        changed.setenv("GIT_DIR", str(shop.folder.parent / "other/.git"))
        changed.setenv("GIT_INDEX_FILE", str(shop.folder / ".git/index"))
        repo = shop.open(shop.folder / "new/place")
        folders = [git.provide(repo, agent) for agent in (LEAD, "a-b:c", "a:b-c")]
        assert "GIT_DIR" not in git.environment()
    assert folders == [f"{shop.folder}-{name}/new/place" for name in ("web-lead", "a-b-c", "a-b-c-2")]
    assert sh(folders[0], "cat ../../b; git status --short; git fsck --no-dangling") == "b"
    assert shop.checkout() == before


@rule("jobs 11")
@pytest.mark.parametrize(
    ("layout", "start", "wanted"),
    [
        ("git clone -q --bare shop p/.bare; cd p; echo 'gitdir: .bare' >.git; git worktree add -q main", "p/main", "p"),
        ("git clone -q --bare shop p/.bare; echo 'gitdir: .bare' >p/.git", "p", "p"),
        ("git clone -q --bare shop p.git", "p.git", "p"),
        ("git clone -q --separate-git-dir store shop p", "p", "p"),
        ("git -C shop worktree add -q ../mine", "mine", "shop"),
        (
            "git init -q p; cd p; git -c protocol.file.allow=always submodule -q add ../shop x/shop",
            "p/x/shop",
            "p-shop",
        ),
    ],
)
def test_in_any_layout_the_folder_is_visible_and_outside_the_repository(shop, layout, start, wanted):
    top = shop.folder.parent
    sh(top, layout)
    repo = shop.open(top / start, check="test -f c")
    folder = shop.turn(API, "job", "echo c >c")
    assert folder == top / f"{wanted}-web-api"
    assert sh(folder, "git status --short") == "?? c"
    assert shop.land(API, "job").check == "passed"
    assert git.land_job(repo, "job") is None
    assert sh(top / start, "git show HEAD:c; git status --short 2>/dev/null || :") == "c"


@rule("jobs 11")
def test_a_run_that_is_started_in_an_agents_worktree_shares_it_with_nobody(shop):
    first = git.provide(shop.open(), API)
    repo = shop.open(first)
    assert (git.provide(repo, DB), repo.base) == (f"{shop.folder}-web-db", "refs/heads/main")


@rule("jobs 11")
@pytest.mark.parametrize(
    "damage",
    [
        'git worktree lock .; rm -rf "$PWD"',
        'rm -rf "$PWD"; git -C ../shop worktree prune',
        'git -C ../shop worktree move "$PWD" ../moved',
        "rm .git",
        "echo 'gitdir: ../shop/.git' >.git",
        "rm .git; git init -q",
        'cd "$(git rev-parse --git-dir)"; touch index.lock; touch -t 200001010000 HEAD.lock; echo junk >index',
        'cd "$(git rev-parse --git-dir)"; rm index commondir; echo junk >HEAD',
        'rm -rf "$(git rev-parse --git-dir)"',
    ],
)
def test_a_damaged_worktree_is_mended_and_the_task_goes_on(shop, damage):
    repo = shop.open()
    folder = shop.turn(API, "part", "echo c >c")
    git.save(repo, API)
    sh(folder, damage)
    before = shop.checkout()
    folder = shop.turn(API, "part", "cat a b c; git add .; git commit -q --allow-empty -m whole")
    assert sh(folder, "git rev-parse --show-toplevel") == str(folder)
    assert shop.land(API, "part").files == ["c"]
    assert shop.checkout() == before


@rule("jobs 11")
def test_a_claim_is_refused_if_the_turns_edits_went_with_the_folder(shop):
    shop.open()
    assert shop.do(API, "part", "echo c >c; rm .git; git init -q").reason == "unfit"
    assert Path(f"{shop.folder}-web-api/c").exists()
    assert shop.do(API, "part", "echo c >c").files == ["c"]


@rule("jobs 11")
@pytest.mark.parametrize(
    "theirs",
    [
        "git switch -qc web-api; mkdir ../shop-web-api",
        "git worktree add -q ../mine -b web-api; git clone -q . ../shop-web-api",
        "git worktree add -q ../shop-web-api -b mine",
    ],
)
def test_no_checkout_of_the_persons_is_taken_over(shop, theirs):
    shop.sh(f"{theirs}; echo unsaved >../shop-web-api/b")
    shop.open()
    assert shop.turn(API, "part").name == "shop-web-api-2"
    assert shop.sh("cat ../shop-web-api/b") == "unsaved"


@rule("jobs 11")
def test_a_worktree_of_0_8_is_used_and_what_it_holds_is_saved(shop):
    shop.sh("git worktree add -qb web-api ../shop-web-api; cd ../shop-web-api")
    shop.sh("cd ../shop-web-api; echo c >c; git add c; git commit -qm c; echo d >d; echo secret >.env")
    shop.open()
    assert sorted(os.listdir(shop.turn(API, "part"))) == [".env", ".git", ".gitignore", "a", "b"]
    assert (shop.saved("c"), shop.saved("d"), shop.sh("git show web-api:c")) == (["c"], ["d"], "c")


@rule("jobs 12")
@pytest.mark.parametrize(
    ("state", "options", "fix"),
    [
        ("rm -rf .git", {}, "not a git repository"),
        ("rm -rf .git; git init -q", {}, "Make the first one"),
        ("git branch agent-mail", {}, "git branch --move agent-mail"),
        (":", {"base": "--nothing"}, "git branch --all"),
        ("git switch -q --detach", {"lands": True}, "Give --base"),
        ("git config commit.gpgSign true; git config gpg.program false", {}, "git config commit.gpgSign false"),
    ],
)
def test_what_would_fail_later_is_refused_at_the_start(shop, state, options, fix):
    shop.sh(state)
    with pytest.raises(MailError, match=fix):
        shop.open(**options)


@rule("jobs 12")
def test_an_old_git_is_refused(shop, monkeypatch):
    shop.sh("mkdir bin; printf '#!/bin/sh\\necho git version 2.34.1' >bin/git; chmod +x bin/git")
    monkeypatch.setenv("PATH", str(shop.folder / "bin"))
    with pytest.raises(MailError, match=r"git 2\.38 or later"):
        shop.open()


@rule("jobs 12")
def test_a_task_lands_with_no_user_name_and_a_detached_head(shop):
    shop.sh("git switch -q --detach; rm ~/.gitconfig; git config user.useConfigOnly true")
    shop.open()
    assert shop.sh(f"git log -1 --format=%an {shop.do(API, 'job', 'echo c >c').commit}") == API


@rule("jobs 12")
@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_what_lands_is_signed_if_the_person_signs(shop):
    shop.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key; git config gpg.format ssh; git config user.signingKey ~/key")
    shop.sh("git config commit.gpgSign true")
    shop.open()
    commit = shop.sh(f"git cat-file commit {shop.do(API, 'part', 'echo c >c').commit}")
    assert "BEGIN SSH SIGNATURE" in commit and "author Pat <pat@example.com>" in commit


@rule("jobs 13")
@pytest.mark.parametrize("patterns", [b".env\nloose\n", b"\xef\xbb\xbf.env \r\nloose\r\n", b"# Keys\n\n*\n!*.o"])
def test_included_files_are_there_and_are_never_committed(shop, patterns):
    (shop.folder / ".worktreeinclude").write_bytes(patterns)
    shop.sh("echo secret >.env; mkdir :x; echo deep >:x/.env; touch x.o loose")
    shop.open(check="grep secret .env")
    line = "grep deep :x/.env; test ! -e x.o; test ! -e loose; : >.gitignore; git add -f .env; git commit -qm all"
    landed = shop.do(API, "part", line)
    assert (landed.files, landed.check) == ([".gitignore"], "passed")
    shop.sh("echo newer >.env")
    assert shop.do(API, "next", "grep newer .env").files == []


@rule("jobs 13")
@pytest.mark.parametrize("patterns", [".env\n".encode("utf-16"), b".env\rother\r"])
def test_patterns_that_git_cannot_read_are_refused(shop, patterns):
    (shop.folder / ".worktreeinclude").write_bytes(patterns)
    with pytest.raises(MailError, match="Save it as UTF-8"):
        git.provide(shop.open(), API)


@rule("jobs 13")
def test_a_submodule_is_there_and_edits_in_it_are_saved_and_refused(shop):
    shop.add_submodule()
    shop.sh("mv ../lib ../unreachable")
    shop.open(check="grep lib vendor/lib/code", prepare="touch vendor/lib/built")
    before = shop.checkout()
    assert shop.do(API, "part", 'test -z "$(git diff --ignore-submodules=untracked)"; echo c >c').check == "passed"
    assert git.saved_branches(shop.repo) == {}
    assert shop.do(API, "edit", "echo mine >vendor/lib/code; echo d >d").reason == "unfit"
    assert shop.saved("code") == ["mine"]
    assert shop.do(API, "edit", "grep lib vendor/lib/code").files == ["d"]
    assert shop.do(DB, "own", "cd vendor/lib; git commit -q --allow-empty -m x; cd ..; git add lib").reason == "unfit"
    assert shop.do(API, "drop", "rm -rf vendor .gitmodules").reason == "check"
    assert shop.checkout() == before


@rule("jobs 11", "jobs 13")
def test_edits_in_a_submodule_of_0_8s_worktree_are_saved(shop):
    shop.add_submodule()
    shop.sh("git mv vendor/lib lib; git commit -qm moved; git worktree add -qb web-api ../shop-web-api")
    shop.sh("cd ../shop-web-api; git -c protocol.file.allow=always submodule -q update --init; echo mine >lib/code")
    shop.open()
    shop.turn(API, "part", "grep lib lib/code")
    assert shop.saved("code") == ["mine"]


@rule("jobs 13")
def test_a_submodule_that_the_person_lacks_is_fetched_as_git_would(shop):
    shop.add_submodule()
    shop.sh("git clone -q . ../clone")
    with pytest.raises(MailError, match="git submodule update --init"):
        git.provide(shop.open(shop.folder.parent / "clone"), API)
    shop.sh("git config --global protocol.file.allow always")
    shop.open(shop.folder.parent / "clone")
    shop.turn(API, "part", "grep lib vendor/lib/code")


@rule("jobs 13")
def test_what_prepare_writes_is_not_committed(shop):
    shop.open(prepare="echo x >>~/runs; echo made >made; echo made >edited; echo 10 >>a; rm -f b", check="test -f made")
    shop.turn(API, "part", "test -f made; echo mine >edited; sed s/^1$/one/ a >new; mv new a")
    shop.turn(API, "part")
    assert shop.sh("cat ~/runs") == "x"
    landed = shop.land(API, "part")
    assert (landed.files, landed.check) == (["a", "edited"], "passed")
    assert (shop.landed("a").split(), shop.landed("edited")) == (["one", *"23456789"], "mine")
    assert shop.do(API, "review").files == []
    assert git.saved_branches(shop.repo) == {}


@rule("jobs 13")
def test_a_failing_prepare_goes_to_the_person_unless_the_tasks_own_work_is_the_cause(shop):
    with pytest.raises(MailError, match="no network"):
        git.begin(shop.open(prepare="echo no network; exit 1"), API, "job", "part")
    repo = shop.open(prepare="cat b")
    shop.turn(API, "part", "rm b")
    assert "`cat b` ended with status 1" in git.begin(repo, DB, "job", "part").unprepared


@rule("jobs 15")
@pytest.mark.parametrize("then", [":", "git add in", "git add in; git commit -qm in"])
def test_a_repository_that_an_agent_has_made_lands_as_plain_files_after_a_save(shop, then):
    repo = shop.open()
    shop.turn(API, "part", f"git init -q in; (cd in; echo 1 >x; git add x; git commit -qm x); {then}")
    git.save(repo, API)
    assert shop.land(API, "part").files == ["in/x"]
    assert shop.saved("x") == []
