"""What hooks add to a round of tool calls in the real Claude Code and Codex, against the mock model.

`hooks` is a part of the benchmark. It runs this file again, in a network namespace that has only loopback.
"""

import itertools
import json
import re
import subprocess
import sys
import time
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parent.parent / folder) for folder in ("scripts", "tests")]

import real_clients
from bench import FLOOR, HCOM, hcom_settings
from clients.rig import Rig
from environments import environment, tool
from measure import Samples, Tool
from support import Box, until

HARNESSES = {"claude": "Claude Code", "codex": "Codex CLI"}
HOOK_FILES = {"claude": ".claude/settings.local.json", "codex": ".codex/hooks.json"}
CALLS_A_TURN = 10


def start(folder, venv, harness, hooks):
    """An idle conversation in a terminal, with these hooks."""
    box = Box(folder / f"{harness}-{hooks}", [tool(venv, "agent-mail")], {"PATH": str(venv / "bin")})
    rig = Rig(box, harness, real_clients.FOLDER)
    if hooks in ("ours", "empty"):
        rig.setup(harness)
    if hooks == "empty":
        path = rig.project / HOOK_FILES[harness]
        path.write_text(re.sub(r'"command": ".*"', '"command": "true"', path.read_text()))
    if hooks == "hcom":  # It brings its hooks as it starts the harness.
        rig.command = [str(tool(venv, "hcom")), harness, *rig.command[1:]]
        rig.env |= hcom_settings(box.folder / "hcom")
    rig.interactive()
    rig.say("hello")
    rig.idle()
    assert ("you are project:main" in rig.model.turns[0]) == (hooks == "ours")
    assert any("hcom send" in request for request in rig.model.requests) == (hooks == "hcom"), rig.terminal.screen()
    return rig


def rounds_of_one_turn(rig):
    """The seconds from each request that gets a tool call to the next request."""
    asked = []

    def answer(_turn):
        asked.append(time.perf_counter())
        return "true" if len(asked) <= CALLS_A_TURN else None

    rig.model.policy = answer
    rig.say("go on")
    until(lambda: len(asked) > CALLS_A_TURN, 60)
    time.sleep(1)  # The hooks of the turn's end.
    # The first round overlaps the start of the turn's waiting hook.
    return [later - earlier for earlier, later in itertools.pairwise(asked[1:])]


def measure(folder, venv, harness, turns):
    """Milliseconds. The conversations take their turns in rotation, so that a drifting machine affects all alike."""
    samples, python = Samples(), Tool([tool(venv, "python")], HOME=folder)
    rigs = {hooks: start(folder, venv, harness, hooks) for hooks in ("none", "empty", "ours", "hcom")}
    for _ in range(turns):
        for hooks, rig in rigs.items():
            samples.seconds[hooks] += rounds_of_one_turn(rig)
            for _ in range(3):
                samples.seconds["floor"].append(python.run("-c", FLOOR)[0])
    for rig in rigs.values():
        rig.close()
    return {name: samples.ms(name) for name in samples.seconds}


def hooks(bench):
    real_clients.install()
    tool(bench.venv, "hcom").symlink_to(tool(environment("hcom", [HCOM]), "hcom"))  # Its hooks need it on the PATH.
    report = bench.report
    heads = ("Harness", "With no hooks, ms", "Ours add, ms", "Against the floor", "An empty hook, ms", "hcom's, ms")
    report.table("What hooks add to a round of tool calls", *heads)
    for harness, title in HARNESSES.items():
        words = [sys.executable, __file__, bench.folder, bench.venv, harness, str(bench.rounds // 5)]
        ms = json.loads(subprocess.check_output([*real_clients.isolation(), *words]))
        added = {name: ms[name] - ms["none"] for name in ("ours", "empty", "hcom")}
        against_floor = report.within(f"hooks in {title}", added["ours"] / ms["floor"], 1.2)
        report.row(title, ms["none"], added["ours"], against_floor, added["empty"], added["hcom"])


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]))))
