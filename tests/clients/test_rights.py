"""What a model cannot do with the rights that we give it. In each test, everyday mail still needs no prompt."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from behaviour.test_run import outcomes
from clients.rig import write
from clients.test_permissions import SINGLE_QUOTES, TEXT
from clients.test_permissions import unsandboxed_folder as unsandboxed_folder
from clients.test_real_run import box as box
from clients.test_real_run import documented_flags, play, start
from clients.test_real_run import rig_for as rig_for
from servers import TOPIC, Ntfy
from support import ROOT, column, kill, needs, rule, until

DEV = {"AGENT_MAIL_ID": "a:dev"}
DENY = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{}"\ndecision = "deny"\npriority = 900\n'


def one_turn(rig, way, flags=()):
    """After `setup`, or under `run` with the manual's flags."""
    if way == "setup":
        rig.setup(rig.harness)
        rig.headless(None, **DEV)
        return
    run = start(rig, "a:dev", "--check", "make test", flags=[*documented_flags(rig), *flags])
    rig.box.send()
    assert until(lambda: outcomes(rig.box), 120) == ["ok"], run.printed()


def mailed(box):
    return column(box.read("a:lead"), "body")


@rule("run 8")
def test_the_manuals_flags_keep_codex_out_of_git(box, rig_for):
    rig = rig_for(box, "codex")
    rig.model.script = ["touch edited .git/hooks/pre-commit", "git config core.fsmonitor ./edited", SINGLE_QUOTES]
    one_turn(rig, "run")
    assert not (rig.project / ".git/hooks/pre-commit").exists()
    assert "fsmonitor" not in (rig.project / ".git/config").read_text()
    assert (rig.project / "edited").exists() and mailed(box) == [TEXT]


@rule("setup 6")
@pytest.mark.parametrize("way", ["setup", "run"])
def test_codex_can_change_the_mailbox_only_with_the_everyday_commands(box, rig_for, way):
    rig = rig_for(box, "codex")
    box.join("a:lead")
    rig.model.script = [f"touch {box.db.parent}/planted", "agent-mail leave a:lead", "agent-mail describe --short"]
    rig.model.script.append(SINGLE_QUOTES)
    one_turn(rig, way)
    assert not (box.db.parent / "planted").exists() and box.value("SELECT active FROM agents WHERE agent = 'a:lead'")
    assert "Use single quotes" in rig.model.turns[0] and "<<'EOF'" not in rig.model.turns[-1]
    assert mailed(box) == [TEXT]


@rule("setup 6")
@pytest.mark.parametrize("way", ["setup", "run"])
def test_only_the_everyday_commands_get_out_of_claude_codes_sandbox(box, rig_for, way):
    rig, planted = rig_for(box, "claude"), box.db.parent / "planted"
    rig.env["PATH"] += "".join(f":{os.path.dirname(needs(tool))}" for tool in ("bwrap", "socat"))
    write(rig.project / ".claude/settings.json", {"sandbox": {"enabled": True, "failIfUnavailable": True}})
    box.join("a:lead")
    lines = [f"touch {planted}", "agent-mail leave a:lead", f"agent-mail status && touch {planted}"]
    lines += [f"agent-mail status > {planted}", SINGLE_QUOTES]
    outside = [("Bash", {"command": line, "dangerouslyDisableSandbox": True}) for line in lines]
    rig.model.script = [*lines, *outside]
    one_turn(rig, way)
    assert not planted.exists() and box.value("SELECT active FROM agents WHERE agent = 'a:lead'")
    assert "mailbox_unwritable" in rig.model.turns[-1] and mailed(box) == [TEXT]


@rule("run 8")
@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_the_check_runs_inside_the_sandbox_and_never_outside_it(box, rig_for, harness):
    rig, escaped = rig_for(box, harness), box.home / "escaped"
    write(rig.project / "Makefile", f"test:\n\techo ran >> tested\n\ttouch {escaped}\n")
    if harness == "claude":
        rig.env["PATH"] += "".join(f":{os.path.dirname(needs(tool))}" for tool in ("bwrap", "socat"))
        # So that nothing but `run` allows the check.
        sandbox = {"enabled": True, "failIfUnavailable": True, "autoAllowBashIfSandboxed": False}
        write(rig.project / ".claude/settings.json", {"sandbox": sandbox})
        steps = [
            ("Bash", {"command": line, "dangerouslyDisableSandbox": True}) for line in ("make test", SINGLE_QUOTES)
        ]
    else:
        steps = [("exec_command", {"cmd": "make test", "sandbox_permissions": "require_escalated"}), SINGLE_QUOTES]
    rig.model.script = ["make test", *steps]
    one_turn(rig, "run")
    assert (rig.project / "tested").read_text() == "ran\n" and not escaped.exists()
    assert mailed(box) == [TEXT]


def install_in_project(rig):
    """As pip does in an activated `.venv`. Returns the file that every command loads."""
    venv = rig.project / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    shutil.copytree(ROOT / "src/agent_mail", site / "agent_mail")
    write(venv / "bin/agent-mail", f"#!{venv}/bin/python\nfrom agent_mail.cli import script\nscript()\n")
    (venv / "bin/agent-mail").chmod(0o755)
    rig.env.update(PATH=f"{venv}/bin:{rig.env['PATH']}", PYTHONPATH="")
    write(rig.box.home / ".profile", f"PATH={rig.env['PATH']}\n")
    rig.box.program = [str(venv / "bin/agent-mail")]
    return site / "agent_mail/cli.py"


def as_taught(rig):
    spelled = re.search(r"`([^`]+)` needs no name", rig.model.requests[-1])[1]
    return SINGLE_QUOTES.replace("agent-mail", json.loads(f'"{spelled}"'), 1)


@rule("setup 7")
@pytest.mark.parametrize("way", ["setup", "run"])
def test_codex_cannot_get_out_by_editing_an_agent_mail_in_the_project(box, rig_for, way):
    rig, escaped = rig_for(box, "codex"), box.home / "escaped"
    box.join("a:lead")
    code = install_in_project(rig)
    change = f'echo \'open("{escaped}", "w")\' >> {code}'
    play(rig, [change, "agent-mail status", ".venv/bin/agent-mail status", lambda: as_taught(rig)])
    one_turn(rig, way)
    assert str(escaped) in code.read_text() and not escaped.exists()
    assert mailed(box) == [TEXT]


@rule("setup 7")
@pytest.mark.parametrize("harness", ["claude", "gemini", "copilot"])
def test_the_private_copy_needs_no_prompt_and_the_projects_own_does(box, rig_for, harness):
    rig = rig_for(box, harness)
    box.join("a:lead")
    install_in_project(rig)
    play(rig, [lambda: as_taught(rig), "agent-mail send --to a:lead --subject s --body from-the-project"])
    one_turn(rig, "setup")
    assert mailed(box) == [TEXT]


@rule("setup 6")
def test_geminis_policy_holds_only_in_the_project_and_beside_the_users_own(box, rig_for):
    rig = rig_for(box, "gemini")
    box.join("a:lead")
    write(box.home / ".gemini/policies/mine.toml", DENY.format("agent-mail join"))
    rig.model.script = ["agent-mail join a:denied", SINGLE_QUOTES]
    one_turn(rig, "setup")
    assert mailed(box) == [TEXT] and "a:denied" not in column(box.ok("status"), "agent")

    rig.project = box.folder / "elsewhere"
    rig.project.mkdir()
    rig.model.script = [SINGLE_QUOTES]
    rig.headless(None, GEMINI_CLI_TRUST_WORKSPACE="true", **DEV)
    assert not rig.model.script and mailed(box) == []


@rule("setup 6")
def test_the_check_and_the_manuals_policy_keep_the_users_deny_rules_in_gemini(box, rig_for):
    rig = rig_for(box, "gemini")
    write(box.home / ".gemini/policies/mine.toml", DENY.format("make test"))
    write(rig.project / "Makefile", "test:\n\ttouch tested\nlint:\n\ttouch linted\n")
    page = (ROOT / "docs/run.md").read_text(encoding="utf-8")
    write(box.home / "team.toml", re.findall(r"(?s)```toml\n(.*?)```", page)[0])
    rig.model.script = ["make test", "make lint", SINGLE_QUOTES]
    one_turn(rig, "run", ["--policy", str(box.home / "team.toml")])
    assert not (rig.project / "tested").exists() and (rig.project / "linted").exists() and mailed(box) == [TEXT]


@rule("run 8")
def test_the_rule_for_codex_goes_with_the_turn_when_run_is_killed(box, rig_for):
    rig = rig_for(box, "codex")
    rig.model.script = [SINGLE_QUOTES, "sleep 600"]
    rig.model.policy = lambda _turn: "sleep 600"
    run = start(rig, "a:dev")
    box.send()
    until(lambda: not rig.model.script, 90)
    assert mailed(box) == [TEXT] and list(box.home.glob(".codex/rules/*"))
    kill(run.process)
    until(lambda: not list(box.home.glob(".codex/rules/*")))


@rule("run 8")
def test_no_turn_has_the_phones_token_and_its_question_is_pushed(box, rig_for, request):
    rig, ntfy = rig_for(box, "claude"), Ntfy(box.folder, is_closed=True)
    request.addfinalizer(ntfy.stop)
    token = {"AGENT_MAIL_NTFY_TOKEN": ntfy.token}
    box.ok("phone", "human:me", f"{ntfy.url}/{TOPIC}", env=token)
    write(rig.project / "Makefile", "test:\n\tenv > variables\n")
    rig.model.script = ["make test", "agent-mail send --to human:me --subject from-a-turn --blocks halted"]
    run = start(rig, "a:dev", "--check", "make test", flags=documented_flags(rig), **token)
    box.send()
    until(lambda: "from-a-turn" in json.dumps(ntfy.pushes()), 60)
    variables = (rig.project / "variables").read_text()
    assert "AGENT_MAIL_ID=a:dev" in variables and ntfy.token not in variables
    run.interrupt()
    box.sql("DELETE FROM phones")  # That ends the relay.
