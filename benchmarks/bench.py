"""What the parts of the benchmark share: the installed tools and the mailboxes."""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

from environments import ROOT, environment, make_venv, reference_command, tool
from measure import Report, Tool

FLOOR = "import sqlite3, json, argparse; argparse.ArgumentParser().parse_args([])"
TOOL_EVENT = b'{"hook_event_name": "PostToolUse", "session_id": "c"}'
HCOM = "hcom==0.7.31"
LARGE, SMALL = 1_000_000, 1000


def send(sender, recipient):
    return "send", "--from", sender, "--to", recipient, "--subject", "Status", "--body", "The tests pass."


def _fill(call):
    """A function of `mailboxes`, in another process, so that this one's memory is not counted as its children's."""
    code = f"import mailboxes; mailboxes.{call}"
    subprocess.run([sys.executable, "-B", "-c", code], cwd=Path(__file__).parent, check=True)


def hcom_settings(folder):
    """The variables for an hcom that keeps its files here, and looks for no update."""
    flag = folder / ".tmp" / "flags" / "update_check"
    flag.parent.mkdir(parents=True)
    flag.touch()
    return {"HCOM_DIR": str(folder), "HCOM_RELAY_ENABLED": "0"}


class Bench:
    def __init__(self, folder, rounds):
        self.folder, self.rounds, self.report = folder, rounds, Report()
        self.venv = make_venv(folder / "venv", ROOT)

    def ours(self, name):
        return Tool([tool(self.venv, "agent-mail")], HOME=self.folder, AGENT_MAIL_DB=self.folder / name)

    def old_mailbox(self, count, name):
        """A fresh copy."""
        original = self.folder / f"original-{count}"
        if not original.exists():
            _fill(f"build({str(original)!r}, {count}, watches={count // 10})")
        shutil.copy(original, self.folder / name)
        os.sync()
        return self.ours(name)

    def upgraded(self, count):
        name = f"upgraded-{count}"
        if not (self.folder / name).exists():
            self.old_mailbox(count, name).run("status")
            _fill(f"add_events({str(self.folder / name)!r}, {count})")
        return self.ours(name)

    def theirs(self, version, name):
        return Tool([reference_command(version)], HOME=self.folder, AGENT_MAIL_DB=self.folder / name)

    def python(self):
        return Tool([tool(self.venv, "python")], HOME=self.folder)

    def hcom(self, name="hcom", agents=("lead", "dev")):
        program = [tool(environment("hcom", [HCOM]), "hcom")]
        peer = Tool(program, HOME=self.folder, **hcom_settings(self.folder / name))
        for agent in agents:
            peer.run("start", "--as", agent)
        return peer


def armed(peer, count):
    while [row["watch_state"] for row in peer.json("status")].count("armed") < count:
        time.sleep(0.5)


def wake(samples, name, peer, waiting, sending, sent_by=None):
    """From starting the send until the blocked watch has exited."""
    with peer.start(*waiting) as watch:
        time.sleep(0.4 + random.random())  # Lands anywhere in a poller's cycle.
        assert watch.poll() is None, name
        started = time.perf_counter()
        with (sent_by or peer).start(*sending) as sender:
            out = watch.stdout.read()
            watch.wait()
            samples.seconds[name].append(time.perf_counter() - started)
            sender.stdout.read()
    assert b"Status" in out, out
