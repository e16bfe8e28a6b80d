"""A mailbox for teams of coding agents. docs/library.md describes `Mailbox`, `MailError` and the record types.

They are loaded on first use, since every command imports this file.
"""

__version__ = "0.9.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_mail.base.errors import MailError as MailError
    from agent_mail.base.records import *  # noqa: F403
    from agent_mail.mailbox import Mailbox as Mailbox
else:

    def __getattr__(name):
        home = {"Mailbox": "mailbox", "MailError": "base.errors"}.get(name, "base.records")
        if name[0].isupper() and hasattr(module := __import__(f"agent_mail.{home}", fromlist=[name]), name):
            return getattr(module, name)
        raise AttributeError(f"module 'agent_mail' has no attribute {name!r}")
