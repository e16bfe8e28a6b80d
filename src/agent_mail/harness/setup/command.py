"""`setup`: which harnesses, in which folders, and what the user does next."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping

from agent_mail.base import environment, limits, output
from agent_mail.base.environment import HARNESSES
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, command
from agent_mail.base.records import Json
from agent_mail.harness.setup import install
from agent_mail.harness.setup.plan import Plan
from agent_mail.system import commands, worktree

ONE_HARNESS = f"One of {', '.join(HARNESSES)}."

Apply = Callable[[str, str], tuple[install.Result, list[str]]]


def _names(given: tuple[str, ...], remove: bool) -> list[str]:
    if given:
        return list(dict.fromkeys(given))
    if remove:
        return list(HARNESSES)
    if names := install.installed():
        return names
    known = ", ".join(HARNESSES)
    message = f"No harness was found on the PATH. Name one: {environment.command('setup NAME')} ({known})."
    raise MailError("no_harness", message)


def _apply_everywhere(apply: Apply, names: list[str], user: bool) -> tuple[Json, list[str]]:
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
        f"{ONE_HARNESS} Naming one sets up this folder. Naming several, or none for all that are "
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

    def apply(name: str, folder: str) -> tuple[install.Result, list[str]]:
        mailbox = None if environment.remote() else environment.mailbox()
        plan = Plan(name, None if user else folder, mailbox, remove=remove, allow=not no_permissions)
        return install.apply(plan, dry_run)

    result: Mapping[str, object]
    has_failed = False
    if len(harnesses) == 1:
        result, steps = apply(harnesses[0], os.getcwd())
    else:
        result, steps = _apply_everywhere(apply, _names(harnesses, remove), user)
        has_failed = any("error" in each for each in result["harnesses"])
    if not remove:
        steps += [*install.warnings(commands.own_command()), _what_next(dry_run, user)]
    output.emit({**result, "steps": steps}, changed=bool(result["changed"]))
    return 1 if has_failed else 0
