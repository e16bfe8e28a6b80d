"""The commands for the care of the mailbox's file."""

from __future__ import annotations

from agent_mail.console.contract import Arg, Command

COMMANDS = {
    "backup": Command(
        "plain.backup",
        "Save the mailbox to a new file.",
        "Safe while it is in use. On a remote mailbox the path is the server's.",
        (Arg("path", "path", "PATH", "A file that does not exist yet.", required=True),),
        "path messages",
        ("backup saved.db",),
        terse=True,
    ),
    "restore": Command(
        "plain.restore",
        "Replace the mailbox's content by a backup.",
        "Checks the backup, takes any format, and keeps a copy of what it replaces. Watches go on.",
        (Arg("path", "path", "PATH", "The backup.", required=True),),
        "path messages",
        ("restore saved.db",),
        sometimes={"kept": "The copy of what was replaced."},
        mutating=True,
        terse=True,
    ),
    "cleanup": Command(
        "plain.cleanup",
        "Delete old mail. Nothing else does.",
        "Spares unread direct mail, and open questions and tasks with their threads. Also drops old watch records and "
        "the copies that upgrades saved, and shrinks the file.",
        (
            Arg(
                "--older-than",
                "count",
                "required: days",
                "The age in days, at least 1. Required.",
                required=True,
                missing_code="invalid_value",
            ),
            Arg(
                "--dry-run",
                "switch",
                "preview",
                "Deletes nothing, and prints dry_run, would_delete, oldest, newest, messages.",
            ),
            Arg("--unread", "switch", "unread mail too", "Also deletes direct mail that nobody has read."),
        ),
        "deleted_count oldest_deleted newest_deleted",
        ("cleanup --older-than 30",),
        sometimes={
            "kept_open": "How many old messages were spared for an open question, if any.",
            "kept_unread": "How many old direct messages were spared because they are unread, if any.",
            "unread": "How many of the deleted messages nobody had read, if any.",
            "deleted_copies": "The copies of that age which upgrades had saved. A preview says would_delete_copies.",
            "truncated": "True when a preview lists only the first 100.",
        },
        notes={"oldest_deleted": "Absent, like newest_deleted, when nothing was that old."},
        mutating=True,
    ),
}
