"""The old name of a part of `queue`, until its last importer has followed."""

from agent_mail.work.queue import Queue

Desk = Queue
Focus = tuple[str, str]
