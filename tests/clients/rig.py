"""A real harness with our hooks set up, a scratch home, a dummy key and a mock model."""

import json
import shutil
import socket
import tempfile
import time
from pathlib import Path

from clients.mock_model import MockModel
from support import until
from terminal import Terminal

KEY = "sk-dummy-key-for-the-mock-model"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def claude(box, modules, project, url):
    trusted = {"hasTrustDialogAccepted": True, "hasCompletedProjectOnboarding": True}
    state = {"hasCompletedOnboarding": True, "theme": "dark", "projects": {str(project): trusted}}
    write(box.home / ".claude.json", {**state, "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []}})
    write(box.home / ".claude/settings.json", {"permissions": {"allow": ["Bash"], "defaultMode": "default"}})
    env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url}
    env |= dict.fromkeys(["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"], "1")
    (binary,) = modules.glob("@anthropic-ai/claude-code-*/claude")
    return [str(binary)], env, ["-p"]


def codex(box, modules, project, url):
    write(
        box.home / ".codex/config.toml",
        f"""model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "workspace-write"
[sandbox_workspace_write]
writable_roots = ["{box.db.parent}"]
[analytics]
enabled = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
requires_openai_auth = false
[projects."{project}"]
trust_level = "trusted"
""",
    )
    command = [str(modules / ".bin/codex"), "--dangerously-bypass-hook-trust"]
    return command, {"MOCK_KEY": KEY}, ["exec", "--skip-git-repo-check"]


def gemini(box, modules, project, url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    write(box.home / ".gemini/settings.json", settings)
    env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return [str(modules / ".bin/gemini"), "-m", "gemini-2.5-flash", "--yolo"], env, ["-p"]


class Rig:
    def __init__(self, box, harness, folder):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "run it through scripts/real_clients.py"
        self.box, self.model, self.terminal = box, MockModel(), None
        self.project = box.folder / "project"
        self.project.mkdir()
        modules = Path(folder) / "node_modules"
        configure = {"claude": claude, "codex": codex, "gemini": gemini}[harness]
        self.command, env, self.headless_flags = configure(box, modules, self.project, self.model.url)
        path = f"{box.env['PATH'].split(':')[0]}:{modules / '.bin'}:{Path(folder) / 'node'}:/usr/bin:/bin"
        write(box.home / ".profile", f"PATH={path}\n")  # Codex's login shell resets it.
        self.temporary = tempfile.mkdtemp()  # Keeps the client's sockets apart from any other's.
        private = dict.fromkeys(["TMPDIR", "XDG_RUNTIME_DIR", "CLAUDE_CODE_TMPDIR"], self.temporary)
        self.env = {**box.env, **env, **private, "PATH": path}
        box.ok("status")
        box.ok("setup", harness, cwd=self.project)

    def headless(self, **env):
        """One prompt, run to its end."""
        words = [*self.headless_flags, "go"]
        done = self.box.run(*words, program=self.command, env={**self.env, **env}, cwd=self.project)
        assert done.returncode == 0, done
        return self.model.turns

    def interactive(self, ready, **env):
        self.terminal = Terminal(self.command, {**self.env, **env}, self.project)
        self.terminal.shows(ready, 60)

    def say(self, text):
        self.terminal.type(text)
        self.terminal.shows(text)
        time.sleep(1)  # Enter straight after fast typing counts as part of a paste.
        self.terminal.press("Enter")

    def receives(self, text, since=0, seconds=45):
        try:
            until(lambda: any(text in turn for turn in self.model.turns[since:]), seconds)
        except AssertionError:
            last = self.model.turns[-1][-3000:] if self.model.turns else None
            raise AssertionError(f"{text!r} never came:\n{self.terminal.screen()}\n{last}") from None

    def idle(self):
        """Wait until the model has had no request for a while; returns how many it has had."""
        until(lambda: self.model.turns and not self.model.script, 60)
        count = -1
        while count != len(self.model.turns):
            count = len(self.model.turns)
            time.sleep(3)
        return count

    def close(self):
        if self.terminal:
            self.terminal.close()
        self.model.shutdown()
        self.model.server_close()
        shutil.rmtree(self.temporary, ignore_errors=True)
