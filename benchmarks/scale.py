"""Large mailboxes, many questions, many tasks and many watches."""

import json
import sqlite3
import statistics
import time
from pathlib import Path

import mailboxes
import tools
from bench import LARGE, SMALL, TOOL_EVENT, armed, send
from measure import Peaks, Samples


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
        "tasks": ("tasks", agent),
        "describe": ("describe",),
        "log": ("log",),
        "log --agent": ("log", "--agent", agent),
        "log --project": ("log", "--project", "team"),
        "log --digest": ("log", "--digest"),
    }
    for name, words in calls.items():
        samples.take((name, *label), peer, *words)
    peer.run(*send("team:agent-2", agent))
    samples.take(("receive", *label), peer, "receive", agent)
    return ["send", "receive", *calls]


def everyday_calls(bench, samples, boxes):
    for number in range(bench.rounds // 4):
        for kind, agent in (("caught up", "team:agent-1"), ("new", f"team:new-{number}")):
            for count, peer in boxes.items():
                calls = agents_round(samples, (kind, count), peer, agent)
        samples.take("view", boxes[LARGE], "view", "--once")
        if number % 3 == 0:
            samples.take("long digest", boxes[LARGE], "log", "--digest", "--since", "2d")
            assert samples.take("search", boxes[LARGE], "search", "zeppelin") == b"[]\n"
    peaks = Peaks()
    for agent in ("team:agent-1", "team:newest"):
        agents_round(peaks, (), boxes[LARGE], agent)
    return calls, peaks


def size(bench):
    samples, report = Samples(), bench.report
    boxes = {count: bench.upgraded(count) for count in (SMALL, LARGE)}
    calls, peaks = everyday_calls(bench, samples, boxes)
    report.table(
        "1,000,000 messages and events against 1,000", "Call", "Caught up, ms", "Ratio", "New, ms", "Ratio", "Peak MB"
    )
    for call in calls:
        cells = []
        for kind in ("caught up", "new"):
            large, small = samples.ms((call, kind, LARGE)), samples.ms((call, kind, SMALL))
            cells += [large, report.within(f"{call}, {kind}", large / small, 1.5)]
        report.within(f"{call} memory", peaks[call], 30, " MB")
        report.row(f"`{call}`", *cells, peaks[call])
    report.table("Whole-mailbox calls at 1,000,000", "Call", "ms", "Against one `send`")
    one_send = samples.ms(("send", "caught up", LARGE))
    for name, label, most in (("view", "A `view` frame", 3), ("search", "A `search` that finds nothing", 40)):
        report.row(label, samples.ms(name), report.within(name, samples.ms(name) / one_send, most))
    report.row("A digest of 34,000 events", samples.ms("long digest"), f"{samples.ms('long digest') / one_send:.2f}×")
    for _ in range(3):
        assert json.loads(samples.take("doctor", boxes[LARGE], "doctor"))["ok"]
    report.table("`doctor` at 1,000,000", "Median of three", "Slowest")
    median, slowest = samples.ms("doctor") / 1000, max(samples.seconds["doctor"])
    report.row(report.within("doctor", median, 10, " s"), f"{slowest:.2f} s")


def page(bench):
    from playwright.sync_api import sync_playwright

    peer, report, seconds = bench.upgraded(LARGE), bench.report, []
    for number in range(1, 200):
        peer.run("join", f"team:agent-{number}", "--coordinator", f"team:agent-{(number - 1) // 12}")
    for number in range(30):
        asked = "human:operator" if number < 5 else "team:agent-9"
        peer.run(*send(f"team:agent-{100 + number}", asked), "--blocks", "halted")
        peer.run("assign", "--from", "team:agent-0", "--to", f"team:agent-{150 + number}", "--subject", "Status")
    with peer.start("view", "--web") as server, sync_playwright() as playwright:
        url = json.loads(server.stdout.readline())["url"]
        browser = playwright.chromium.launch(executable_path=tools.find("chromium"))
        for _ in range(5):
            opened = browser.new_page(viewport={"width": 1280, "height": 1500})
            started = time.perf_counter()
            opened.goto(url)
            opened.get_by_text("Status").first.wait_for()
            seconds.append(time.perf_counter() - started)
            opened.screenshot(path=bench.folder.parent / "page.png", full_page=True)
            opened.close()
        server.kill()
    report.table("The page at 1,000,000 messages and 200 agents", "Until it is drawn")
    report.row(report.within("page", statistics.median(seconds), 1, " s"))


def questions(bench):
    samples, report = Samples(), bench.report
    boxes = {count: bench.old_mailbox(SMALL, f"questions-{count}") for count in (0, 5000)}
    for count, peer in boxes.items():
        peer.run("status")
        mailboxes.add_questions(peer.env["AGENT_MAIL_DB"], count)
    for _ in range(bench.rounds // 4):
        for count, peer in boxes.items():
            agents_round(samples, (count,), peer, "team:agent-1")
    report.table("5,000 open questions, none of them the caller's", "Call", "ms", "Against none")
    for call in ("send", "read", "watch --once"):
        slower = samples.ms((call, 5000)) / samples.ms((call, 0))
        report.row(f"`{call}`", samples.ms((call, 5000)), report.within(f"{call}, questions", slower, 1.5))
    peer, hook = boxes[5000], ("hook", "claude", "--deliver", "--as", "other:asker")
    mailboxes.give_questions_to(peer.env["AGENT_MAIL_DB"], "other:asker")
    for _ in range(bench.rounds // 4):
        samples.take("send", peer, *send("team:agent-1", "other:asker"))
        samples.take("read", peer, "read", "other:asker")
        samples.take("hook", peer, *hook, input=TOOL_EVENT)
    report.table("5,000 open questions of the caller's own", "Call", "ms", "Against one `send`")
    for call in ("read", "hook"):
        report.row(
            f"`{call}`", samples.ms(call), report.within(f"{call}, own", samples.ms(call) / samples.ms("send"), 2)
        )


def tasks(bench):
    samples, report = Samples(), bench.report
    boxes = {count: bench.old_mailbox(SMALL, f"tasks-{count}") for count in (0, 10_000)}
    for count, peer in boxes.items():
        peer.run("assign", "--from", "team:agent-1", "--to", "team:agent-5", "--subject", "Status")
        mailboxes.add_closed_tasks(peer.env["AGENT_MAIL_DB"], count, "team:agent-1")
    for _ in range(bench.rounds // 4):
        for count, peer in boxes.items():
            calls = agents_round(samples, (count,), peer, "team:agent-1")
    ratios = {call: samples.ms((call, 10_000)) / samples.ms((call, 0)) for call in calls}
    worst = max(ratios, key=ratios.get)
    report.table("10,000 closed tasks against none", "`tasks`", "The worst of the everyday calls")
    report.row(report.within("tasks", ratios["tasks"], 1.5), f"`{worst}`, {report.within(worst, ratios[worst], 1.5)}")


def depth(bench):
    samples, report, peer = Samples(), bench.report, bench.ours("deep")
    question = peer.json(*send("a:dev", "a:lead"), "--blocks", "halted")["id"]
    mailboxes.add_replies(peer.env["AGENT_MAIL_DB"], question, "a:dev", "a:lead", 5000)
    for _ in range(bench.rounds // 4):
        samples.take("send", peer, *send("b:lead", "b:dev"))
        samples.take("receive", peer, "receive", "a:dev")
        samples.take("thread", peer, "read", "a:dev", "--thread", question)
    report.table("A thread of 5,000 unread replies", "Call", "ms", "Against one `send`")
    one_send = samples.ms("send")
    report.row("`receive`", samples.ms("receive"), report.within("deep receive", samples.ms("receive") / one_send, 3))
    report.row("`read --thread`", samples.ms("thread"), f"{samples.ms('thread') / one_send:.2f}×")


def watches(bench):
    peer, report = bench.old_mailbox(LARGE, "watched"), bench.report

    def cpu_seconds(process):
        return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9

    peer.run("status")
    running = [peer.start("watch", "team:agent-0")]
    try:
        armed(peer, 1)
        before = cpu_seconds(running[0])
        time.sleep(30)
        share = (cpu_seconds(running[0]) - before) / 30 * 100
        running += [peer.start("watch", f"team:agent-{number}") for number in range(1, 200)]
        armed(peer, 200)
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
    report.table(
        "Upgrading a mailbox of agent-mail-cli", "Messages", "First call, s", "µs a message", "Second call, ms"
    )
    for count in (LARGE // 10, LARGE):
        peer = bench.old_mailbox(count, "upgrading")
        seconds = peer.run("brief", "team:agent-1")[0]
        report.row(f"{count:,}", seconds, seconds / count * 1e6, peer.run("brief", "team:agent-1")[0] * 1000)
    peer = bench.old_mailbox(LARGE, "upgrading")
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
