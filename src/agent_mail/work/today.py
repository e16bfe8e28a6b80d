"""The old name of `open_work`, until its last importer has followed."""

from agent_mail.work.ladder import Knock
from agent_mail.work.open_work import LOOK_AGAIN, OpenWork

Obligations = OpenWork
__all__ = ["LOOK_AGAIN", "Knock", "Obligations"]
