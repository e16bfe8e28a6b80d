"""Install this checkout and its peers apart, measure them, and print the tables of docs/performance.md.

Linux only. It needs 4 GB of disk, and for `page` and `remote` what `python3 scripts/tools.py` installs.
"""

import argparse
import importlib.util
import os
import platform
import sqlite3
import sys
import tempfile
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parent.parent / folder) for folder in ("scripts", "tests")]

from bench import HCOM, Bench
from calls import library, peers, shared
from environments import environment, pinned, tool
from hook_rounds import hooks
from job import job
from over_ssh import remote
from scale import depth, page, questions, size, tasks, upgrade, watches
from team_job import team_job

PARTS = (job, team_job, peers, hooks, library, shared, size, page, questions, tasks, depth, watches, upgrade, remote)


def main():
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--rounds", type=int, default=60)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    if importlib.util.find_spec("playwright") is None:
        python = tool(environment("check", pinned("requirements-dev.txt")), "python")
        os.execv(python, [python, *sys.argv])
    with tempfile.TemporaryDirectory(dir=environment("hcom", [HCOM]).parent) as folder:
        bench = Bench(Path(folder), args.rounds)
        print(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {os.cpu_count()} cores")
        for name in args.parts or parts:
            parts[name](bench)
    print("", *(f"MISSED {miss}" for miss in bench.report.missed), sep="\n")
    return 1 if bench.report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
