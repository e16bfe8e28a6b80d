"""Single calls beside the peers, as processes and in a running program."""

import json
import random
import statistics
import subprocess
import time
from pathlib import Path

from bench import FLOOR, TOOL_EVENT, send, wake
from measure import Samples

HCOM_SEND = ("send", "@dev", "--name", "lead", "--", "Status")
HCOM_LISTEN = ("listen", "20", "--name", "dev", "--json")
IN_PROCESS = Path(__file__).with_name("in_process.py")


def peers(bench):
    samples, report, hcom = Samples(), bench.report, bench.hcom()
    ours, theirs = bench.ours("ours"), bench.theirs("0.5.1", "theirs")
    hook = ("hook", "claude", "--deliver", "--watched", "--as", "a:hooked")
    ours.run(*hook, input=TOOL_EVENT)
    for round in range(bench.rounds):
        samples.take("floor", bench.python(), "-c", FLOOR)
        for name, peer, fetch in (("ours", ours, "receive"), ("theirs", theirs, "read")):
            samples.take(f"send {name}", peer, *send("a:lead", "a:dev"))
            assert b"Status" in samples.take(f"receive {name}", peer, fetch, "a:dev")
        sent = ours.json(*send("a:lead", "a:dev"))["id"]
        samples.take("read ours", ours, "read", "a:dev")
        samples.take("ack ours", ours, "ack", "a:dev", sent)
        samples.take("ack theirs", theirs, "ack", "a:dev", theirs.json(*send("a:lead", "a:dev"))["id"])
        samples.take("read theirs", theirs, "read", "a:dev")
        task = ours.json("assign", "--from", "b:lead", "--to", "b:dev", "--subject", "Status")["id"]
        samples.take("report ours", ours, "report", "b:dev", task, "--state", "done")
        ours.run("resolve", "b:lead", task)
        samples.take("hook ours", ours, *hook, input=TOOL_EVENT)
        samples.take("send hcom", hcom, *HCOM_SEND)
        assert b"Status" in samples.take("receive hcom", hcom, *HCOM_LISTEN)
        if round % 3 == 0:
            wake(samples, "wake ours", ours, ("receive", "a:dev", "--wait"), send("a:lead", "a:dev"))
            wake(samples, "wake theirs", theirs, ("watch", "a:dev"), send("a:lead", "a:dev"))
            theirs.run("read", "a:dev")
            wake(samples, "wake hcom", hcom, HCOM_LISTEN, HCOM_SEND)
    floor = samples.ms("floor")
    heads = ("Call", "Ours, ms", "Against the floor", "agent-mail-cli, ms", "Against it", "hcom, ms")
    report.table(f"One call (the floor is {floor:.1f} ms)", *heads)
    for call in ("send", "receive", "report", "read", "ack"):
        their_call = "send" if call == "report" else call  # They have no tasks.
        own, other = samples.ms(f"{call} ours"), samples.ms(f"{their_call} theirs")
        against_floor = report.within(call, own / floor, 1.25)
        against_other = report.within(f"{call}/agent-mail-cli", own / other, 0.6)
        in_hcom = samples.ms(f"{call} hcom") if call in ("send", "receive") else ""
        report.row(f"`{call}`", own, against_floor, other, against_other, in_hcom)
    idle = samples.ms("hook ours")
    report.row("`hook`, nothing to tell", idle, report.within("hook", idle / floor, 1), "", "", "")
    title = "From starting `send` until the waiting `receive` has exited"
    report.table(title, "Ours, ms", "Against one `send`", "agent-mail-cli, ms", "hcom, ms")
    ratio = report.within("wake", samples.ms("wake ours") / samples.ms("send ours"), 1.5)
    report.row(samples.ms("wake ours"), ratio, samples.ms("wake theirs"), samples.ms("wake hcom"))


def shared(bench):
    """agent-mail-cli rings no doorbell, so our watch finds its mail by the check made once a second."""
    samples, report, ours = Samples(), bench.report, bench.ours("shared")
    for _ in range(bench.rounds // 3):
        wake(
            samples, "wake", ours, ("watch", "a:dev"), send("a:lead", "a:dev"), sent_by=bench.theirs("0.3.0", "shared")
        )
        ours.run("read", "a:dev")
    report.table("From starting the `send` of agent-mail-cli 0.3.0 until our watch has exited", "Median, ms", "Slowest")
    report.row(samples.ms("wake"), report.within("shared wake", max(samples.seconds["wake"]), 1.5, " s"))


def library(bench):
    samples, report, hcom, python = Samples(), bench.report, bench.hcom("hcom-beside"), bench.python()
    ms = json.loads(python.run(IN_PROCESS, "costs", bench.folder)[1])
    wakes = []
    with (
        python.start(IN_PROCESS, "reader", bench.folder) as reader,
        python.start(IN_PROCESS, "sender", bench.folder, stdin=subprocess.PIPE) as sender,
    ):
        for _ in range(bench.rounds // 3):
            time.sleep(0.2 + random.random() / 2)
            sender.stdin.write(b"\n")
            sender.stdin.flush()
            wakes.append(float(reader.stdout.readline()))
            samples.take("send", hcom, *HCOM_SEND)
            hcom.run(*HCOM_LISTEN)
            wake(samples, "wake", hcom, HCOM_LISTEN, HCOM_SEND)
        reader.kill()
    report.table("Ways to store one row durably", "Way", "ms", "The file alone has it")
    for way, is_whole in (
        ("log only", "No"),
        ("checkpoint", "Yes"),
        ("rollback journal", "Yes"),
        ("open and close", "Yes"),
    ):
        report.row(way.capitalize(), f"{ms[way]:.2f}", is_whole)
    report.table("The library", "Measure", "ms", "Against a bare insert", "Against hcom")
    hcom_ms = samples.ms("send")
    for label, way, bare, most in (
        ("`Mailbox.send`", "send", "open and close", 2.2),
        ("`Mailbox.send` in a batch", "send in a batch", "checkpoint", 2),
    ):
        against_bare = report.within(f"{way}/{bare}", ms[way] / ms[bare], most)
        report.row(label, ms[way], against_bare, report.within(f"{way}/hcom", ms[way] / hcom_ms, 0.5))
    woken = statistics.median(wakes) * 1000
    report.row(
        "To a reader in another process", woken, "", report.within("library wake", woken / samples.ms("wake"), 1)
    )
