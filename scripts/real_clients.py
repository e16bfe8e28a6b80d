"""Run the hooks inside the six real harnesses, against a mock model. Linux only.

The clients come from npm into a scratch folder, and run in a network namespace that has only
loopback. Needs npm, tmux, unshare and ip. Further arguments go to pytest.
"""

import os
import shutil
import sys
from collections.abc import Iterable

from environments import ROOT, environment, pinned, run, tool

CLIENTS = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
    "copilot": "@github/copilot@1.0.102",
    "opencode": "opencode-ai@1.19.5",
    "pi": "@earendil-works/pi-coding-agent@0.74.2",
}
FOLDER = ROOT / ".envs" / "clients"


def install(harnesses: Iterable[str] = CLIENTS) -> None:
    """Those that are there already stay, since npm lists them in the folder's package.json."""
    (FOLDER / "node").mkdir(parents=True, exist_ok=True)
    # Two of them put their binary in place by an install script.
    packages = [CLIENTS[harness] for harness in harnesses]
    run("npm", "install", "--no-audit", "--no-fund", "--loglevel=error", "--prefix", FOLDER, *packages)
    # Node alone on the clients' PATH: its own folder may hold a harness that is not ours to run.
    (FOLDER / "node" / "node").unlink(missing_ok=True)
    (FOLDER / "node" / "node").symlink_to(shutil.which("node"))


def isolation() -> list[str]:
    """The words before a command that is to have only loopback."""
    # The PID namespace ends any background server that a client leaves behind.
    unshare = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid():
        unshare.append("--map-root-user")
    return [*unshare, "sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]


def test(*arguments: str) -> None:
    python = tool(environment("check", pinned("requirements-dev.txt")), "python")
    spread = ["-n6", "--dist=worksteal"]  # Six at once keep two cores busy, since a test waits for much of its time.
    run(*isolation(), python, "-m", "pytest", f"--clients={FOLDER}", *spread, *arguments)


if __name__ == "__main__":
    install()
    test("tests/clients", *sys.argv[1:])
