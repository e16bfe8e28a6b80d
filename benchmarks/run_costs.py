"""What `run` costs: the time from a send to the start of its program, a turn's CPU, and idle agents. Linux only."""

import argparse
import os
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from measure import Report, Tool

SOURCE = Path(__file__).resolve().parent.parent / "src"
sys.path.insert(0, str(SOURCE))
from agent_mail import Mailbox  # noqa: E402

COMMAND = [sys.executable, "-m", "agent_mail"]
AGENTS = [f"web:a{number}" for number in range(20)]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def read_until(process, text):
    while text not in (line := process.stdout.readline()):
        if not line:
            raise SystemExit("`run` has ended.")


def start_times(tool, process, stamp, rounds):
    """Milliseconds: of a send to a name that nothing watches, and from the launch of a send to the program's clock."""
    sends, starts = [], []
    for _ in range(rounds):
        sends.append(tool.run("send", "--from", "ci:bot", "--to", "ci:other", "--subject", "s")[0] * 1000)
        time.sleep(0.1)
        launched = time.time()
        tool.run("send", "--from", "ci:bot", "--to", AGENTS[-1], "--subject", "s")
        read_until(process, b"ended its turn")
        starts.append((float(stamp.read_text()) - launched) * 1000)
        time.sleep(0.1)
    return statistics.median(sends), statistics.median(starts)


def busy_team(size, rounds, seconds):
    """With that many agents that hold tasks: the milliseconds of CPU for a turn, and the idle percent of a core."""
    lead, *workers = agents = [f"web:a{number}" for number in range(size)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "mail.db")
        tool = Tool(COMMAND, PATH=os.environ["PATH"], HOME=folder, PYTHONPATH=SOURCE, AGENT_MAIL_DB=path)
        with Mailbox(path) as box, box.batch():
            for agent in workers:
                box.report(agent, box.assign(sender=lead, to=agent, subject="task")["id"], state="working")
                with box.read(agent):
                    pass
        with tool.start("run", *agents, "--max-turns", "100000", "--", "true") as process:
            try:
                read_until(process, f"{agents[-1]} waits".encode())
                time.sleep(3)
                began = cpu_seconds(process.pid)
                for _ in range(rounds):
                    tool.run("send", "--from", "ci:bot", "--to", agents[-1], "--subject", "s")
                    read_until(process, b"ended its turn")
                worked = cpu_seconds(process.pid)
                time.sleep(seconds)
                return (worked - began) / rounds * 1000, (cpu_seconds(process.pid) - worked) / max(seconds, 1) * 100
            finally:
                process.send_signal(signal.SIGTERM)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--seconds", type=int, default=60)
    args, report = parser.parse_args(), Report()
    with tempfile.TemporaryDirectory() as folder:
        variables = {"PATH": os.environ["PATH"], "HOME": folder, "PYTHONPATH": SOURCE}
        tool, stamp = Tool(COMMAND, **variables), Path(folder, "stamp")
        program = ["sh", "-c", 'date +%s.%N > "$0"', stamp]
        with tool.start("run", *AGENTS, "--max-turns", "100000", "--", *program) as process:
            try:
                read_until(process, f"{AGENTS[-1]} waits".encode())
                send, start = start_times(tool, process, stamp, args.rounds)
                before = cpu_seconds(process.pid)
                time.sleep(args.seconds)
                share, memory = (cpu_seconds(process.pid) - before) / args.seconds * 100, megabytes(process.pid)
            finally:
                process.send_signal(signal.SIGTERM)
    report.table("`run` with twenty agents", "A send (ms)", "To the program's start (ms)", "Ratio", "Idle", "Memory")
    ratio, idle = report.within("start", start / send, 2), report.within("idle", share, 1, "% of a core")
    report.row(send, start, ratio, idle, report.within("memory", memory, 60, " MB"))
    (few, _), (many, idle_share) = busy_team(5, args.rounds, 0), busy_team(200, args.rounds, args.seconds)
    report.table("A turn's CPU", "With 5 agents (ms)", "With 200 (ms)", "Ratio", "200 idle")
    report.row(few, many, report.within("turn", many / few, 2), report.within("200 idle", idle_share, 2, "% of a core"))
    print("", *(f"MISSED {miss}" for miss in report.missed), sep="\n")
    return 1 if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
