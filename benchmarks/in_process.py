"""The library's side of the benchmark, run by the installed Python."""

import contextlib
import json
import sqlite3
import statistics
import sys
import time

from agent_mail import Mailbox

INSERT = "INSERT INTO messages VALUES (hex(randomblob(16)), 'a', 'b', 's', 'b', 'c')"


def connect(path, journal=None):
    db = sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA synchronous = EXTRA")
    if journal:
        db.execute(f"PRAGMA journal_mode = {journal}")
        db.execute("CREATE TABLE messages (id TEXT PRIMARY KEY, sender, recipient, subject, body, created)")
    return db


def costs(folder):
    box = Mailbox(f"{folder}/library.db")
    log, settled, rollback = (connect(f"{folder}/way-{n}", mode) for n, mode in enumerate(("wal", "wal", "delete")))
    connect(f"{folder}/way-3", "wal").close()

    batch = Mailbox(f"{folder}/batch.db").batch()  # It would end as soon as nothing referred to it.
    batched = batch.__enter__()

    def reopened():
        with contextlib.closing(connect(f"{folder}/way-3")) as db:
            db.execute(INSERT)

    ways = {
        "send": lambda: box.send(sender="a:lead", to="a:dev", subject="Status", body="The tests pass."),
        "send in a batch": lambda: batched.send(sender="a:lead", to="a:dev", subject="Status", body="The tests pass."),
        "log only": lambda: log.execute(INSERT),
        "checkpoint": lambda: settled.execute(INSERT).execute("PRAGMA wal_checkpoint").fetchall(),
        "rollback journal": lambda: rollback.execute(INSERT),
        "open and close": reopened,
    }
    seconds = {name: [] for name in ways}
    for _ in range(300):
        for name, way in ways.items():
            started = time.perf_counter()
            way()
            seconds[name].append(time.perf_counter() - started)
    print(json.dumps({name: statistics.median(each) * 1000 for name, each in seconds.items()}))


def reader(folder):
    box = Mailbox(f"{folder}/library.db")
    while True:
        with box.receive("a:reader", wait=True) as delivery:
            print(time.monotonic() - float(delivery["mail"][0]["body"]), flush=True)


def sender(folder):
    box = Mailbox(f"{folder}/library.db")
    for _ in sys.stdin:
        box.send(sender="a:lead", to="a:reader", subject="Status", body=str(time.monotonic()))


if __name__ == "__main__":
    part, folder = sys.argv[1:]
    {"costs": costs, "reader": reader, "sender": sender}[part](folder)
