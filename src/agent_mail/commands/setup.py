from __future__ import annotations

import os
import shutil
import sys
from argparse import Namespace

from agent_mail import environment, output
from agent_mail.errors import MailError
from agent_mail.harness import install
from agent_mail.harness.settings import SettingsFile, UnsafeError
from agent_mail.system import children


def _warnings(program: list[str]) -> list[str]:
    found = []
    if "_npx" in program[-1].split(os.sep) or "_npx" in sys.executable.split(os.sep):
        found.append("The hooks point into npx's cache, which npm may clear. Install the package, and run setup again.")
    if not shutil.which("agent-mail"):
        found.append("Put `agent-mail` on the PATH. The hooks work without, but agents type that name.")
    if os.environ.get("AGENT_MAIL_DB"):
        found.append(f"Start the harness with AGENT_MAIL_DB={environment.mailbox()}, or it uses the default mailbox.")
    return found


def run(args: Namespace) -> None:
    harness, program = args.harness, children.own_command()
    path = install.settings_path(harness, args.user)
    ours = {} if args.remove else install.entries(harness, children.shell_line(program))
    try:
        file = SettingsFile(path)
        before, file.data = file.data, install.merged(file.data, harness, ours)
        changed = file.data != before
        if changed and not args.dry_run:
            file.save()
    except (UnsafeError, OSError) as error:
        cause = f"it cannot be accessed ({error.strerror})" if isinstance(error, OSError) else error
        if args.remove:
            fix, extra = f"Delete the entries that run `hook {harness}` by hand.", {}
        else:
            fix, extra = "Merge `add` into it by hand.", {"add": install.merged({}, harness, ours)}
        raise MailError("settings_left_alone", f"{path} was left alone: {cause}. {fix}", path=path, **extra) from None
    result: dict[str, object] = {"harness": harness, "path": path, "changed": changed and not args.dry_run}
    steps = install.steps(harness, environment.mailbox(), environment.command("join", "PROJECT:NAME"))
    result["steps"] = [] if args.remove else steps + _warnings(program)
    if args.dry_run:
        result.update(dry_run=True, would_change=changed, hooks=ours)
    output.emit(result, changed=bool(result["changed"]))
