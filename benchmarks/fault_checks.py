"""What must be true after a fault run, judged from the calls' outputs and the shared tables alone."""

import json
from collections import Counter

SMALL_WAL = 8 << 20


def _parsed(raw):
    try:
        return json.loads(raw)
    except ValueError:
        return None


class Call:
    def __init__(self, words, disturbance, old=False):
        self.words, self.disturbance, self.old = words, disturbance, old
        self.out, self.err, self.status = b"", b"", None

    @property
    def printed(self):
        """The whole document, if all of it reached stdout."""
        return _parsed(self.out)

    @property
    def error(self):
        return _parsed(self.err) or {}

    def __str__(self):
        return f"{[word[:40] for word in self.words]} {self.disturbance} {self.status} {self.err[:300]}"


def _sends(db, calls):
    stored = {}
    for message_id, subject in db.execute("SELECT id, subject FROM messages"):
        stored.setdefault(subject, []).append(message_id)
    sends = [(call, stored.get(call.words[4], [])) for call in calls if call.words[0] == "send"]
    return {
        # Mail sent with the clock set back is there for cleanup to delete.
        "every receipt has exactly one message": [
            call for call, ids in sends if call.printed and ids != [call.printed["id"]] and (ids or not call.old)
        ],
        "a failed send left nothing": [
            call
            for call, ids in sends
            if ids and call.status == 1 and not call.error.get("changed") and "--key" not in call.words
        ],
    }


def _reads(db, calls):
    printed, undisturbed = set(), Counter()
    for call in calls:
        for row in (call.printed or ()) if call.words[0] == "read" else ():
            if row["type"] in ("direct", "broadcast"):
                printed.add((call.words[1], row["id"]))
            undisturbed[call.words[1], row["id"], row["type"], row["created"]] += not call.disturbance
    marked = db.execute(
        """SELECT recipient, id FROM messages WHERE read_at IS NOT NULL
        UNION ALL SELECT agent, message_id FROM broadcast_acks WHERE read_at IS NOT NULL"""
    )
    return {
        "all mail marked read was printed": [pair for pair in marked if pair not in printed],
        "undisturbed reads are disjoint": [key for key, count in undisturbed.items() if count > 1],
    }


def _questions(db, calls):
    still_open = {
        row[0] for row in db.execute("SELECT id FROM obligations JOIN messages USING (id) WHERE resolved_at IS NULL")
    }
    asked = {call.printed["id"] for call in calls if "--blocks" in call.words and call.printed}
    resolves = [call for call in calls if call.words[0] == "resolve"]
    return {
        "no question closed without a resolve": sorted(asked - still_open - {call.words[2] for call in resolves}),
        "a resolved question is closed": [call for call in resolves if call.printed and call.words[2] in still_open],
    }


def _recount(db, agent):
    return db.execute(
        """SELECT coalesce(sum(coalesce(m.read_at, k.read_at) IS NULL), 0),
            coalesce(sum(coalesce(m.acked_at, k.acked_at) IS NULL), 0)
        FROM messages m LEFT JOIN broadcast_acks k ON k.message_id = m.id AND k.agent = :agent
        WHERE recipient IN (:agent, '*') AND sender <> :agent""",
        {"agent": agent},
    ).fetchone()


def violations(db, calls, status, largest_wal):
    """Each broken promise with its cases."""
    found = {
        **_sends(db, calls),
        **_reads(db, calls),
        **_questions(db, calls),
        "an undisturbed call succeeds": [c for c in calls if c.disturbance in ("", "stall") and (c.status or c.err)],
        "a failure is a clear error": [
            c for c in calls if c.status > 0 and c.error.get("code", "internal") == "internal"
        ],
        "the counts equal a recount": [r for r in status if (r["unread"], r["unacked"]) != _recount(db, r["agent"])],
        "the WAL stays small": [largest_wal] * (largest_wal > SMALL_WAL),
        "integrity_check passes": [row for row in db.execute("PRAGMA integrity_check") if row != ("ok",)],
    }
    return {promise: cases for promise, cases in found.items() if cases}
