"""The files of a checkout of ours: reading them into a tree, and making them those of a commit, submodules too."""

from __future__ import annotations

import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from agent_mail.base.errors import MailError
from agent_mail.run.git import calls
from agent_mail.run.git.calls import Git, as_input, refusal
from agent_mail.run.git.repository import Repository, pointer

# What git leaves in its folder while a merge, a rebase or the like is half done.
_HALF_DONE = (
    "MERGE_HEAD MERGE_MSG MERGE_MODE AUTO_MERGE CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD BISECT_LOG BISECT_START "
    "rebase-merge rebase-apply sequencer index.lock ORIG_HEAD"
)
_GITLINK = "160000"
_FETCH_IT = "Run `git submodule update --init --recursive` in your checkout, or set submodule.NAME.update to none."


class ModuleEdit(NamedTuple):
    """A change inside a submodule. It cannot land, since nothing is pushed."""

    module: Git
    tree: str
    only_adds: bool  # As a build does.


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def is_within(folder: Path, path: str) -> bool:
    """False if a link on the way leads elsewhere."""
    return os.path.realpath(folder / path) == os.path.normpath(folder / path)


def point(file: Path, target: Path, label: str = "") -> None:
    if file.is_symlink() or pointer(file) != target:
        remove(file)
        file.write_bytes(os.fsencode(f"{label}{target.as_posix()}\n"))


def with_spare_index(git: Git) -> Git:
    """The same checkout with a copy of its index, so that neither its lock nor a kill can matter."""
    index, spare = git.gitdir / "index", git.gitdir / "agent-mail-index"
    remove(spare.with_suffix(".lock"))
    remove(spare)
    if index.exists():
        shutil.copy2(index, spare)  # Git needs its time to tell which files may have changed.
    return git._replace(index_file=spare)


def mend_index(git: Git) -> bool:
    """Remove the locks that a killed turn has left. False if the index itself is lost."""
    remove(git.gitdir / "index.lock")
    calls.clear_stale_lock(git.gitdir / "HEAD")
    return (git.gitdir / "index").exists() and git.call("ls-files", "--unmerged").returncode == 0


def _entries(git: Git, head: str | None) -> list[tuple[str, str, str, str]]:
    """The index as flag, mode, object and path. One that is missing or damaged is made again from the commit."""
    assert git.index_file
    listing = ("ls-files", "-z", "-v", "--stage")
    done = git.call(*listing)
    listed = os.fsdecode(done.stdout).split("\0")[:-1]
    if done.returncode or not git.index_file.exists():
        remove(git.index_file)
        git.run("read-tree", head or "--empty")
        listed = git.paths(*listing)
    found = []
    for line in listed:
        facts, _, path = line.partition("\t")
        flag, mode, name, _ = facts.split()
        found.append((flag, mode, name, path))
    return found


def _set_aside(repo: Repository, path: Path) -> None:
    """Keep the git folder of a repository that an agent has made inside its worktree."""
    aside = repo.common / "agent-mail" / "aside"
    aside.mkdir(parents=True, exist_ok=True)
    shutil.move(path, Path(tempfile.mkdtemp(prefix=f"{path.parent.name[:40]}-", dir=aside)) / "git")


def _changed_files(repo: Repository, git: Git) -> list[str]:
    """Git would skip the files of a repository inside this one, so such a folder becomes a plain one.

    A further worktree of the person's repository is left alone, or a copy of all files would land.
    """
    while True:
        paths = git.paths("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        folders = {path for path in paths if path.endswith("/")}
        nested = [path for path in folders if pointer(git.folder / path / ".git") not in repo.linked_gitdirs()]
        if not nested:
            return [path for path in paths if path not in folders]
        for path in nested:
            _set_aside(repo, git.folder / path / ".git")


def _is_file(folder: Path, path: str) -> bool:
    return is_within(folder, posixpath.dirname(path)) and (os.path.islink(folder / path) or (folder / path).is_file())


def _is_module(git: Git, path: str) -> bool:
    """A repository that the agent has made and then added is none: nobody else could get its commits."""
    module = _module(git, path)
    is_agents_own = (module.folder / ".git").is_dir() and not module.gitdir.exists()
    return is_within(git.folder, path) and module.folder.is_dir() and not is_agents_own


def read(repo: Repository, git: Git, head: str | None, secrets: Collection[str] = ()) -> tuple[str, dict[str, str]]:
    """The tree of all files that are not ignored, and each submodule's commit. The spare index then has them."""
    own, git = git, with_spare_index(git)
    entries = _entries(git, head)
    hidden = [path for flag, _, _, path in entries if flag not in "HM" and os.path.lexists(git.folder / path)]
    git.update_index(hidden, "--no-assume-unchanged")
    git.update_index(hidden, "--no-skip-worktree")
    links = {path: name for _, mode, name, path in entries if mode == _GITLINK}
    kept = {path: name for path, name in links.items() if _is_module(git, path)}
    dropped = links.keys() - kept.keys()
    git.update_index(dropped, "--force-remove")
    if dropped and mend_index(own):  # Once its .git is set aside, such a folder would pass for a submodule.
        own.update_index(dropped, "--force-remove")
    changed = set(_changed_files(repo, git)) - kept.keys()
    present = {path for path in changed.difference(secrets) if _is_file(git.folder, path)}
    git.update_index((changed - present).union(secrets), "--force-remove")
    git.update_index(present, "--add", "--replace")
    # A conflict in a submodule's commit leaves several entries for it.
    stages = [f"{_GITLINK} {name}\t{path}" for path, name in kept.items()]
    if stages:
        git.run("update-index", "-z", "--index-info", stdin=as_input(stages))
    return git.run("write-tree"), kept


def _module(git: Git, path: str) -> Git:
    return git._replace(gitdir=git.gitdir / "modules" / path, folder=git.folder / path, index_file=None)


def _init_module(module: Git, commit: str) -> bool:
    """False if it has been in use. Otherwise a kill may have left half of its git folder, which `init` completes."""
    if (module.gitdir / "index").exists():
        return False
    module.gitdir.mkdir(parents=True, exist_ok=True)
    remove(module.gitdir / "config.lock")
    module.run("init", "--quiet", "--template=", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
    return True


def module_edits(repo: Repository, git: Git, modules: dict[str, str]) -> Iterator[ModuleEdit]:
    """The submodules, at any depth, that are not just as a published commit has them."""
    for path, commit in modules.items():
        module = _module(git, path)
        if not set(os.listdir(module.folder)) - {".git"}:
            continue
        _init_module(module, commit)
        tree, inner = read(repo, module, module.commit_of("HEAD"))
        yield from module_edits(repo, module, inner)
        is_published = module.commit_of(commit) and not module.run("rev-list", "-1", commit, "--not", "--remotes")
        if not is_published:
            yield ModuleEdit(module, tree, only_adds=False)
        elif tree != module.tree_of(commit):
            yield ModuleEdit(module, tree, only_adds=not module.changed(commit, tree, "--diff-filter=a"))


def save_module_edit(repo: Repository, edit: ModuleEdit, agent: str) -> str:
    """Put it on a branch of the person's repository, and return that."""
    module = edit.module
    commit = module.draft(edit.tree, *filter(None, [module.commit_of("HEAD")]))
    calls.clear_stale_lock(module.gitdir / "refs/agent-mail/edits")
    module.set_ref("refs/agent-mail/edits", commit)
    _fetch(repo.home, str(module.gitdir), "refs/agent-mail/edits", is_ours=True)
    return repo.save_on_branch(agent, edit.tree, [commit], f"Edits of {agent} in the submodule {module.folder.name}")


def _fetch(git: Git, source: str, refspec: str, is_ours: bool) -> None:
    """An address from `.gitmodules` is held to the protocols that git allows for a submodule."""
    variables = {"GIT_ALLOW_PROTOCOL": "file"} if is_ours else {"GIT_PROTOCOL_FROM_USER": "0"}
    options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-shallow"]
    git.run("fetch", *options, "--end-of-options", source, refspec, variables=variables)


def _addresses(repo: Repository, git: Git, commit: str) -> dict[str, str]:
    """The address of each submodule that is wanted, by its path."""
    if not git.ask("rev-parse", "--quiet", "--verify", f"{commit}:.gitmodules"):
        return {}
    listed = git.paths("config", "-z", "--list", "--no-includes", f"--blob={commit}:.gitmodules")
    listed += repo.home.paths("config", "-z", "--list")
    settings = {key: value for key, _, value in (entry.partition("\n") for entry in listed)}
    found = {}
    for key, path in settings.items():
        name = key.removesuffix(".path")
        if key.startswith("submodule.") and name != key and settings.get(f"{name}.update") != "none":
            address = settings.get(f"{name}.url", "")
            if address.startswith(("./", "../")):
                above = git.ask("config", "remote.origin.url") or repo.root.as_posix()
                address = _joined(above, address)
            found[path] = address
    return found


def _joined(above: str, relative: str) -> str:
    host, colon, path = above.rpartition(":")
    return host + colon + posixpath.normpath(posixpath.join(path, relative))


def _fill_module(repo: Repository, module: Git, commit: str, address: str, theirs: Path) -> None:
    """The commit comes from the person's own copy if that has it, which needs no network."""
    if _init_module(module, commit):
        module.run("config", "remote.origin.url", address)
        module.run("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
    if (module.folder / ".git").is_dir():
        _set_aside(repo, module.folder / ".git")
    point(module.folder / ".git", module.gitdir, "gitdir: ")
    if module.commit_of(commit):
        return
    refspec = f"{commit}:refs/remotes/recorded/{commit}"
    try:
        _fetch(module, str(theirs / ".git"), refspec, is_ours=True)
    except MailError:
        try:
            _fetch(module, address, refspec, is_ours=False)
        except MailError as error:
            raise refusal(f"The submodule {theirs} lacks the commit {commit[:12]}. {_FETCH_IT} ({error})") from None


def _modules_in(git: Git, commit: str) -> dict[str, str]:
    entries = (line.partition("\t") for line in git.paths("ls-tree", "-r", "-d", "-z", commit))
    return {path: facts.split()[2] for facts, _, path in entries if facts.startswith(_GITLINK)}


def write(repo: Repository, git: Git, commit: str, theirs: Path, secrets: Collection[str] = ()) -> None:
    """Make the files those of the commit, on a detached HEAD. The caller has kept what is worth keeping.

    `theirs` is the same place in the person's checkout. Ignored files stay.
    """
    gitdir = git.gitdir
    _, before = read(repo, git, git.commit_of("HEAD"), secrets)
    modules = _modules_in(git, commit)
    for path in before.keys() - modules.keys():
        if (git.folder / path / ".git").is_dir():
            _set_aside(repo, git.folder / path / ".git")
        remove(git.folder / path)
    spare = gitdir / "agent-mail-index"
    git._replace(index_file=spare).run("read-tree", "--reset", "-u", commit)
    os.replace(spare, gitdir / "index")
    for name in _HALF_DONE.split():
        remove(gitdir / name)
    calls.clear_stale_lock(gitdir / "HEAD")
    git.set_ref("HEAD", commit)
    addresses = _addresses(repo, git, commit) if modules else {}
    for path in modules.keys() & addresses.keys():
        module = _module(git, path)
        _fill_module(repo, module, modules[path], addresses[path], theirs / path)
        write(repo, module, modules[path], theirs / path)


def wipe(git: Git) -> None:
    """Delete all that is not tracked, in submodules too."""
    if (git.gitdir / "index").exists():
        git.run("clean", "-ffdxq")
    if (git.gitdir / "modules").exists():
        for _, mode, _, path in _entries(with_spare_index(git), None):
            if mode == _GITLINK and _is_module(git, path):
                wipe(_module(git, path))


def untracked(git: Git) -> set[str]:
    return set(git.paths("ls-files", "-z", "--others", "--exclude-standard"))


def included(repo: Repository) -> list[str]:
    """The files of the person's checkout that git ignores and `.worktreeinclude` names."""
    patterns = repo.root / ".worktreeinclude"
    if not patterns.is_file():
        return []
    if re.search(rb"\0|\r[^\n]", patterns.read_bytes()):
        raise refusal(f"Git cannot read {patterns}. Save it as UTF-8, with LF or CRLF at the end of each line.")
    named = repo.home.paths("ls-files", "-z", "--others", "--ignored", f"--exclude-from={patterns}")
    # A leading colon would be read as an option of the path.
    asked = as_input(f"./{path}" for path in named if not path.endswith("/"))
    ignored = repo.home.ask("check-ignore", "-z", "--stdin", stdin=asked) or ""
    return [path.removeprefix("./") for path in ignored.split("\0")[:-1]]


def copy_in(repo: Repository, git: Git, paths: list[str]) -> None:
    """A copy that was changed later than the person's file stays."""
    for path in paths:
        source, copy = repo.root / path, git.folder / path
        is_current = os.path.lexists(copy) and copy.lstat().st_mtime_ns >= source.lstat().st_mtime_ns
        if is_current or not is_within(git.folder, posixpath.dirname(path)):
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        # Half a copy would be newer than its source, and so stay.
        whole = git.gitdir / "agent-mail-copy"
        remove(whole)
        shutil.copy2(source, whole, follow_symlinks=False)
        remove(copy)
        shutil.move(whole, copy)
