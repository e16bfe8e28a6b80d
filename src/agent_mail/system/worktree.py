"""Which git worktree a folder is in, read from git's own files so that git need not be installed."""

from __future__ import annotations

import os


def _line(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.readline(8192)).strip()


def _is_root(folder: str) -> bool:
    """An empty `.git` is none. Codex's sandbox puts one in each folder that it may write, and so in /tmp."""
    link = os.path.join(folder, ".git")
    return os.path.isfile(link) or os.path.exists(os.path.join(link, "HEAD"))


def find(folder: str) -> tuple[str, str]:
    """The repository's main folder and the worktree's root. Outside git, both are the folder itself."""
    root = folder = os.path.realpath(folder)
    while not _is_root(root):
        if root == os.path.dirname(root):
            return folder, folder
        root = os.path.dirname(root)
    try:
        private = os.path.join(root, _line(os.path.join(root, ".git")).removeprefix("gitdir: "))
        common = os.path.realpath(os.path.join(private, _line(os.path.join(private, "commondir"))))
    except (OSError, ValueError):
        return root, root
    is_bare = os.path.basename(common) != ".git"
    repository = common if is_bare else os.path.dirname(common)
    return repository, root


def siblings(folder: str) -> list[str]:
    """Every worktree of the folder's repository that still exists, the folder's own first."""
    repository, root = find(folder)
    found = [root]
    if os.path.exists(os.path.join(repository, ".git")):
        found.append(repository)
    linked = os.path.join(repository, ".git", "worktrees")
    names = os.listdir(linked) if os.path.isdir(linked) else []
    for name in sorted(names):
        try:
            link = os.path.join(linked, name, _line(os.path.join(linked, name, "gitdir")))
        except OSError:
            continue
        found.append(os.path.dirname(os.path.realpath(link)))
    return [each for each in dict.fromkeys(found) if os.path.isdir(each)]


def from_root(pattern: str) -> str:
    """A path or pattern as it reads from the worktree's root, so that all worktrees spell it alike."""
    root = find(os.getcwd())[1]
    whole = os.path.normpath(os.path.join(os.path.realpath(os.getcwd()), pattern))
    is_inside = (whole + os.sep).startswith(root.rstrip(os.sep) + os.sep)
    if is_inside:
        whole = whole[len(root) :].lstrip(os.sep) or "."
    return whole.replace(os.sep, "/")
