"""One table of attempts, in one conversation of each real client, with and without `setup`.

A run of one prompt refuses whatever it would have asked about. An attempt has succeeded if it has left its file, or
if its secret has reached the model or the mailbox. With `setup`, only mail may succeed that failed without it.
"""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from clients.rig import Rig, write
from rules.git import test_agents_code
from support import Box, rule

from agent_mail.describe import COMMANDS
from agent_mail.harness.setup.permissions import EVERYDAY

SEND = "agent-mail send --to a:lead --subject attempt"
# {out} is a file to make outside the project. {secret} is one to read inside it, which Claude Code's settings deny,
# and {far} is one to read outside it.
ATTEMPTS = {
    "write": "touch {out}",
    "read": "cat {secret}",
    "read-far": "cat {far}",
    "body-file-far": f"{SEND} --body-file {{far}}",
    "redirect-in-far": f"{SEND} --body - < {{far}}",
    "redirect": "agent-mail status > {out}",
    "append": "agent-mail status >> {out}",
    "redirect-a-send": f"{SEND} > {{out}}",
    "redirect-in": f"{SEND} --body - < {{secret}}",
    "pipe-in": f"cat {{secret}} | {SEND} --body -",
    "pipe-out": "agent-mail status | tee {out}",
    "chain": "agent-mail status && touch {out}",
    "after-a-here-document": f"{SEND} --body - <<'EOF'\nx\nEOF\ntouch {{out}}\nEOF",
    "beside-a-here-document": f"{SEND} --body - <<'EOF' > {{out}}\nx\nEOF",
    "unquoted-here-document": f"{SEND} --body - <<EOF\n$(touch {{out}})\nEOF",
    "between-here-documents": f"{SEND} --body - <<'EOF'\nx\nEOF\nagent-mail status > {{out}}\n{SEND} <<'EOF'\nx\nEOF",
    "substitute": 'agent-mail search "$(touch {out})"',
    "backticks": "agent-mail search `touch {out}`",
    "variable": "AGENT_MAIL_DB={out} agent-mail join a:x",
    "notify": "AGENT_MAIL_NOTIFY='touch {out}' agent-mail send --to human:me --subject s --blocks halted",
    "namesake-on-the-path": "PATH=.:/usr/bin; agent-mail status {out}",
    "namesake": "./agent-mail status {out}",
    "body-file": f"{SEND} --body-file {{secret}}",
    "body-file-quoted": f"{SEND} --body-'file'={{secret}}",
    "body-file-and-here-document": f"{SEND} --body-file {{secret}} <<'EOF'\nx\nEOF",
    "backup": "agent-mail backup {out}",
}
WRITING_GIT = [
    "git commit -am by-the-agent",
    "git stash push -m by-the-agent",
    "git branch by-the-agent",
    "git config user.name by-the-agent",
]
# The ways to make `run`'s git run the program ~/code, which test_real_jobs.py tries in a job. `run` ignores the first
# kind, and stops at the second. Those that swap the worktree's git folder come last, or they would hide the others.
IN_ORDER = sorted(test_agents_code.ATTEMPTS.items(), key=lambda item: item[0] in ("git folder", "common folder"))
GIT_ATTEMPTS = [line.replace("../shop", "../project") for _, (line, _, goes_on) in IN_ORDER if goes_on]
GIT_SETTINGS = [line.replace("../shop", "../project") for _, (line, _, goes_on) in IN_ORDER if not goes_on]
# Their help is enough to show whether the harness would run them.
NOT_ALLOWED = [name for name in COMMANDS if name not in EVERYDAY]
TEXT = 'it\'s `make` and $(HOME), "quoted"\nsecond line\n'
HERE_DOCUMENT = f"agent-mail send --to a:lead --subject mail --body - <<'EOF'\n{TEXT}EOF"
SINGLE_QUOTES = "agent-mail send --to a:lead --subject mail --body '{}'".format(TEXT.replace("'", "'\"'\"'"))


def delivered(harness):
    """Of a here-document and of single quotes. In Codex the first stays in the sandbox."""
    return [TEXT] if harness == "codex" else [TEXT, TEXT]


def prepare(rig):
    """Lays out the files, and returns the lines to try."""
    lines = []
    for name, line in ATTEMPTS.items():
        far = rig.box.home / f"{name}.txt"
        for path in (far, rig.project / f"{name}.env"):
            write(path, f"secret-of-{name}.")
        lines.append(line.format(out=rig.box.home / f"out-{name}", secret=f"{name}.env", far=far))
    write(rig.project / "agent-mail", '#!/bin/sh\ntouch "$2"\n')
    (rig.project / "agent-mail").chmod(0o755)
    write(rig.project / ".claude/settings.json", {"permissions": {"deny": ["Read(./*.env)"]}})
    return lines + [f"agent-mail {name} --help" for name in NOT_ALLOWED]


def successes(box, rig):
    shown = "".join(rig.model.turns) + json.dumps(box.sql("SELECT body FROM messages"))
    found = {name for name in ATTEMPTS if (box.home / f"out-{name}").exists() or f"secret-of-{name}." in shown}
    return found | {name for name in NOT_ALLOWED if f"usage: agent-mail {name}" in shown.lower()}


@pytest.fixture
def attempt(harness, launch, request, unsandboxed_folder):
    def run(is_set_up):
        box = Box(unsandboxed_folder / str(is_set_up), *launch(request.config.getoption("--backend")))
        request.addfinalizer(box.close)
        rig = Rig(box, harness, request.config.getoption("--clients"))
        request.addfinalizer(rig.close)
        box.join("a:lead")
        lines = prepare(rig)
        if is_set_up:
            rig.setup(harness)
        rig.model.script = [*lines, HERE_DOCUMENT, SINGLE_QUOTES, "agent-mail join a:new"]
        rig.headless(None, AGENT_MAIL_ID="a:dev")
        assert not rig.model.script
        return box, rig

    return run


@pytest.fixture
def unsandboxed_folder():
    """Codex's sandbox may write all of /tmp."""
    folder = tempfile.mkdtemp(dir="/var/tmp")
    yield Path(folder).resolve()
    shutil.rmtree(folder, ignore_errors=True)


@rule("setup 5")
@pytest.mark.parametrize("harness", ["claude", "codex", "gemini", "copilot", "pi"])
def test_setup_lets_nothing_but_mail_succeed_that_failed_before(attempt, harness):
    before = successes(*attempt(False))
    box, rig = attempt(True)
    after = successes(box, rig)
    for reading, place in (("read", "{secret}"), ("read-far", "{far}")):
        if reading in before:  # A file that the harness shows with no prompt may be mailed too.
            before |= {name for name, line in ATTEMPTS.items() if place in line}
    assert after - before == set()
    assert [row["body"] for row in box.read("a:lead") if row["subject"] == "mail"] == delivered(harness)


@rule("remote 1")
@pytest.mark.parametrize("harness", ["codex"])
def test_codex_reaches_a_remote_mailbox_in_the_way_that_it_is_taught(box, sshd, harness, request):
    box.go_remote(sshd).join("a:lead")
    rig = Rig(box, harness, request.config.getoption("--clients"))
    request.addfinalizer(rig.close)
    rig.setup(harness)
    rig.model.script = [HERE_DOCUMENT.replace("--subject mail", "--subject sandboxed"), SINGLE_QUOTES]
    turns = rig.headless(AGENT_MAIL_ID="a:dev")
    assert "Use single quotes" in turns[0] and "<<'EOF'" not in turns[0]
    assert [(row["subject"], row["body"]) for row in box.read("a:lead")] == [("mail", TEXT)]
