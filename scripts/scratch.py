"""The checkout's command on a throwaway mailbox, for the demo and the picture."""

from __future__ import annotations

import os
import sys

from environments import ROOT

COMMAND = [sys.executable, "-m", "agent_mail"]


def scratch_environment(folder: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AGENT_MAIL_")}
    return {**inherited, "PYTHONPATH": str(ROOT / "src"), "AGENT_MAIL_DB": os.path.join(folder, "mail.db")}
