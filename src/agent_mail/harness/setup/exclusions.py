"""Keeping the files that `setup` writes out of commits, since they hold this machine's paths."""

from __future__ import annotations

import os
import re

from agent_mail.harness.setup import settings
from agent_mail.harness.setup.plan import Edit, Plan
from agent_mail.system import commands, worktree

_MARK = "# agent-mail setup"


def is_tracked(path: str) -> bool:
    """Whether a change to the file would show in a commit."""
    folder, name = os.path.split(path)
    return commands.output_of(["git", "ls-files", "--error-unmatch", "--", name], folder) is not None


def _holds_ours(removal: Edit) -> bool:
    text = settings.text_of(removal.path)
    try:
        return removal.change(text) != text
    except settings.UnsafeError:
        return False


def _files_in_use(plan: Plan, folder: str, root: str) -> dict[str, bool]:
    """Each of the plan's files by its path from the root, and whether any worktree has our entries in it."""
    found: dict[str, bool] = {}
    for sibling in worktree.siblings(folder):
        there = os.path.normpath(os.path.join(sibling, os.path.relpath(folder, root)))
        for removal in plan.adapter.edits(Plan(plan.name, there, plan.mailbox, remove=True)):
            if removal.path.startswith(there + os.sep):
                path = os.path.relpath(removal.path, sibling).replace(os.sep, "/")
                found[path] = found.get(path, False) or _holds_ours(removal)
    return found


def update(plan: Plan, folder: str) -> None:
    """List the files that are in use in `info/exclude`, which all worktrees share, and take the others out."""
    root = worktree.find(folder)[1]
    place = commands.output_of(["git", "rev-parse", "--git-path", "info/exclude"], root)
    if place is None:
        return
    text = before = settings.read(os.path.join(root, place))
    for path, is_in_use in _files_in_use(plan, folder, root).items():
        literal = re.sub(r"([\\*?\[])", r"\\\1", path)
        entry = f"{_MARK}\n/{literal}\n"
        if not is_in_use:
            text = text.replace(entry, "")
        elif entry not in text:
            # A last line with no end stays the last, so that taking the entry out restores the file.
            text = text + entry if text.endswith("\n") else entry + text
    if text != before:
        settings.save(os.path.join(root, place), text)
