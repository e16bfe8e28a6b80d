"""The old name of `open_work`, until its last importer has followed."""

from agent_mail.work.open_work import LOOK_AGAIN, Knock, OpenWork

Obligations = OpenWork
__all__ = ["LOOK_AGAIN", "Knock", "Obligations"]
