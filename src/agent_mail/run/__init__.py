"""`run`: mail starts one headless turn of an agent. An idle agent is no process.

The mailbox keeps all of its state and makes its decisions, in `members`, `wait`, `schedule`, `brakes` and `turns`. The
agents' machine only starts processes and prints, in `loop`, the workers and `screen`. `records` pass between them.
"""

import os
from pathlib import Path


def state_folder() -> Path:
    """For the little that is kept outside both the mailbox and the repository."""
    return Path(os.path.abspath(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")), "agent-mail")
