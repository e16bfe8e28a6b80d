"""What a task costs in git, beyond its check, in a repository of 10,000 files: python3 benchmarks/landing.py"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from agent_mail.run import git

FILES = 10_000
ROUNDS = 7
AGENTS = ("web:api", "web:db")
TARGET_SECONDS = 1


def make_repository(folder):
    for number in range(FILES):
        path = folder / f"part{number % 200}" / f"file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 100)
    name = ["-c", "user.name=Pat", "-c", "user.email=pat@example.com", "-c", "gc.auto=0"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *name, *words], cwd=folder, env=git.environment(), check=True)


def measure(folder):
    """Two agents work at once, so every other landing needs a merge."""
    seconds = defaultdict(list)

    def timed(name, function, *words):
        began, used = time.perf_counter(), sum(os.times()[:4])
        result = function(*words)
        seconds[name].append(time.perf_counter() - began)
        if name == "land":
            seconds["land, processor time"].append(sum(os.times()[:4]) - used)
        return result

    repo = git.open_repository(str(folder), check="exit 0")
    git.open_job(repo, "job", "Measure")
    for agent in AGENTS:
        timed("make a worktree", git.provide, repo, agent)
    for number in range(ROUNDS):
        for agent in AGENTS:
            place = timed("begin a task", git.begin, repo, agent, "job", f"{agent}{number}")
            for part in range(10):
                Path(place.folder, f"part{part}", f"{agent[4:]}.py").write_text(f"round = {number}\n")
            timed("save a turn", git.save, repo, agent)
        for agent in AGENTS:
            name = "land" if number else "land for the first time"
            landed = timed(name, git.land, repo, agent, "job", f"{agent}{number}", "claim", "Change ten files")
            assert (len(landed.files), landed.check) == (10, "passed")
    return seconds


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, XDG_STATE_HOME=scratch, XDG_CONFIG_HOME=scratch)
        make_repository(Path(scratch, "shop"))
        seconds = measure(Path(scratch, "shop"))
    for name, values in seconds.items():
        print(f"{name:<24} median {statistics.median(values):.2f} s, at most {max(values):.2f} s")
    return statistics.median(seconds["land"]) >= TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(main())
