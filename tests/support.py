"""A scratch mailbox, and the real command run against it."""

import contextlib
import glob
import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
import time
import uuid
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
import tools

ROOT = Path(__file__).parent.parent
WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(WINDOWS, reason="needs POSIX signals, pipes or modes")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux devices or /proc")
local_only = pytest.mark.local_only
slow = pytest.mark.slow
# Names the rules that a test shows, each as a page of specs/ and a number: @rule("tasks 3").
rule = pytest.mark.rule
_KEPT = ("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "WINEPREFIX", "WINEDEBUG")
# Root ignores modes, so the command gives root up once its code is loaded.
AS_NOBODY = """import argparse, os, locale, pkgutil, agent_mail
for module in pkgutil.walk_packages(agent_mail.__path__, "agent_mail."):
    module.name.endswith(("__main__", "windows")) or __import__(module.name)
os.geteuid() or os.setuid(65534)"""
RELEASE_0_6 = "9ea0ee0"
RELEASE_0_7 = "51d9b33"
RELEASE_0_8 = "66e4ea3"
MISSING_ID = "11111111-2222-4333-8444-555555555555"


def needs(tool):
    """A program from scripts/tools.py. A full run has them all, and turns this skip into a failure."""
    return tools.find(tool) or pytest.skip(f"needs {tool}")


def seeds(count):
    """For a property test. A quick run tries only the first."""
    return [pytest.param(seed, marks=slow if seed > 0 else ()) for seed in range(count)]


def released(folder, commit=RELEASE_0_6):
    """Options that run an earlier release, from this repository's history."""
    archive = subprocess.run([needs("git"), "archive", commit, "src"], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("needs the git history")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=folder, check=True)
    return {"program": [sys.executable, "-m", "agent_mail"], "env": {"PYTHONPATH": str(folder / "src")}}


def until(condition, seconds=20):
    """Wait for a true value. The limit only ends a test that has failed already."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def ago(zone=0, **length):
    return (datetime.now(timezone(timedelta(hours=zone))) - timedelta(**length)).isoformat()


def instant(text):
    return datetime.fromisoformat(text).timestamp()


def column(rows, key="subject"):
    return [row[key] for row in rows]


def result_of(process):
    out, err = process.communicate(timeout=60)
    assert (process.returncode, err) == (0, b"")
    return json.loads(out)


def error_of(done, status=1):
    assert done.returncode == status, (done.returncode, done.stdout, done.stderr)
    assert not done.stdout
    error = json.loads(done.stderr)
    assert error["error"] and error["code"] != "internal", error
    return error


def still_blocked(process, seconds=1.3):
    """Longer than a watch's own poll, so that it has had its chance to wake."""
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(seconds)
    return True


def _group_runs(group):
    """Whether a thread of the process group has yet to end. Without /proc, none is seen."""
    for path in glob.glob("/proc/[0-9]*/task/*/stat"):
        with contextlib.suppress(OSError):
            state, _parent, its_group = Path(path).read_bytes().rpartition(b")")[2].split()[:3]
            if int(its_group) == group and state != b"Z":
                return True
    return False


def kill(process, number=None):
    """Signal the process and, under the npm shim, its child."""
    if WINDOWS:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
        process.kill()  # Wine rejects /T.
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number or signal.SIGKILL)
        if number in (None, signal.SIGKILL):
            # A killed shim cannot wait for its child, which holds its port and its locks a moment longer.
            until(lambda: not _group_runs(process.pid))
    process.wait(20)


class Box:
    def __init__(self, folder, program, env):
        self.folder = folder
        self.program = program
        self.home = folder / "home"
        self.home.mkdir(parents=True)
        self.db = folder / "mail" / "mail.db"
        kept = {name: os.environ[name] for name in _KEPT if name in os.environ}
        self.env = {**kept, **env, "HOME": str(self.home), "USERPROFILE": str(self.home), "AGENT_MAIL_DB": str(self.db)}
        self.started = []

    def environment(self, env=None):
        return {name: value for name, value in {**self.env, **(env or {})}.items() if value is not None}

    def start(self, *words, env=None, program=None, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*(program or self.program), *(word if isinstance(word, bytes) else str(word) for word in words)],
            env=self.environment(env),
            start_new_session=True,
            **{"cwd": self.folder, **streams, **options},
        )
        self.started.append(process)
        return process

    def run(self, *words, input=None, **options):
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*words, **options)
        out, err = process.communicate(input, timeout=600)
        self.started.remove(process)
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def ok(self, *words, **options):
        done = self.run(*words, **options)
        assert (done.returncode, done.stderr) == (0, b""), done
        return json.loads(done.stdout)

    def fails(self, *words, status=1, **options):
        return error_of(self.run(*words, **options), status)

    def shell(self, line, **options):
        """Run a command exactly as it was printed."""
        return self.ok(line, program=[self.env["COMSPEC"], "/c"] if WINDOWS else ["/bin/sh", "-c"], **options)

    def go_remote(self, sshd):
        """From here on, commands reach the same file through ssh."""
        self.env["AGENT_MAIL_REMOTE"] = sshd.remote(self.program, self.env)
        self.env["TMPDIR"] = str(sshd.folder)
        del self.env["AGENT_MAIL_DB"]
        return self

    def receive(self, agent="a:dev", *flags, **options):
        return self.ok("receive", agent, *flags, **options)

    def armed(self, agent, *words, **options):
        """A command that has armed a watch for the agent."""
        before = self.sessions(agent)
        process = self.start(*words, **options)
        until(lambda: self.sessions(agent) > before)
        return process

    def patched(self, code):
        """The command from source, after `code` has changed its world from the test's side."""
        start = f"import sys; sys.path.insert(0, {str(ROOT / 'src')!r})\n{code}\n"
        return [sys.executable, "-c", start + "from agent_mail.cli import main; sys.exit(main())"]

    def send(self, sender="a:lead", to="a:dev", subject="hi", *flags, **options):
        return self.ok("send", "--from", sender, "--to", to, "--subject", subject, *flags, **options)

    def ask(self, sender="a:dev", to="a:lead", *flags, every=None, blocks="halted", subject="gate?"):
        env = {"AGENT_MAIL_RETURN_SECONDS": f"{every},{every},{every}"} if every else None
        return self.send(sender, to, subject, "--blocks", blocks, *flags, env=env)

    def read(self, agent="a:dev", *flags):
        return self.ok("read", agent, *flags)

    def join(self, agent, coordinator=None, **options):
        flags = ["--coordinator", coordinator] if coordinator else []
        return self.ok("join", agent, *flags, **options)

    def status(self, agent="a:dev"):
        (row,) = self.ok("status", "--agent", agent)
        return row

    def sessions(self, agent):
        try:
            return self.value("SELECT count(*) FROM watch_sessions WHERE agent = ?", agent) if self.db.exists() else 0
        except sqlite3.OperationalError:
            return 0  # Still being created.

    def watch(self, agent="a:dev", *flags, **options):
        """A watch that has armed."""
        return self.armed(agent, "watch", agent, *flags, **options)

    def connect(self):
        return contextlib.closing(sqlite3.connect(self.db, timeout=30, isolation_level=None))

    def sql(self, statement, *parameters):
        with self.connect() as db:
            return db.execute(statement, parameters).fetchall()

    def value(self, statement, *parameters):
        return self.sql(statement, *parameters)[0][0]

    def dump(self):
        with self.connect() as db:
            return list(db.iterdump())

    @contextlib.contextmanager
    def locked(self, how="IMMEDIATE"):
        with self.connect() as db:
            db.execute(f"BEGIN {how}")
            yield db

    def create(self, journal="wal"):
        """An existing file's journal mode is never switched, so this chooses it."""
        self.db.parent.mkdir(exist_ok=True)
        with self.connect() as db:
            db.execute(f"PRAGMA journal_mode = {journal}")
            db.execute("PRAGMA user_version = 0")
        return self

    def plant(self, count=1, sender="a:lead", to="a:dev", created=None, subject="planted {}", body="", reply_to=None):
        """Insert mail as another program would, with no ring."""
        if not self.db.exists() or not self.sql("SELECT 1 FROM sqlite_master"):
            self.ok("status")
        kind = "broadcast" if to == "*" else "direct"
        created = created or ago(seconds=0)
        ids = [str(uuid.uuid4()) for _ in range(count)]
        with self.locked() as db:
            db.executemany(
                "INSERT INTO messages (id, sender, recipient, subject, body, reply_to, type, created) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [(each, sender, to, subject.format(n), body, reply_to, kind, created) for n, each in enumerate(ids)],
            )
            db.execute("COMMIT")
        return ids

    def plant_watch(self, agent, seen, state="armed"):
        self.ok("status")
        ended = (seen, "timeout") if state == "released" else (None, None)
        self.sql(
            "INSERT INTO watch_sessions VALUES (?, ?, ?, ?, ?, ?, ?)",
            str(uuid.uuid4()),
            agent,
            seen,
            seen,
            state,
            *ended,
        )

    def pass_time(self, seconds):
        """Move every stored time back, which is the same as waiting."""
        shift = round(seconds * 1_000_000)
        with self.locked() as db:
            for table, name in (
                ("obligations", "asked"),
                ("escalations", "at"),
                ("knocks", "due"),
                ("leases", "until"),
            ):
                db.execute(f"UPDATE {table} SET {name} = {name} - ? WHERE {name} > 0", (shift,))
            for table in ("messages", "obligations"):
                for key, created in db.execute(f"SELECT id, created FROM {table}").fetchall():
                    earlier = datetime.fromisoformat(created) - timedelta(seconds=seconds)
                    db.execute(f"UPDATE {table} SET created = ? WHERE id = ?", (earlier.isoformat(), key))
            db.execute("COMMIT")

    def script(self, name, code):
        """A Python program in the scratch folder, as a shell line."""
        (self.folder / name).write_text(code, encoding="utf-8")
        words = [sys.executable, str(self.folder / name)]
        return subprocess.list2cmdline(words) if WINDOWS else shlex.join(words)

    def close(self):
        for process in self.started:
            if process.poll() is None:
                kill(process)
            for stream in (process.stdin, process.stdout, process.stderr):
                if stream:
                    with contextlib.suppress(OSError):
                        stream.close()
