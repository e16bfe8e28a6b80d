"""The programs that the checks need beyond Python: from Debian, and from conda-forge into .envs/tools."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from environments import ROOT, run

DEBIAN = {
    "tmux": "tmux",
    "sshd": "openssh-server",
    "ssh": "openssh-client",
    "bindfs": "bindfs",
    "fusermount3": "fuse3",
    "chromium": "chromium",
    "firefox-esr": "firefox-esr",
    "wine": "wine wine64",
    # It reserves Wine's fixed addresses. Without it, a process now and then finds its heap there and fails to start.
    "/usr/lib/wine/wine64-preloader": "wine64-preloader",
    "ip": "iproute2",
    "git": "git",
    "git-lfs": "git-lfs",
    "make": "make",
    "bwrap": "bubblewrap",  # Claude Code's sandbox needs this and socat.
    "socat": "socat",
    "npm": "npm",
    "objdump": "binutils",
}
# Each name's packages, and the file that shows that they are there.
CONDA = {
    "ntfy": (["ntfy"], "bin/ntfy"),
    "geckodriver": (["geckodriver"], "bin/geckodriver"),
    "pwsh": (["powershell"], "bin/pwsh"),
    "actionlint": (["actionlint"], "bin/actionlint"),
    "old-sqlite": (["sqlite=3.26.0"], "lib/libsqlite3.so.0"),
    "oldest-python": (["python=3.10"], "bin/python"),
    "newest-python": (["python=3.15"], "bin/python"),
    # Python 3.12 crashes Wine 8.
    "windows-python": (["--platform", "win-64", "python=3.11"], "python.exe"),
}
EVERYTHING = (*DEBIAN, *CONDA)
FOR_THE_GATE = ("tmux", "sshd", "ssh", "chromium", "ip", "git", "make", "npm", "objdump")


def find(name: str) -> Path | None:
    if name in CONDA:
        path = ROOT / ".envs" / "tools" / name / CONDA[name][1]
        return path if path.exists() and sys.platform == "linux" else None
    found = shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))
    return Path(found) if found else None


def as_root() -> list[str]:
    """The words before a command that needs root."""
    return ["sudo"] if os.geteuid() else []


def install(names: Sequence[str] = EVERYTHING) -> None:
    missing = [name for name in names if not find(name)]
    if packages := [package for name in missing if name in DEBIAN for package in DEBIAN[name].split()]:
        apt = [*as_root(), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "--no-install-recommends", *packages, stdout=sys.stderr)
    for name in missing:
        if name in CONDA:
            if not shutil.which("micromamba"):
                raise SystemExit(f"Installing {name} from conda-forge needs micromamba on the PATH.")
            folder = ROOT / ".envs" / "tools" / name
            run("micromamba", "create", "-q", "-y", "-p", folder, "-c", "conda-forge", *CONDA[name][0])


if __name__ == "__main__":
    install()
