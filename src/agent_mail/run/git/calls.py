"""Calling git so that it runs nothing that an agent could have written.

Each call names its git folder, so no `.git` in a worktree is followed. Hooks and the file monitor are off. Only
plumbing is used, since `add`, `status` and `checkout` start another git inside each submodule. A command that can start
a program is refused while the settings name one that is not the person's.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from agent_mail.base.environment import PUSH_TOKEN
from agent_mail.base.errors import MailError
from agent_mail.base.text import PROGRAM_OUTPUT, one_line
from agent_mail.system import commands, locks
from agent_mail.system.command_lines import shell_line

# In the git folder of a worktree, it shows that the worktree is ours.
MARK = "agent-mail.json"
UNKNOWN = Path()  # In place of a git folder, while the repository is still to be found.
_GLANCE_SECONDS = 0.05
_MOST_SECONDS = 1800
# Git holds the lock of a ref for a moment. One that is older was left by a kill.
_STALE_LOCK_SECONDS = 2

_REDIRECTS = re.compile(
    r"GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|NAMESPACE"
    r"|PREFIX|CONFIG|GRAFT_FILE|SHALLOW_FILE|QUARANTINE_PATH|\w+_PATHSPECS)"
)
_SETTINGS = (
    f"core.hooksPath={os.path.join(sys.executable, 'no-hooks')}",  # Nobody can make a folder below a file.
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "submodule.recurse=false",
    "merge.directoryRenames=false",
    "maintenance.auto=false",
)
_NAMES_A_PROGRAM = re.compile(
    r"filter\..*\.(clean|smudge|process)|merge\..*\.driver|hook\..*|gpg\.(.*\.)?(program|defaultkeycommand)"
    r"|core\.(sshcommand|askpass|gitproxy|alternaterefscommand)|credential\.(.*\.)?helper|protocol\..*"
    r"|remote\..*\.(uploadpack|vcs)|lfs\.(customtransfer|extension)\..*",
    re.IGNORECASE,
)
# What `git lfs install` writes, which `--prepare` may well run.
_LFS = re.compile(r"filter\.lfs\.\w+=git-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?")
# These start no program once they may fetch no missing object.
_INERT = ("config", "rev-parse", "rev-list", "symbolic-ref", "merge-base", "for-each-ref", "ls-tree", "var", "version")

_thread = threading.local()


class Stopped(Exception):
    """The caller has asked to stop. The call can be repeated later."""


def refusal(message: str) -> MailError:
    return MailError("no_worktree", message)


def environment() -> dict[str, str]:
    """Ours, less what would point git at another repository, and the phone's token: a check runs an agent's code."""
    ours = commands.environment()
    return {name: value for name, value in ours.items() if name != PUSH_TOKEN and not _REDIRECTS.fullmatch(name)}


def read_record(path: Path) -> Any:
    """None if there is no such file."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        raise refusal(f"{path} is damaged. Delete it.") from None


def write_record(path: Path, record: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(json.dumps(record).encode())
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


@contextlib.contextmanager
def locked(path: Path, stop: threading.Event) -> Iterator[None]:
    """Wait for a lock. A git that outlives a killed `run` keeps it, so the next `run` waits for that git."""
    held = getattr(_thread, "locks", ())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab") as file:
            while not locks.take(file.fileno()):
                if stop.wait(_GLANCE_SECONDS):
                    raise Stopped
            _thread.locks = (*held, file.fileno())
            try:
                yield
            finally:
                _thread.locks = held
                locks.release(file.fileno())
    except OSError as error:
        raise refusal(f"--worktrees cannot use a file: {error}") from None


class Trust(NamedTuple):
    """Which programs in git's settings are the person's, each as `key=value`."""

    outside: frozenset[str]  # Those of the user and the system, as `run` started.
    record: Path  # Has those of the repository from before any agent worked in it, so it outlasts a restart.
    checkout: Path  # The person's.


class Git(NamedTuple):
    """Git, for one git folder and the files that belong to it."""

    gitdir: Path
    folder: Path
    trust: Trust
    stop: threading.Event
    index_file: Path | None = None

    @property
    def is_ours(self) -> bool:
        return (self.gitdir / MARK).exists()

    def programs(self) -> dict[str, str]:
        """The settings that name a program, each with its scope."""
        listed = self.paths("config", "--list", "--show-scope", "-z")
        found: dict[str, str] = {}
        for scope, entry in zip(listed[::2], listed[1::2], strict=True):
            key, _, value = entry.partition("\n")
            if _NAMES_A_PROGRAM.fullmatch(key) and not _LFS.fullmatch(f"{key}={value}"):
                found.pop(f"{key}={value}", None)  # The order stays git's, in which the last one wins.
                found[f"{key}={value}"] = scope
        return found

    def _trusted_filters(self) -> list[str]:
        """Settings that start each filter in the person's checkout, so that `./clean.sh` is not an agent's copy."""
        programs = self.programs()
        self._refuse_new(programs)
        go = f"cd {shlex.quote(self.trust.checkout.as_posix())} || exit; "
        settings = []
        for key, _, command in (program.partition("=") for program in programs):
            if key.startswith("filter."):
                escaped = go if key.endswith(".process") else go.replace("%", "%%")
                settings.append(f"{key}={escaped}{command}" if command else f"{key}=")
        return settings

    def _refuse_new(self, programs: Iterable[str]) -> None:
        known = {*self.trust.outside, *(read_record(self.trust.record) or ())}
        if new := sorted(set(programs) - known):
            show = shell_line(["git", f"--git-dir={self.gitdir}", "config", "--list", "--show-origin"])
            raise refusal(
                f"Git's settings have gained a program, which an agent may have put there: {one_line(new[0], 300)!r}. "
                f"`run` has not run it. Remove it from the file that `{show}` names. If it is yours, set it with "
                f"`git config` in your checkout, delete {self.trust.record}, and start `run` again."
            )

    def _variables(self, command: str) -> dict[str, str]:
        variables = environment()
        # A relative entry would find programs among an agent's files.
        variables["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path(variables)))
        variables.update(GIT_TERMINAL_PROMPT="0", GIT_NO_REPLACE_OBJECTS="1")
        if self.gitdir != UNKNOWN:
            variables.update(GIT_DIR=str(self.gitdir), GIT_WORK_TREE=str(self.folder))
        if self.index_file:
            variables["GIT_INDEX_FILE"] = str(self.index_file)
        if command in _INERT:
            variables["GIT_ALLOW_PROTOCOL"] = "none"
        return variables

    def call(
        self, *words: str, stdin: bytes = b"", variables: dict[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        if self.stop.is_set():
            raise Stopped
        filters = [] if words[0] in _INERT else self._trusted_filters()
        settings = [word for setting in (*_SETTINGS, *filters) for word in ("-c", setting)]
        try:
            with tempfile.TemporaryFile() as source:
                source.write(stdin)
                source.seek(0)
                child = subprocess.Popen(
                    ["git", *settings, *words],
                    cwd=self.folder,
                    env={**self._variables(words[0]), **(variables or {})},
                    stdin=source,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,  # Ctrl-C must not cut a change to the person's checkout short.
                    pass_fds=getattr(_thread, "locks", ()) if os.name == "posix" else (),
                )
        except OSError as error:
            raise refusal(f"--worktrees needs git, which cannot be run in {self.folder} ({error.strerror}).") from None
        with child:
            output, errors = self._wait_for(child)
        return subprocess.CompletedProcess(words, child.returncode, output, errors)

    def _wait_for(self, child: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
        deadline = time.monotonic() + _MOST_SECONDS
        while not self.stop.is_set() and time.monotonic() < deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return child.communicate(timeout=_GLANCE_SECONDS)
        child.terminate()
        if self.stop.is_set():
            raise Stopped
        raise refusal(f"Git did not end within {_MOST_SECONDS} s in {self.folder}. Does it wait for a passphrase?")

    def failure(self, done: subprocess.CompletedProcess[bytes]) -> MailError:
        said = one_line(done.stderr.decode(errors="replace"), 600)
        return refusal(f"--worktrees failed at `git {done.args[0]}` in {self.folder}: {PROGRAM_OUTPUT} {said}")

    def run(self, *words: str, stdin: bytes = b"", variables: dict[str, str] | None = None) -> str:
        done = self.call(*words, stdin=stdin, variables=variables)
        if done.returncode:
            raise self.failure(done)
        return os.fsdecode(done.stdout).removesuffix("\n")

    def ask(self, *words: str, stdin: bytes = b"") -> str | None:
        """None if git says no, as opposed to failing."""
        done = self.call(*words, stdin=stdin)
        if done.returncode not in (0, 1):
            raise self.failure(done)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def paths(self, *words: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return self.run(*words).split("\0")[:-1]

    def commit_of(self, name: str) -> str | None:
        return self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def tree_of(self, commit: str) -> str:
        return self.run("rev-parse", f"{commit}^{{tree}}")

    def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def changed(self, old: str, new: str, *options: str) -> list[str]:
        return self.paths("diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", *options, old, new)

    def draft(self, tree: str, *parents: str, message: str = "Unfinished work") -> str:
        """A commit that never lands, so it needs neither the person's name nor their key."""
        return self.run("commit-tree", tree, *as_parents(parents), "-m", message, variables=identity("agent-mail"))

    def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """A commit that has both, and the files in it that conflict. No checkout is touched."""
        if self.contains(ours, theirs):
            return ours, []
        if self.contains(theirs, ours):
            return theirs, []
        done = self.call("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        if done.returncode not in (0, 1) or not done.stdout:
            raise self.failure(done)
        tree, *conflicts = os.fsdecode(done.stdout).split("\0")[:-1]
        return self.draft(tree, ours, theirs), conflicts

    def update_index(self, paths: Collection[str], *options: str) -> None:
        if paths:
            self.run("update-index", *options, "-z", "--stdin", stdin=as_input(paths))

    def reverted(self, tree: str, paths: set[str], to: str) -> str:
        """The tree in which those paths are as the commit `to` has them, or lacks them."""
        entries = [line for line in self.paths("ls-tree", "-r", "-z", to) if line.partition("\t")[2] in paths]
        with tempfile.TemporaryDirectory() as scratch:
            spare = self._replace(index_file=Path(scratch, "index"))
            spare.run("read-tree", tree)
            spare.update_index(paths, "--force-remove")
            spare.run("update-index", "--replace", "-z", "--index-info", stdin=as_input(entries))
            return spare.run("write-tree")

    def set_ref(self, ref: str, commit: str, *expected: str) -> None:
        """With an expected value, which is "" for a new ref, it fails if the ref has another."""
        self.run("update-ref", "--no-deref", "--create-reflog", "-m", "agent-mail run", ref, commit, *expected)


def clear_stale_lock(path: Path) -> None:
    """Remove the lock that a killed git has left on a ref of ours."""
    lock = path.with_name(f"{path.name}.lock")
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        first = lock.stat()
        time.sleep(min(_STALE_LOCK_SECONDS, max(0, first.st_mtime + _STALE_LOCK_SECONDS - time.time())))
        if lock.stat().st_mtime_ns == first.st_mtime_ns:
            lock.unlink()


def identity(name: str) -> dict[str, str]:
    email = "agent-mail@localhost"
    return {
        "GIT_AUTHOR_NAME": name,
        "GIT_AUTHOR_EMAIL": email,
        "GIT_COMMITTER_NAME": name,
        "GIT_COMMITTER_EMAIL": email,
    }


def as_parents(commits: Iterable[str]) -> list[str]:
    return [word for commit in dict.fromkeys(commits) for word in ("-p", commit)]


def as_input(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
