"""Install this checkout and its peers apart, time them as whole processes, and print the tables.

python3 benchmarks/run.py [peers] [shared] [size] [questions] [watches] [upgrade]. Linux only; needs 3 GB of disk.
"""

import argparse
import json
import os
import platform
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "scripts"))

import mailboxes
from environments import ROOT, environment, make_venv, reference_command, tool
from measure import Report, Samples, Tool

FLOOR = "import sqlite3, json, argparse; argparse.ArgumentParser().parse_args([])"
TOOL_EVENT = b'{"hook_event_name": "PostToolUse", "session_id": "c"}'
HCOM = "hcom==0.7.31"
LARGE, SMALL = 1_000_000, 1000


def send(sender, recipient):
    return "send", "--from", sender, "--to", recipient, "--subject", "Status", "--body", "The tests pass."


class Bench:
    def __init__(self, folder, rounds):
        self.folder, self.rounds, self.report = folder, rounds, Report()
        self.venv = make_venv(folder / "venv", ROOT)

    def ours(self, name):
        return Tool([tool(self.venv, "agent-mail")], HOME=self.folder, AGENT_MAIL_DB=self.folder / name)

    def reference_mailbox(self, count, name):
        """A fresh copy. Built in another process, so that this one's memory is not counted as its children's."""
        original = self.folder / f"original-{count}"
        if not original.exists():
            code = f"import mailboxes; mailboxes.build({str(original)!r}, {count}, watches={count // 10})"
            subprocess.run([sys.executable, "-B", "-c", code], cwd=Path(__file__).parent, check=True)
        shutil.copy(original, self.folder / name)
        os.sync()
        return self.ours(name)

    def upgraded(self, count):
        name = f"upgraded-{count}"
        if not (self.folder / name).exists():
            self.reference_mailbox(count, name).run("status")
        return self.ours(name)

    def hcom(self):
        flag = self.folder / "hcom" / ".tmp" / "flags" / "update_check"
        flag.parent.mkdir(parents=True)
        flag.touch()
        program = [tool(environment("hcom", [HCOM]), "hcom")]
        peer = Tool(program, HOME=self.folder, HCOM_DIR=self.folder / "hcom", HCOM_RELAY_ENABLED=0)
        for name in ("lead", "dev"):
            peer.run("start", "--as", name)
        return peer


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


def peers(bench):
    samples, report, hcom = Samples(), bench.report, bench.hcom()
    theirs = Tool([reference_command("0.5.1")], HOME=bench.folder, AGENT_MAIL_DB=bench.folder / "theirs")
    tools = {"ours": bench.ours("ours"), "reference": theirs}
    hcom_send, hcom_listen = (
        ("send", "@dev", "--name", "lead", "--", "Status"),
        ("listen", "20", "--name", "dev", "--json"),
    )
    for round in range(bench.rounds):
        samples.take("floor", Tool([tool(bench.venv, "python")]), "-c", FLOOR)
        for name, peer in tools.items():
            sent = json.loads(samples.take(f"send {name}", peer, *send("a:lead", "a:dev")))["id"]
            assert sent.encode() in samples.take(f"read {name}", peer, "read", "a:dev")
            samples.take(f"ack {name}", peer, "ack", "a:dev", sent)
            if round % 3 == 0:
                wake(samples, f"wake {name}", peer, ("watch", "a:dev"), send("a:lead", "a:dev"))
                peer.run("read", "a:dev")
        samples.take("hook ours", tools["ours"], "hook", "claude", "--as", "a:dev", input=TOOL_EVENT)
        samples.take("send hcom", hcom, *hcom_send)
        assert b"Status" in samples.take("read hcom", hcom, *hcom_listen)
        if round % 3 == 0:
            wake(samples, "wake hcom", hcom, hcom_listen, hcom_send)
    floor = samples.ms("floor")
    heads = ("Call", "Ours, ms", "Against the floor", "Reference, ms", "Against the reference", "hcom, ms")
    report.table(f"One call (the floor is {floor:.1f} ms)", *heads)
    for call in ("send", "read", "ack"):
        ours, reference = samples.ms(f"{call} ours"), samples.ms(f"{call} reference")
        ratios = report.within(call, ours / floor, 1.3), report.within(f"{call}/reference", ours / reference, 0.6)
        report.row(
            f"`{call}`", ours, ratios[0], reference, ratios[1], samples.ms(f"{call} hcom") if call != "ack" else ""
        )
    hook = samples.ms("hook ours")
    report.row("`hook`, nothing to tell", hook, report.within("hook", hook / floor, 1), "", "", "")
    report.table(
        "From starting `send` until the watch has exited", "Ours, ms", "Against one `send`", "Reference, ms", "hcom, ms"
    )
    ratio = report.within("wake", samples.ms("wake ours") / samples.ms("send ours"), 1.5)
    report.row(samples.ms("wake ours"), ratio, samples.ms("wake reference"), samples.ms("wake hcom"))


def shared(bench):
    """The reference rings no doorbell, so our watch finds its mail by the check made once a second."""
    samples, report, ours = Samples(), bench.report, bench.ours("shared")
    theirs = Tool([reference_command("0.3.0")], **ours.env)
    for _ in range(bench.rounds // 2):
        wake(samples, "wake", ours, ("watch", "a:dev"), send("a:lead", "a:dev"), sent_by=theirs)
        ours.run("read", "a:dev")
    report.table("From starting the `send` of 0.3.0 until our watch has exited", "Median, ms", "Slowest")
    report.row(samples.ms("wake"), report.within("shared wake", max(samples.seconds["wake"]), 1.5, " s"))


def agents_round(samples, label, peer, agent):
    """Each call once, with one new message waiting for the agent."""
    samples.take(("send", *label), peer, *send(agent, "team:agent-3"))
    sent = peer.json(*send("team:agent-2", agent))["id"]
    calls = {
        "watch --once": ("watch", agent, "--once"),
        "brief": ("brief", agent),
        "read": ("read", agent),
        "read --thread": ("read", agent, "--thread", mailboxes.message_id(502)),
        "ack": ("ack", agent, sent),
        "open": ("open", agent),
        "status": ("status",),
        "describe": ("describe",),
    }
    for name, words in calls.items():
        samples.take((name, *label), peer, *words)
    return ["send", *calls]


def size(bench):
    samples, report = Samples(), bench.report
    boxes = {count: bench.upgraded(count) for count in (SMALL, LARGE)}
    for round in range(bench.rounds // 2):
        for kind, agent in (("caught up", "team:agent-1"), ("new", f"team:new-{round}")):
            for count, peer in boxes.items():
                calls = agents_round(samples, (kind, count), peer, agent)
        samples.take("view", boxes[LARGE], "view", "--once")
        if round % 3 == 0:
            assert samples.take("search", boxes[LARGE], "search", "zeppelin") == b"[]\n"
    report.table("1,000,000 messages against 1,000", "Call", "Caught up, ms", "Ratio", "New, ms", "Ratio", "Peak MB")
    for call in calls:
        cells = []
        for kind in ("caught up", "new"):
            large = samples.ms((call, kind, LARGE))
            cells += [large, report.within(f"{call}, {kind}", large / samples.ms((call, kind, SMALL)), 1.5)]
        peak = max(samples.megabytes[call, kind, LARGE] for kind in ("caught up", "new"))
        report.within(f"{call} memory", peak, 30, " MB")
        report.row(f"`{call}`", *cells, peak)
    report.table("Whole-mailbox calls at 1,000,000", "Call", "ms", "Against one `send`")
    for name, label, most in (("view", "A `view` frame", 3), ("search", "A `search` that finds nothing", 40)):
        report.row(
            label,
            samples.ms(name),
            report.within(name, samples.ms(name) / samples.ms(("send", "caught up", LARGE)), most),
        )


def questions(bench):
    samples, report = Samples(), bench.report
    boxes = {count: bench.reference_mailbox(SMALL, f"questions-{count}") for count in (0, 5000)}
    for count, peer in boxes.items():
        peer.run("status")
        mailboxes.add_questions(peer.env["AGENT_MAIL_DB"], count)
    for _ in range(bench.rounds // 2):
        for count, peer in boxes.items():
            agents_round(samples, (count,), peer, "team:agent-1")
    report.table("5,000 open questions, none of them the caller's", "Call", "ms", "Against none")
    for call in ("send", "read", "watch --once"):
        slower = samples.ms((call, 5000)) / samples.ms((call, 0))
        report.row(f"`{call}`", samples.ms((call, 5000)), report.within(f"{call}, questions", slower, 1.5))


def watches(bench):
    peer, report = bench.upgraded(LARGE), bench.report

    def armed(count):
        while [row["watch_state"] for row in peer.json("status")].count("armed") < count:
            time.sleep(0.5)

    def cpu_seconds(process):
        return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9

    for number in (1, 2, 3):
        peer.run("read", f"team:agent-{number}", "--limit", "9999")
    running = [peer.start("watch", "team:agent-0")]
    try:
        armed(1)
        before = cpu_seconds(running[0])
        time.sleep(30)
        share = (cpu_seconds(running[0]) - before) / 30 * 100
        running += [peer.start("watch", f"team:agent-{number}") for number in range(1, 200)]
        armed(200)
        started = time.perf_counter()
        peer.run(*send("team:announcer", "*"))
        woken = sum(json.loads(watch.communicate(timeout=120)[0])["count"] == 1 for watch in running)
        seconds = time.perf_counter() - started
    finally:
        for watch in running:
            watch.kill()
    report.table(
        "Watches at 1,000,000", "Idle, share of a core", "Woken by one broadcast", "Until the last has exited, s"
    )
    report.within("watches not woken", 200 - woken, 0, "")
    report.row(report.within("idle watch", share, 0.2, "%"), f"{woken} of 200", seconds)


def upgrade(bench):
    report = bench.report
    report.table("Upgrading a reference mailbox", "Messages", "First call, s", "µs a message", "Second call, ms")
    for count in (LARGE // 10, LARGE):
        peer = bench.reference_mailbox(count, "upgrading")
        seconds = peer.run("brief", "team:agent-1")[0]
        report.row(f"{count:,}", seconds, seconds / count * 1e6, peer.run("brief", "team:agent-1")[0] * 1000)
    peer = bench.reference_mailbox(LARGE, "upgrading")
    with peer.start("status") as victim:
        time.sleep(seconds / 2)
        victim.kill()
    storage = peer.json("describe")["storage"]
    assert (storage["schema_version"], storage["messages"]) == (0, LARGE), storage
    callers = [peer.start(*send("team:agent-1", "team:agent-2")) for _ in range(8)]
    served = sum(bool(caller.communicate()[0]) for caller in callers)
    db = sqlite3.connect(peer.env["AGENT_MAIL_DB"])
    assert db.execute("SELECT count(*) FROM messages").fetchone()[0] == LARGE + served
    assert db.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
    db.close()
    print(f"\nKilled halfway, it kept all {LARGE:,} messages. Of 8 senders at once, {served} were then served.")


def main():
    parts = {part.__name__: part for part in (peers, shared, size, questions, watches, upgrade)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--rounds", type=int, default=60)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory(dir=environment("hcom", [HCOM]).parent) as folder:
        bench = Bench(Path(folder), args.rounds)
        print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {os.cpu_count()} cores")
        for name in args.parts or parts:
            parts[name](bench)
    print("", *(f"MISSED {miss}" for miss in bench.report.missed), sep="\n")
    return 1 if bench.report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
