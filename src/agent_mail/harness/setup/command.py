"""`setup`: it applies a plan's edits, all or none, and says what is left for the user."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys

from agent_mail import harness
from agent_mail.base import environment, limits, output
from agent_mail.base.environment import HARNESSES
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, command
from agent_mail.base.records import Json
from agent_mail.harness.setup import exclusions, permissions, private, settings
from agent_mail.harness.setup.plan import Edit, Plan
from agent_mail.system import command_lines, worktree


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


def _is_needless(path: str, text: str) -> bool:
    """Whether a file with this text is not worth keeping."""
    is_empty = settings.parse(text) in ({}, {"version": 1, "hooks": {}}) if path.endswith(".json") else not text
    return is_empty and not (os.path.islink(path) or exclusions.is_tracked(path))


def _make_changes(plan: Plan, edits: list[Edit], dry_run: bool) -> tuple[list[str], list[str]]:
    """Returns the files written and those deleted. None changes until every one is known to be safe to rewrite."""
    texts, deleted = {}, []
    try:
        for edit in edits:
            before = settings.read(edit.path)
            if (text := edit.change(before)) == before:
                continue
            if _is_needless(edit.path, text):
                deleted.append(edit.path)
            else:
                texts[edit.path] = text
        for edit in [] if dry_run else edits:
            if edit.path in deleted:
                _delete(plan, edit.path)
            elif edit.path in texts:
                settings.save(edit.path, texts[edit.path])
    except (settings.UnsafeError, OSError) as error:
        raise _left_alone(plan, edit, error) from None
    return list(texts), deleted


def _keep_out_of_commits(plan: Plan, folder: str, edits: list[Edit], dry_run: bool) -> list[str]:
    """Returns the steps for what git will show all the same."""
    filled = [edit.path for edit in edits if edit.add and private.lies_under(edit.path, folder)]
    steps = [
        f"Git tracks {path}, and our entries in it name this machine's paths. Do not commit them, "
        f"or take them out and use `{plan.again} --user`."
        for path in filter(exclusions.is_tracked, filled)
    ]
    try:
        if not dry_run:
            exclusions.update(plan, folder)
    except (settings.UnsafeError, OSError) as error:
        steps.append(f"Git's info/exclude was left alone ({error}). Keep {edits[0].path} out of commits yourself.")
    return steps


def _apply(plan: Plan, dry_run: bool) -> tuple[Json, list[str]]:
    """Returns what was done, and the steps that are left for the user."""
    first, *others = edits = plan.adapter.edits(plan)
    if plan.is_private and not (dry_run or plan.remove):
        private.make()
    written, deleted = _make_changes(plan, edits, dry_run)
    changed = written + deleted
    steps = _keep_out_of_commits(plan, plan.folder, edits, dry_run) if plan.folder else []
    if not plan.remove:
        steps += filter(None, [plan.adapter.trust, plan.adapter.further_step])
    result: Json = {"harness": plan.name, "path": first.path, "changed": bool(changed) and not dry_run}
    if plan.allows and plan.adapter.takes_rules:
        result["allowed"] = [command_lines.shell_line([*plan.programs()[0], verb]) for verb in permissions.EVERYDAY]
    if further := [edit.path for edit in others if edit.add or edit.path in changed]:
        result["files"] = [first.path, *further]
    if written:
        result["written"] = written
    if deleted:
        result["deleted"] = deleted
    if dry_run:
        hooks = first.add.get("hooks", {}) if isinstance(first.add, dict) else first.add
        result.update({"dry_run": True, "would_change": bool(changed), "hooks": hooks})
    return result, steps


def _warnings() -> list[str]:
    """What the user must know of this installation and its mailbox, whatever the harness."""
    found = []
    if any("_npx" in path.split(os.sep) for path in (command_lines.own_command()[-1], sys.executable)):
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


def _apply_all(plans: list[Plan], dry_run: bool) -> tuple[Json, list[str]]:
    """One that fails does not stop the others."""
    summary: Json = {"harnesses": [], "changed": False}
    steps = []
    for plan in plans:
        try:
            result, more_steps = _apply(plan, dry_run)
        except MailError as error:
            result, more_steps = {"harness": plan.name, "changed": False, **error.document()}, [error.message]
        if "allowed" in result:  # It is the same for each, so it is printed once.
            summary["allowed"] = result.pop("allowed")
        summary["changed"] |= result["changed"]
        summary["harnesses"].append(result)
        steps += more_steps
    return summary, list(dict.fromkeys(steps))


def _what_next(dry_run: bool, user: bool) -> str:
    if dry_run:
        return "Nothing was written. Run it again without --dry-run."
    step = (
        f"Next, start or restart each agent in its folder, and `{environment.command('status --text')}` lists it. "
        f"`{environment.command('doctor --text')}` checks the set-up."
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
    mailbox = None if environment.remote() else environment.mailbox()
    is_for_one = len(harnesses) == 1
    folders = [os.getcwd()] if is_for_one or user else worktree.siblings(os.getcwd())
    plans = [
        Plan(name, None if user else folder, mailbox, remove=remove, allow=not no_permissions)
        for name in _names(harnesses, remove)
        for folder in folders
    ]
    result, steps = _apply(plans[0], dry_run) if is_for_one else _apply_all(plans, dry_run)
    has_failed = any("error" in each for each in result.get("harnesses", []))
    if not remove:
        steps += [*_warnings(), _what_next(dry_run, user)]
    output.emit({**result, "steps": steps}, changed=bool(result["changed"]))
    return 1 if has_failed else 0
