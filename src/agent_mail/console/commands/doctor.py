"""`doctor`: the mailbox's own findings, and those of this machine's variables and hooks."""

from __future__ import annotations

import os
import shutil

from agent_mail import environment
from agent_mail.connection import Connection
from agent_mail.console import output
from agent_mail.core.operations.doctor import doctor
from agent_mail.harness.setup import checks
from agent_mail.model import limits
from agent_mail.model.errors import MailError
from agent_mail.model.records import Diagnosis, Finding, Json
from agent_mail.system import commands


def _settings() -> list[Finding]:
    found: list[Finding] = []
    try:
        limits.intervals(environment.caller()["intervals"])
    except MailError as error:
        found.append({"code": error.code, "message": error.message, "fix": "unset AGENT_MAIL_RETURN_SECONDS"})
    line = os.environ.get("AGENT_MAIL_NOTIFY", "")
    # Only a plain first word can be looked up. Anything else shows when it is run.
    program = line.split(" ")[0]
    has_shell_syntax = bool(set(program) & set("=$'\"`(){}<>|&;~%"))
    is_plain = not has_shell_syntax and program not in ("", "exit", "cd", "exec", "if", ":")
    if is_plain and not (os.path.isfile(line) or shutil.which(program)):
        message = f"AGENT_MAIL_NOTIFY runs {program}, which is not found or cannot be run."
        found.append({"code": "notify_failed", "message": message, "fix": "Set it to a command's full path."})
    return found


def _key_line(path: str, allowed: list[str]) -> str:
    """For ~/.ssh/authorized_keys. sshd gives the command to a shell, and unescapes only double quotes."""
    limit = [word for name in allowed or ["PROJECT:*"] for word in ("--allow", name)]
    line = commands.shell_line(["env", f"AGENT_MAIL_DB={path}", *commands.own_command(), "serve", *limit])
    return 'restrict,command="{}" PUBLIC-KEY'.format(line.replace('"', '\\"'))


def _diagnosis(box: Connection, given: Json) -> Diagnosis:
    try:
        return box.call(doctor, **given)
    except MailError as error:
        if not (box.remote and error.code.startswith("remote_")):
            raise
        down: Finding = {"code": error.code, "message": error.message, "fix": "Check AGENT_MAIL_REMOTE and the server."}
        return {"ok": False, "path": box.remote, "remote": box.remote, "findings": [down]}


def diagnose(box: Connection, given: Json, allowed: list[str]) -> int:
    """Stalled work and missing hooks make it not `ok`, but leave the exit status 0: scripts check a mailbox by that."""
    result = _diagnosis(box, given)
    mailbox = None if box.remote else result["path"]
    result["findings"] += _settings() + checks.findings(mailbox)
    status = 1 if any(finding["code"] != "work_stalled" for finding in result["findings"]) else 0
    result["hooks"] = checks.with_hooks(mailbox)
    result["findings"] += checks.gaps(mailbox, result["hooks"])
    result["ok"] = not result["findings"]
    # The line is long, so a person gets it only by asking.
    if mailbox and (allowed or not output.is_text()):
        result["authorized_keys"] = _key_line(mailbox, allowed)
    output.emit(result, changed="kept" in result)
    return status
