"""A seeded fault run: 32 processes use one mailbox while they are killed, stalled and starved of disk.

python3 benchmarks/faults.py --calls 20000 --journal wal. POSIX only. The seed fixes the calls and their
disturbances; where a kill lands is up to the scheduler.
"""

import argparse
import contextlib
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fault_checks import Call, violations

SOURCE = Path(__file__).resolve().parent.parent / "src"
AGENTS = [f"team:agent-{n}" for n in range(4)]
ACTIONS = {"send": 7, "keyed": 2, "broadcast": 1, "old": 2, "read": 6, "ask": 2, "resolve": 1.5, "cleanup": 0.5}
ACTIONS |= {"receive": 5, "send-wait": 1.5, "retract": 1.5, "task": 1}
DISTURBANCES = {"": 72, "kill": 16, "stall": 3, "stall-kill": 3, "stall-close": 3, "limit": 3}
THREE_DAYS_AGO = "import time; real = time.time_ns; time.time_ns = lambda: real() - 3 * 86400 * 10**9\n"

# Each breaks one promise from outside the product, to show that the checks can fail.
SABOTAGE = {
    "swap-mail": "from agent_mail.mail import messages; insert = messages.insert\n"
    "messages.insert = lambda db, head, *a: insert(db, {**head, 'subject': 'another'}, *a)",
    "mark-unprinted": "import sys; from agent_mail.base import output\n"
    "if sys.argv[1] == 'read': output.emit = lambda *_, **__: None",
    "mark-nothing": "from agent_mail.mail import messages; messages.mark = lambda *_: None",
    "no-lease": "import time; from agent_mail.mail import leases; leases.held = lambda *_: []\n"
    "from agent_mail.base import output; output.require_taken = lambda: time.sleep(1)",
    "deliver-retracted": "from agent_mail.mail import messages; messages.withhold = lambda *_: True",
    "forget-report": "from agent_mail.work import changes; changes.commit = lambda *_, **__: None",
    "close-on-read": "from agent_mail.mail import leases; release = leases.release\n"
    "leases.release = lambda db, *a: (release(db, *a), db.execute('UPDATE obligations SET resolved_at = created'))",
    "miscount": "from agent_mail.mail import leases; release = leases.release\n"
    "leases.release = lambda db, *a: (release(db, *a), db.execute('UPDATE agents SET unread = unread + 1'))",
    "no-checkpoint": "from agent_mail.base import db; db.settle = lambda _: None",
}


def full_pipe():
    """The reading end, the writing end, and how many bytes already block it."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    filled = 0
    with contextlib.suppress(BlockingIOError):
        while True:
            filled += os.write(writer, b" " * 4096)
    os.set_blocking(writer, True)
    return reader, writer, filled


class Supervisor:
    def __init__(self, folder, seed, sabotage, plan):
        self.db, self.seed, self.sabotage, self.plan = Path(folder) / "mail.db", seed, sabotage, plan
        self.env = {"HOME": folder, "AGENT_MAIL_DB": str(self.db), "PYTHONPATH": str(SOURCE)}
        self.env["AGENT_MAIL_RETURN_SECONDS"] = "5,15,60"
        self.calls, self.questions = [], []
        self.usual = 0.5  # Seconds that a call takes under this load, so that kills land inside it.
        self.largest_wal = 0

    def _start(self, call, dice, stdout):
        code = THREE_DAYS_AGO * call.old + SABOTAGE.get(self.sabotage, "") + "\n"
        if call.disturbance == "limit":
            limit = dice.choice([0, 40_000, 300_000, self.db.stat().st_size])
            code += f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))\n"
        # A size limit would also cut short a cached bytecode file.
        python = [sys.executable, "-B"] if call.disturbance == "limit" else [sys.executable]
        command = [*python, "-c", code + "import agent_mail.__main__", *call.words]
        return subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE)

    def run(self, call, dice):
        stalled = call.disturbance.startswith("stall")
        reader, writer, filled = full_pipe() if stalled else (*os.pipe(), 0)
        started = time.monotonic()
        with self._start(call, dice, writer) as process, open(reader, "rb") as stdout:
            os.close(writer)
            if stalled or call.disturbance == "kill":
                time.sleep(self.usual * (dice.uniform(1, 3) if stalled else dice.uniform(0.4, 1.1)))
            if call.disturbance.endswith("kill"):
                process.kill()
                process.wait()
            call.out = b"" if call.disturbance == "stall-close" else stdout.read()[filled:]
            stdout.close()
            call.err = process.stderr.read()
        call.status = process.returncode
        if not call.disturbance:
            self.usual += (min(time.monotonic() - started, 2 * self.usual) - self.usual) / 20
        with contextlib.suppress(OSError):
            self.largest_wal = max(self.largest_wal, os.path.getsize(f"{self.db}-wal"))
        self.calls.append(call)
        return call

    def words(self, action, agent, other, number, dice):
        if action == "read":
            return ["read", agent, "--limit", "20", *dice.choice([[], ["--ack"]])]
        if action == "receive":
            return ["receive", agent, *dice.choice([[], ["--wait", "--timeout", "1"]])]
        if action == "cleanup":
            return ["cleanup", "--older-than", "1", "--unread"]
        if action == "resolve":
            with contextlib.suppress(IndexError):  # Another thread may take the last one first.
                return ["resolve", *self.questions.pop(0)]
            return ["open"]
        body = "x" * dice.choice([10, 1000, 30_000])
        flags = {
            "keyed": ["--key", f"k{number}"],
            "ask": ["--blocks", "halted"],
            "send-wait": ["--key", f"k{number}", "--wait", "--timeout", "0.5"],
        }
        to = "*" if action == "broadcast" else other
        return ["send", "--from", agent, "--subject", f"m{number}", "--body", body, "--to", to, *flags.get(action, [])]

    def step(self, number):
        dice = random.Random(f"{self.seed}-{number}")
        (action,) = dice.choices(list(ACTIONS), list(ACTIONS.values()))
        (disturbance,) = dice.choices(list(DISTURBANCES), list(DISTURBANCES.values()))
        if self.plan:
            action, disturbance = self.plan[number % len(self.plan)], ""
        agent, other = dice.sample(AGENTS, 2)
        if action == "task":
            self.task(agent, other, number, disturbance, dice)
            return
        old = action == "old" or (action == "ask" and dice.random() < 0.3)
        words = self.words(action, agent, other, number, dice)
        call = self.run(Call(words, "" if action == "retract" else disturbance, old), dice)
        if action == "retract" and call.printed:
            self.run(Call(["retract", agent, call.printed["id"]], disturbance), dice)
        if "--key" in words and disturbance:
            self.run(Call(words, ""), dice)
        if action == "ask" and call.printed:
            self.questions.append((agent, call.printed["id"]))

    def task(self, agent, other, number, disturbance, dice):
        """One step of its life is disturbed, and it goes only as far as the receipts do."""
        disturbances = dice.sample([disturbance, "", "", ""], 4)
        words = ["assign", "--from", agent, "--subject", f"m{number}", "--to", other]
        task = self.run(Call(words, disturbances.pop()), dice).printed
        steps = [["report", other, task["id"], "--state", state] for state in ("working", "done")] if task else []
        for words in [*steps, *[["resolve", agent, task["id"]] for _ in steps[:1]]][: dice.randrange(1, 4)]:
            if not self.run(Call(words, disturbances.pop()), dice).printed:
                return

    def plainly(self, *words):
        return self.run(Call(list(words), ""), None).printed


def fault_run(calls, journal, seed=1, sabotage=None, workers=32, plan=()):
    """Returns a summary, and each broken promise by name.

    A plan is a list of actions that repeats undisturbed. With one worker, it leaves nothing to the scheduler.
    """
    with tempfile.TemporaryDirectory() as folder:
        supervisor = Supervisor(folder, seed, sabotage, plan)
        # Stays open, as another program might, so that no last close tidies the WAL away.
        with contextlib.closing(sqlite3.connect(supervisor.db, timeout=30, isolation_level=None)) as db:
            db.executescript(f"PRAGMA journal_mode = {journal}; PRAGMA user_version = 0; SELECT * FROM sqlite_master")
            with ThreadPoolExecutor(workers) as pool:
                list(pool.map(supervisor.step, range(calls)))
            status = supervisor.plainly("status")
            found = violations(db, supervisor.calls, status, supervisor.largest_wal)
            # Whatever is still unread must be deliverable once the killed readers' leases have run out.
            db.execute("UPDATE leases SET until = 0")
            for agent in AGENTS:
                supervisor.plainly("read", agent, "--limit", "1000000", "--fields", "id")
            if stuck := [row for row in supervisor.plainly("status") if row["agent"] in AGENTS and row["unread"]]:
                found["unread mail can be read"] = stuck
    outcomes = Counter("killed" if call.status == -9 else call.error.get("code", "ok") for call in supervisor.calls)
    summary = {"calls": len(supervisor.calls), **outcomes, "largest_wal_bytes": supervisor.largest_wal}
    return summary, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=20_000)
    parser.add_argument("--journal", choices=["wal", "delete"], default="wal")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sabotage", choices=list(SABOTAGE))
    summary, found = fault_run(**vars(parser.parse_args()))
    broken = {promise: [len(cases), *map(str, cases[:3])] for promise, cases in found.items()}
    print(json.dumps({**summary, "broken": broken}, indent=2))
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
