"""`setup`: it applies a plan's edits, all or none, and keeps them out of commits, since they hold local paths."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import NamedTuple

from agent_mail import harness
from agent_mail.base import environment, limits, output
from agent_mail.base.environment import HARNESSES
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, command
from agent_mail.base.records import Json
from agent_mail.harness.setup import permissions, private
from agent_mail.harness.setup.plan import Edit, Plan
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


def _is_tracked(path: str) -> bool:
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


def _exclude(root: str, wanted: dict[str, bool]) -> None:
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


class _Change(NamedTuple):
    edit: Edit
    file: TextFile
    text: str
    deletes: bool


def installed() -> list[str]:
    """The harnesses that are on the PATH."""
    return [name for name in HARNESSES if any(map(shutil.which, harness.load(name).programs))]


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
    return edit.is_empty(text) and not (os.path.islink(edit.path) or _is_tracked(edit.path))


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
                if change.deletes:
                    _delete(plan, edit.path)
                else:
                    change.file.save(change.text)
    except (UnsafeError, OSError) as error:
        raise _left_alone(plan, edit, error) from None
    return changes


def _name_files(result: Json, edits: list[Edit], changes: list[_Change]) -> None:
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
    _exclude(root, wanted)


def _keep_out_of_commits(plan: Plan, edits: list[Edit], dry_run: bool) -> list[str]:
    """Returns the steps for what git will show all the same."""
    if plan.folder is None:
        return []
    steps = [
        f"Git tracks {edit.path}, and our entries in it name this machine's paths. Do not commit them, "
        f"or take them out and use `{plan.again} --user`."
        for edit in edits
        if edit.add and not plan.remove and private.lies_under(edit.path, plan.folder) and _is_tracked(edit.path)
    ]
    try:
        if not dry_run:
            _hide_from_git(plan, plan.folder)
    except (UnsafeError, OSError) as error:
        steps.append(f"Git's info/exclude was left alone ({error}). Keep {edits[0].path} out of commits yourself.")
    return steps


def _apply(plan: Plan, dry_run: bool) -> tuple[Json, list[str]]:
    """Returns what was done, and the steps that are left for the user."""
    edits = plan.adapter.edits(plan)
    if plan.is_private and not (dry_run or plan.remove):
        private.make()
    changes = _make_changes(plan, edits, dry_run)
    steps = _keep_out_of_commits(plan, edits, dry_run)
    if not plan.remove:
        steps += filter(None, [plan.adapter.trust, *plan.adapter.steps(plan)])
    first = edits[0]
    result: Json = {"harness": plan.name, "path": first.path, "changed": bool(changes) and not dry_run}
    if plan.allows and plan.adapter.takes_rules:
        result["allowed"] = [commands.shell_line([*plan.programs()[0], verb]) for verb in permissions.EVERYDAY]
    _name_files(result, edits, changes)
    if dry_run:
        hooks = first.add.get("hooks", {}) if isinstance(first.add, dict) else first.add
        result.update({"dry_run": True, "would_change": bool(changes), "hooks": hooks})
    return result, steps


def _warnings() -> list[str]:
    """What the user must know of this installation and its mailbox, whatever the harness."""
    found = []
    if any("_npx" in path.split(os.sep) for path in (commands.own_command()[-1], sys.executable)):
        found.append("The hooks point into npx's cache, which npm may clear. Install the package, and run setup again.")
    if not shutil.which("agent-mail"):
        found.append("Put `agent-mail` on the PATH. The hooks work without, but agents type that name.")
    if remote := environment.remote():
        found.append(f"Start the harness with AGENT_MAIL_REMOTE={remote}. Without it the hooks only warn.")
        found.append("If the harness has a sandbox, let the mail commands reach the server from it.")
    elif os.environ.get("AGENT_MAIL_DB"):
        found.append(f"Start the harness with AGENT_MAIL_DB={environment.mailbox()}, or it uses the default mailbox.")
    return found


def _names(given: tuple[str, ...], remove: bool) -> list[str]:
    if given:
        return list(dict.fromkeys(given))
    if remove:
        return list(HARNESSES)
    if names := installed():
        return names
    known = ", ".join(HARNESSES)
    message = f"No harness was found on the PATH. Name one: {environment.command('setup NAME')} ({known})."
    raise MailError("no_harness", message)


def _apply_everywhere(
    apply: Callable[[str, str], tuple[Json, list[str]]], names: list[str], user: bool
) -> tuple[Json, list[str]]:
    """In every worktree of this repository. One that fails does not stop the others."""
    folders = [os.getcwd()] if user else worktree.siblings(os.getcwd())
    results: list[object] = []
    summary: Json = {"harnesses": results, "changed": False}
    steps = []
    for name in names:
        for folder in folders:
            try:
                result, more_steps = apply(name, folder)
            except MailError as error:
                results.append({"harness": name, "changed": False, **error.document()})
                steps.append(error.message)
                continue
            if "allowed" in result:  # It is the same for each, so it is printed once.
                summary["allowed"] = result.pop("allowed")
            summary["changed"] |= result["changed"]
            results.append(result)
            steps += more_steps
    return summary, list(dict.fromkeys(steps))


def _what_next(dry_run: bool, user: bool) -> str:
    if dry_run:
        return "Nothing was written. Run it again without --dry-run."
    step = (
        f"Next, start or restart each agent in its folder, and `{environment.command('status')}` lists it. "
        f"`{environment.command('doctor')}` checks the set-up."
    )
    return step if user else f"{step} Run setup again after you add a worktree."


@command(
    Arg(
        "harness",
        limits.Each(limits.one_of(*HARNESSES), 100),
        "optional",
        f"One of {', '.join(HARNESSES)}. Naming one sets up this folder. Naming several, or none for all that are "
        "installed, sets up every worktree.",
        dest="harnesses",
    ),
    Arg("--user", limits.switch, "all projects", "Writes the user's settings, not this folder's."),
    Arg("--dry-run", limits.switch, "preview"),
    Arg("--remove", limits.switch, "uninstall"),
    Arg("--no-permissions", limits.switch, "allow nothing", "Adds no rule that allows the everyday mail commands."),
    manual=Manual(
        "Install hooks that keep agents reachable.",
        "Keeps everything else in the settings file, and changes nothing on a second run.",
        "harness path changed steps",
        ("setup claude", "setup codex --dry-run"),
        notes={"harness": "Unless exactly one is named, it prints `harnesses`, one such result each, and `steps`."},
        sometimes={
            "allowed": "The commands that now run without a prompt.",
            "files": "Every file that it manages, when there are several.",
            "written": "The files that it wrote, or in a preview would write.",
            "deleted": "The files that it deleted because nothing else was in them, or in a preview would delete.",
            "dry_run": "True in a preview.",
            "would_change": "In a preview: whether the file would change.",
            "hooks": "In a preview: the entries that it would write.",
        },
        mutating=True,
    ),
)
def setup(
    *harnesses: str, user: bool = False, dry_run: bool = False, remove: bool = False, no_permissions: bool = False
) -> int:
    """With one harness named it covers this folder, and otherwise every worktree."""

    def apply(name: str, folder: str) -> tuple[Json, list[str]]:
        mailbox = None if environment.remote() else environment.mailbox()
        plan = Plan(name, None if user else folder, mailbox, remove=remove, allow=not no_permissions)
        return _apply(plan, dry_run)

    has_failed = False
    if len(harnesses) == 1:
        result, steps = apply(harnesses[0], os.getcwd())
    else:
        result, steps = _apply_everywhere(apply, _names(harnesses, remove), user)
        has_failed = any("error" in each for each in result["harnesses"])
    if not remove:
        steps += [*_warnings(), _what_next(dry_run, user)]
    output.emit({**result, "steps": steps}, changed=bool(result["changed"]))
    return 1 if has_failed else 0
