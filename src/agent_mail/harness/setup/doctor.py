"""The command `doctor`: the mailbox's own findings, and those of this machine's variables and hooks."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess

from agent_mail import __version__, harness
from agent_mail.base import environment, limits, output
from agent_mail.base.connection import Connection
from agent_mail.base.errors import MailError
from agent_mail.base.records import Diagnosis, Finding, Json
from agent_mail.care.doctor import doctor, finding
from agent_mail.harness.setup import entries, private, settings
from agent_mail.harness.setup.command import installed
from agent_mail.harness.setup.plan import Plan
from agent_mail.system import command_lines, commands, worktree


def _release(program: list[str]) -> str:
    try:
        printed = commands.output_of([*program, "--version"], seconds=10) or ""
    except subprocess.TimeoutExpired:
        printed = ""
    return printed.strip()[:60] or "no release that runs"


def _hook_lines(plan: Plan, path: str) -> list[str]:
    """Each line of the file that calls our hook, plain or wrapped."""
    if script := re.search(r"const \[program, \.\.\.words\] = (\[.*\]);", settings.text_of(path)):
        try:
            return [shlex.join(map(str, json.loads(script[1])))]
        except ValueError:
            return []
    lines = entries.lines_in(settings.value_in([path], "hooks"))
    return [line for line in lines if entries.calls_hook(line, plan.name)]


def _hook_files(plan: Plan) -> dict[str, list[str]]:
    """The plan's files that have our hooks in them, each with its lines."""
    paths = [edit.path for edit in plan.adapter.edits(plan)]
    if plan.folder:  # In the home folder, the user's file is among the project's.
        paths = [path for path in paths if path != plan.adapter.settings_path(None)]
    return {path: lines for path in paths if (lines := _hook_lines(plan, path))}


def _program_faults(plan: Plan, program: list[str]) -> list[Finding]:
    paths = entries.paths_of(program)
    if gone := [path for path in paths if not os.path.exists(path)]:
        return [finding("hook_gone", f"The hooks run {gone[0]}, which is gone.", plan.again)]
    if private.in_project(os.getcwd(), paths):  # It could be anyone's, so it is not run.
        message = "The hooks run code in this project, which an agent can edit."
        return [finding("unsafe_permission", message, plan.again)]
    if (release := _release(program)) != f"agent-mail {__version__}":
        return [finding("other_release", f"The hooks run {release}, and this is {__version__}.", plan.again)]
    return []


def _mailbox_faults(plan: Plan, line: str) -> list[Finding]:
    named = re.search(r"AGENT_MAIL_DB=('[^']*'|\"[^\"]*\"|\S+)", line)
    if named and plan.is_other_mailbox(other := named[1].strip("'\"")):
        return [plan.other_mailbox(f"A hook has AGENT_MAIL_DB={other}.")]
    if "--remote" in line and not plan.is_remote:
        message = "The hooks were set up for a remote mailbox, but AGENT_MAIL_REMOTE is not set."
        return [finding("other_mailbox", message, f"Set it, or to use the local mailbox run {plan.again}")]
    return []


def _line_faults(plan: Plan, lines: list[str]) -> list[Finding]:
    found = []
    programs = [entries.program_in(line, plan.name) for line in lines]
    for program in {tuple(each) for each in programs if each and each != plan.program}:
        found += _program_faults(plan, list(program))
    for line in lines:
        found += _mailbox_faults(plan, line)
    return found


def _faults(plan: Plan) -> list[Finding]:
    """Each fault once, with the first file that shows it."""
    found: dict[str, Finding] = {}
    for path, lines in _hook_files(plan).items():
        for fault in _line_faults(plan, lines) + plan.adapter.faults(plan):
            found.setdefault(fault["message"], {**fault, "message": f"{path}: {fault['message']}"})
    return list(found.values())


def _plans(mailbox: str | None) -> list[Plan]:
    """For each harness, and each place from which it may take its settings if it is started here."""
    folders = dict.fromkeys([os.getcwd(), worktree.find(os.getcwd())[1], None])
    return [Plan(name, folder, mailbox) for name in environment.HARNESSES for folder in folders]


def _hook_faults(plans: list[Plan]) -> list[Finding]:
    """What is wrong with the hooks and rules that are there."""
    found = []
    unsafe: dict[str, Plan] = {}
    for plan in plans:
        found += _faults(plan)
        for path in plan.adapter.unsafe_files(plan):
            unsafe.setdefault(path, plan)
    for path, plan in unsafe.items():
        message = f"{path}: These rules let a model do more than use the mailbox."
        fix = plan.again
        if plan.folder not in (None, os.getcwd()):
            fix = environment.command("setup")  # That covers the worktree's root.
        found.append(finding("unsafe_permission", message, fix))
    return found


def _gaps(mailbox: str | None, covered: list[str]) -> list[Finding]:
    """Where an agent in this folder would hear nothing, though nothing is broken. The `covered` have hooks here."""
    here, found = os.getcwd(), []
    for name in environment.HARNESSES:
        if name in covered:
            continue
        if any(_hook_files(Plan(name, sibling, mailbox)) for sibling in worktree.siblings(here)):
            message = f"{name} has hooks in another worktree, but none in this one, so here it has no name and no mail."
            found.append(finding("no_hooks", message, environment.command("setup", name)))
    if not (covered or found) and (names := installed()):
        message = f"No harness has hooks in this folder, so no agent here is told of mail. Found: {', '.join(names)}."
        found.append(finding("no_hooks", message, environment.command("setup")))
    for name in covered:
        if harness.load(name).is_not_listening(here):
            message = f"{name} is running in this folder, but hears nothing: it has had no prompt, or skips the hooks."
            found.append(finding("not_listening", message, harness.load(name).trust))
    return found


def _variable_faults() -> list[Finding]:
    found: list[Finding] = []
    try:
        limits.intervals(environment.caller()["intervals"])
    except MailError as error:
        found.append(finding(error.code, error.message, "unset AGENT_MAIL_RETURN_SECONDS"))
    line = os.environ.get("AGENT_MAIL_NOTIFY", "")
    # Only a plain first word can be looked up. Anything else shows when it is run.
    program = line.split(" ")[0]
    has_shell_syntax = bool(set(program) & set("=$'\"`(){}<>|&;~%"))
    is_plain = not has_shell_syntax and program not in ("", "exit", "cd", "exec", "if", ":")
    if is_plain and not (os.path.isfile(line) or shutil.which(program)):
        message = f"AGENT_MAIL_NOTIFY runs {program}, which is not found or cannot be run."
        found.append(finding("notify_failed", message, "Set it to a command's full path."))
    return found


def _key_line(path: str, allowed: list[str]) -> str:
    """For ~/.ssh/authorized_keys. sshd gives the command to a shell, and unescapes only double quotes."""
    limit = [word for name in allowed or ["PROJECT:*"] for word in ("--allow", name)]
    line = command_lines.shell_line(["env", f"AGENT_MAIL_DB={path}", *command_lines.own_command(), "serve", *limit])
    return 'restrict,command="{}" PUBLIC-KEY'.format(line.replace('"', '\\"'))


def _diagnosis(box: Connection, given: Json) -> Diagnosis:
    try:
        return box.call(doctor, **given)
    except MailError as error:
        if not (box.remote and error.code.startswith("remote_")):
            raise
        down = finding(error.code, error.message, "Check AGENT_MAIL_REMOTE and the server.")
        return {"ok": False, "path": box.remote, "remote": box.remote, "findings": [down]}


def diagnose(box: Connection, given: Json, allowed: list[str]) -> int:
    """Stalled work and missing hooks make it not `ok`, but leave the exit status 0: scripts check a mailbox by that."""
    result = _diagnosis(box, given)
    mailbox = None if box.remote else result["path"]
    plans = _plans(mailbox)
    result["findings"] += _variable_faults() + _hook_faults(plans)
    is_broken = any(each["code"] != "work_stalled" for each in result["findings"])
    with_hooks = [plan.name for plan in plans if plan.adapter.has_plugin(os.getcwd()) or _hook_files(plan)]
    result["hooks"] = list(dict.fromkeys(with_hooks))
    result["findings"] += _gaps(mailbox, result["hooks"])
    result["ok"] = not result["findings"]
    # The line is long, so a person gets it only by asking.
    if mailbox and (allowed or not output.is_text()):
        result["authorized_keys"] = _key_line(mailbox, allowed)
    output.emit(result, changed="kept" in result)
    return 1 if is_broken else 0
