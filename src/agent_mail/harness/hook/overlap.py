"""Two sets of entries would each take the other's event as proof that mail was read. So only the narrowest acts."""

from __future__ import annotations

import os
import re

from agent_mail.harness.adapters.adapter import Adapter
from agent_mail.harness.hook.call import Call
from agent_mail.system import worktree

# The narrowest first. Unmarked entries are from 0.6.0, or written by hand.
_FOLDERS, _UNMARKED, _USERS, _PLUGINS = range(4)


def _sets_in(path: str, harness: str) -> set[int]:
    """The sets of entries that a settings file has. A permission rule that names the command is no entry."""
    try:
        with open(path, encoding="ascii", errors="ignore") as file:
            text = file.read().replace("\0", "")  # UTF-16 then reads like UTF-8.
    except OSError:
        return set()
    if "hook" not in text:
        return set()  # Compiling the patterns would cost an idle hook more than its look into the mailbox.
    found = set()
    for entry in re.split(r"[{}\n]", re.sub(r'"Bash\(.*?\)"', "", text)):
        if "--deliver" in entry:
            found.add(_USERS if "--scope" in entry else _FOLDERS)
        elif re.search(rf"agent.mail.*\bhook\W+{harness}\b", entry):
            found.add(_UNMARKED)
    return found


def is_superseded(adapter: Adapter, call: Call) -> bool:
    own = _UNMARKED
    if call.scope:
        own = _USERS if call.scope == "user" else _PLUGINS
    here = call.folder()
    project, root = os.environ.get("CLAUDE_PROJECT_DIR") or here, worktree.find(here)[1]
    paths = {adapter.settings_path(folder) for folder in (project, root)}
    if own != _USERS:  # No file supersedes its own entries.
        paths.add(adapter.settings_path(None))
    # Beside a file for one checkout lies the one that a team commits.
    paths |= {path.removesuffix(".local.json") + ".json" for path in paths if path.endswith(".local.json")}
    for path in paths:
        sets = _sets_in(path, call.harness)
        # In one file they share out the events: `setup` adds no entry where the user has wrapped one.
        if own not in sets and any(other < own for other in sets):
            return True
    return False
