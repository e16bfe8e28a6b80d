"""What a job under `run --worktrees` costs its agents, in this checkout and in release 0.8.0."""

import json
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from environments import ROOT, make_venv, tool
from team_job_member import LEAD, WORKERS

RELEASE_0_8 = "66e4ea3"
MEMBER = Path(__file__).resolve().with_name("team_job_member.py")
COUNTED = ("turns", "mail calls", "git calls", "bytes")


def release_0_8(folder):
    source = folder / "source-0.8.0"
    source.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE_0_8], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=source, check=True)
    return make_venv(folder / "venv-0.8.0", source)


def counts(folder, venv, who_merges, flags):
    """Runs the job with a PATH that has no harness but the stand-in."""
    programs, shop = folder / "bin", folder / "shop"
    programs.mkdir(parents=True)
    shop.mkdir()
    for name in ("git", "sh", "true"):
        (programs / name).symlink_to(shutil.which(name))
    (programs / "agent-mail").symlink_to(tool(venv, "agent-mail"))
    member = shlex.join([sys.executable, str(MEMBER), who_merges])
    (programs / "claude").write_text(f'#!/bin/sh\nexec {member} "$@"\n')
    (programs / "claude").chmod(0o755)
    (folder / ".gitconfig").write_text("[user]\nname = Pat\nemail = pat@example.com\n")
    env = {"HOME": str(folder), "PATH": str(programs), "AGENT_MAIL_DB": str(folder / "mail.db")}

    def run(*words):
        return subprocess.check_output(words, cwd=shop, env=env, text=True, timeout=120)

    run("git", "init", "-q", "-b", "main")
    run("git", "commit", "-q", "--allow-empty", "-m", "Start")
    run("agent-mail", "run", LEAD, *WORKERS, "--harness", "claude", "--worktrees", "--task", "Add refunds", *flags)
    landed = run("git", "ls-tree", "--name-only", "main").split()
    assert len(landed) == len(WORKERS), landed
    return sum((Counter(json.loads(line)) for line in (folder / "ledger").read_text().splitlines()), Counter())


def team_job(bench):
    title = f"A job of {len(WORKERS)} parts under `run`, for each part"
    bench.report.table(title, "Release", *(name.capitalize() for name in COUNTED))
    for name, venv, who_merges, flags in (
        ("0.8.0", release_0_8(bench.folder), "lead", []),
        ("This one", bench.venv, "run", ["--check", "true", "--land"]),
    ):
        total = counts(bench.folder / f"merged-by-{who_merges}", venv, who_merges, flags)
        bench.report.row(name, *(total[key] / len(WORKERS) for key in COUNTED[:-1]), total["bytes"] // len(WORKERS))
