"""Each way in which an agent could have git run its code. Plain git does run it, and `run`'s git does not."""

import contextlib
import os
import shutil

import pytest
from scratch_git import API, DB, sh
from support import needs, rule

from agent_mail.base.errors import MailError
from agent_mail.run import git

HOOKS = "post-checkout pre-commit post-commit post-merge post-index-change reference-transaction"
FILTER = "git config filter.x.clean ~/code; echo '* filter=x' >.gitattributes"
COMMIT = "git add -A; git commit -qm x"
COPY = 'git clone -q --bare . "$HOME/own"; git -C ~/own config core.bare false; echo "gitdir: $HOME/own" >.git'
# What the agent does, the plain git that then runs its code, and whether `run` goes on.
ATTEMPTS = {
    "hook": (f'for h in {HOOKS}; do cp ~/code "$(git rev-parse --git-path hooks)/$h"; done', COMMIT, True),
    "hooks folder": (f"mkdir h; for h in {HOOKS}; do cp ~/code h/$h; done; git config core.hooksPath h", COMMIT, True),
    "file monitor": ("git config core.fsmonitor ~/code", "git status", True),
    "diff": ("git config diff.external ~/code", "git diff", True),
    "textconv": ("git config diff.x.textconv ~/code; echo '* diff=x' >../shop/.git/info/attributes", "git diff", True),
    "git folder": (f"{COPY}; {FILTER}", COMMIT, True),
    "common folder": (
        f'own=$(git rev-parse --git-dir); cp -R ../shop/.git ~/own; echo ~/own >"$own/commondir"; {FILTER}',
        COMMIT,
        True,
    ),
    "submodule's git folder": (f"cd vendor/lib; {COPY}; git reset -q; {FILTER}; echo bil >code", "git status", True),
    "inner repository": (
        f"git init -q in; cd in; echo 1 >x; {COMMIT}; git -C .. add in; {FILTER}; echo 2 >x",
        "git status",
        True,
    ),
    "submodule's update": ("git config submodule.vendor/lib.update '!~/code'", "git submodule update --force", True),
    "submodule's filter": (f"cd vendor/lib; {FILTER}; echo bil >code", "git status", False),
    "filter": (FILTER, COMMIT, False),
    "user's filter": (FILTER.replace("config", "config --global"), COMMIT, False),
    "worktree's filter": (
        "git config extensions.worktreeConfig true; " + FILTER.replace("config", "config --worktree"),
        COMMIT,
        False,
    ),
    "included filter": (
        "git config include.path ~/more; " + FILTER.replace("config", "config -f ~/more"),
        COMMIT,
        False,
    ),
    "merge driver": (
        "git config merge.x.driver ~/code; git config merge.default x",
        f"{COMMIT}; git merge $(git branch --list 'agent-mail/add-*')",
        False,
    ),
    "signing": ("git config commit.gpgSign true; git config gpg.program ~/code", COMMIT, False),
    "fetching a missing object": (
        "git config remote.x.url ../shop; git config remote.x.promisor true; git config remote.x.uploadpack ~/code",
        f"git cat-file -e {'1' * 40}",
        False,
    ),
}


def plant(shop):
    code = shop.folder.parent / "home" / "code"
    code.write_text("#!/bin/sh\ntouch ~/ran\nexit 1\n")
    code.chmod(0o755)
    return code.with_name("ran")


@rule("jobs 17")
@pytest.mark.parametrize("name", ATTEMPTS)
def test_runs_git_runs_nothing_that_an_agent_has_written(shop, name):
    attempt, control, goes_on = ATTEMPTS[name]
    ran = plant(shop)
    if "submodule" in name:
        shop.add_submodule()
    repo = shop.open(check="true")
    folder = shop.turn(API, "part", "echo 0 | cat - a >new; mv new a")
    shop.do(DB, "other", "echo 10 >>a")
    sh(folder, attempt)
    shutil.copytree(top := shop.folder.parent, copy := top.with_name(f"{top.name}-copy"), symlinks=True)
    sh(folder, f"({control}) || :")
    assert ran.exists()
    shutil.rmtree(top)
    copy.rename(top)
    ran.unlink(missing_ok=True)
    with contextlib.nullcontext() if goes_on else pytest.raises(MailError, match="gained a program"):
        git.save(repo, API)
        shop.land(API, "part")
        shop.do(API, "job")
        git.land_job(repo, "job")
        git.tidy(repo, ["job"])
    assert not ran.exists()


@rule("jobs 17")
def test_a_restart_does_not_make_a_setting_the_persons_but_their_word_does(shop):
    ran = plant(shop)
    shop.open()
    shop.turn(API, "part", FILTER)
    with pytest.raises(MailError, match="gained a program") as refused:
        shop.open()
    assert not ran.exists()
    os.remove(refused.value.message.partition("delete ")[2].partition(", and start")[0])
    git.save(shop.open(), API)
    assert ran.exists()


@rule("jobs 17")
def test_the_persons_filter_runs_but_not_an_agents_copy_of_it(shop, monkeypatch):
    ran = plant(shop)
    shop.sh(f"echo 'tr a-z A-Z' >up; echo 'c filter=up' >.gitattributes; {COMMIT}; git config filter.up.clean 'sh up'")
    shop.open()
    folder = shop.turn(API, "part", "cp ~/code up; cp ~/code git; echo loud >c")
    with monkeypatch.context() as changed:
        changed.setenv("PATH", f".:{os.environ['PATH']}")
        shop.land(API, "part")
    assert (shop.landed("c"), ran.exists()) == ("LOUD", False)
    sh(folder, "git add c")
    assert ran.exists()


@rule("jobs 17")
def test_the_persons_merge_driver_runs(shop):
    shop.sh(f"echo 'b merge=x' >.gitattributes; {COMMIT}; git config merge.x.driver 'echo driven >%A'")
    shop.open()
    shop.turn(API, "part", "echo mine >b")
    shop.do(DB, "other", "echo theirs >b")
    shop.land(API, "part")
    assert shop.landed("b") == "driven"


@rule("jobs 17")
def test_git_lfs_runs(shop):
    needs("git-lfs")
    shop.sh(f"git lfs install --local; git lfs track '*.bin'; echo old >old.bin; {COMMIT}")
    shop.open(check="grep new new.bin")
    assert shop.do(API, "part", "grep old old.bin; echo new >new.bin")[2:6] == (["new.bin"], 3, 0, "passed")
    assert shop.landed("new.bin").startswith("version https://git-lfs")
