"""Applying a plan's edits, all or none, and keeping them out of commits, since they hold this machine's paths."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import sys
from typing import NamedTuple, TypedDict

from agent_mail import harness
from agent_mail.base import environment
from agent_mail.base.errors import MailError
from agent_mail.harness.setup import permissions, private
from agent_mail.harness.setup.plan import Edit, Plan
from agent_mail.harness.setup.private import lies_under
from agent_mail.harness.setup.settings import TextFile, UnsafeError, text_of
from agent_mail.system import commands, worktree

_MARK = "# agent-mail setup"


def _git(folder: str, *words: str) -> str | None:
    """What git prints, or None outside a repository or without git."""
    try:
        done = subprocess.run(
            ["git", *words],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            env=commands.environment(),
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout).removesuffix("\n")


def is_tracked(path: str) -> bool:
    """Whether a change to the file would show in a commit."""
    return _git(os.path.dirname(path), "ls-files", "--error-unmatch", "--", os.path.basename(path)) is not None


def _entry(root: str, path: str) -> str:
    literal = re.sub(r"([\\*?\[])", r"\\\1", os.path.relpath(path, root).replace(os.sep, "/"))
    return f"{_MARK}\n/{literal}\n"


def _with_entry(text: str, entry: str) -> str:
    if entry in text:
        return text
    # A last line with no end stays the last, so that taking the entry out restores the file.
    return text + entry if text.endswith("\n") else entry + text


def exclude(root: str, wanted: dict[str, bool]) -> None:
    """Add these files of the worktree at `root` to `info/exclude`, or take them out. All worktrees share that list."""
    place = _git(root, "rev-parse", "--git-path", "info/exclude")
    if place is None:
        return
    file = TextFile(os.path.join(root, place))
    text = file.text
    for path, is_wanted in wanted.items():
        entry = _entry(root, path)
        text = _with_entry(text, entry) if is_wanted else text.replace(entry, "")
    if text != file.text:
        file.save(text)


class _Result(TypedDict):
    harness: str
    changed: bool


class Result(_Result, total=False):
    """What `setup` prints for one harness in one place."""

    path: str
    allowed: list[str]
    files: list[str]
    written: list[str]
    deleted: list[str]
    dry_run: bool
    would_change: bool
    hooks: object


class _Change(NamedTuple):
    edit: Edit
    file: TextFile
    text: str
    deletes: bool


def installed() -> list[str]:
    """The harnesses that are on the PATH."""
    return [name for name in environment.HARNESSES if any(map(shutil.which, harness.load(name).programs))]


def _left_alone(plan: Plan, edit: Edit, error: Exception) -> MailError:
    cause = f"it cannot be accessed ({error.strerror})" if isinstance(error, OSError) else error
    if plan.remove or not edit.add:
        fix, extra = f"Delete the entries that run `hook {plan.name}` by hand.", {}
    else:
        fix, extra = "Merge `add` into it by hand.", {"add": edit.add}
    return MailError("settings_left_alone", f"{edit.path} was left alone: {cause}. {fix}", path=edit.path, **extra)


def _delete(plan: Plan, path: str) -> None:
    """The file, and the folders that held nothing else."""
    os.unlink(path)
    folder = os.path.dirname(path)
    with contextlib.suppress(OSError):  # The first that is not empty ends it.
        while folder not in (plan.folder, os.path.expanduser("~"), os.path.dirname(plan.adapter.user_path())):
            os.rmdir(folder)
            folder = os.path.dirname(folder)


def _is_needless(edit: Edit, text: str) -> bool:
    return edit.is_empty(text) and not (os.path.islink(edit.path) or is_tracked(edit.path))


def _save(plan: Plan, change: _Change) -> None:
    if change.deletes:
        _delete(plan, change.edit.path)
    else:
        change.file.save(change.text)


def _make_changes(plan: Plan, edits: list[Edit], dry_run: bool) -> list[_Change]:
    """Nothing is written until every file is known to be safe to rewrite."""
    changes = []
    try:
        for edit in edits:
            file = TextFile(edit.path)
            if (text := edit.change(file.text)) != file.text:
                changes.append(_Change(edit, file, text, _is_needless(edit, text)))
        if not dry_run:
            for change in changes:
                edit = change.edit  # For the error.
                _save(plan, change)
    except (UnsafeError, OSError) as error:
        raise _left_alone(plan, edit, error) from None
    return changes


def _name_files(result: Result, edits: list[Edit], changes: list[_Change]) -> None:
    first, *others = edits
    written = [change.edit.path for change in changes if not change.deletes]
    deleted = [change.edit.path for change in changes if change.deletes]
    if paths := [edit.path for edit in others if edit.add or edit.path in written + deleted]:
        result["files"] = [first.path, *paths]
    if written:
        result["written"] = written
    if deleted:
        result["deleted"] = deleted


def _holds_ours(edit: Edit) -> bool:
    """Given the edit of a removal."""
    text = text_of(edit.path)
    try:
        return edit.change(text) != text
    except UnsafeError:
        return False


def _hide_from_git(plan: Plan, folder: str) -> None:
    """A file stays in the shared list for as long as any worktree has our entries in it."""
    root = worktree.find(folder)[1]
    wanted: dict[str, bool] = {}
    for sibling in worktree.siblings(folder):
        there = os.path.normpath(os.path.join(sibling, os.path.relpath(folder, root)))
        removal = Plan(plan.name, there, plan.mailbox, remove=True)
        for edit in removal.adapter.edits(removal):
            if edit.path.startswith(there + os.sep):
                path = os.path.join(root, os.path.relpath(edit.path, sibling))
                wanted[path] = wanted.get(path, False) or _holds_ours(edit)
    exclude(root, wanted)


def _keep_out_of_commits(plan: Plan, edits: list[Edit], dry_run: bool) -> list[str]:
    """Returns the steps for what git will show all the same."""
    if plan.folder is None:
        return []
    steps = [
        f"Git tracks {edit.path}, and our entries in it name this machine's paths. Do not commit them, "
        f"or take them out and use `{plan.again} --user`."
        for edit in edits
        if edit.add and not plan.remove and lies_under(edit.path, plan.folder) and is_tracked(edit.path)
    ]
    try:
        if not dry_run:
            _hide_from_git(plan, plan.folder)
    except (UnsafeError, OSError) as error:
        steps.append(f"Git's info/exclude was left alone ({error}). Keep {edits[0].path} out of commits yourself.")
    return steps


def apply(plan: Plan, dry_run: bool) -> tuple[Result, list[str]]:
    """Returns what was done, and the steps that are left for the user."""
    edits = plan.adapter.edits(plan)
    if plan.is_private and not (dry_run or plan.remove):
        private.make()
    changes = _make_changes(plan, edits, dry_run)
    steps = _keep_out_of_commits(plan, edits, dry_run)
    if not plan.remove:
        steps += filter(None, [plan.adapter.trust, *plan.adapter.steps(plan)])
    first = edits[0]
    result: Result = {"harness": plan.name, "path": first.path, "changed": bool(changes) and not dry_run}
    if plan.allows and plan.adapter.takes_rules:
        result["allowed"] = [commands.shell_line([*plan.programs()[0], verb]) for verb in permissions.EVERYDAY]
    _name_files(result, edits, changes)
    if dry_run:
        hooks = first.add.get("hooks", {}) if isinstance(first.add, dict) else first.add
        result.update({"dry_run": True, "would_change": bool(changes), "hooks": hooks})
    return result, steps


def warnings(program: list[str]) -> list[str]:
    """What the user must know of this installation and its mailbox, whatever the harness."""
    found = []
    if "_npx" in program[-1].split(os.sep) or "_npx" in sys.executable.split(os.sep):
        found.append("The hooks point into npx's cache, which npm may clear. Install the package, and run setup again.")
    if not shutil.which("agent-mail"):
        found.append("Put `agent-mail` on the PATH. The hooks work without, but agents type that name.")
    if remote := environment.remote():
        found.append(f"Start the harness with AGENT_MAIL_REMOTE={remote}. Without it the hooks only warn.")
        found.append("If the harness has a sandbox, let the mail commands reach the server from it.")
    elif os.environ.get("AGENT_MAIL_DB"):
        found.append(f"Start the harness with AGENT_MAIL_DB={environment.mailbox()}, or it uses the default mailbox.")
    return found
