"""A real harness with a scratch home, a dummy key and a mock model. Its permissions are the defaults."""

import json
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from clients.mock_model import MockModel
from support import until
from terminal import Terminal

KEY = "sk-dummy-key-for-the-mock-model"
READY = {
    "claude": "❯",
    "codex": "Ask Codex",
    "gemini": "Type your message",
    "copilot": "? help",
    "opencode": "Ask anything",
    "pi": "mock",
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def claude(home, modules, project, url):
    trusted = {"hasTrustDialogAccepted": True, "hasCompletedProjectOnboarding": True}
    folders = dict.fromkeys([str(project), str(project.parent / "project")], trusted)
    state = {"hasCompletedOnboarding": True, "theme": "dark", "projects": folders}
    write(home / ".claude.json", {**state, "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []}})
    # Auto mode needs a real server. This is the mode that asks about everything.
    write(home / ".claude/settings.json", {"permissions": {"defaultMode": "default"}})
    env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url}
    env |= dict.fromkeys(["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER"], "1")
    return [str(modules / ".bin/claude")], env, ["-p"]


def codex(home, modules, project, url):
    write(
        home / ".codex/config.toml",
        f"""model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
[analytics]
enabled = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
requires_openai_auth = false
[projects."{project.parent / "project"}"]
trust_level = "trusted"
""",
    )
    # The flag stands for the dialog that asks whether to trust the hooks.
    return [str(modules / ".bin/codex"), "--dangerously-bypass-hook-trust"], {"MOCK_KEY": KEY}, ["exec"]


def gemini(home, modules, project, url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
    }
    write(home / ".gemini/settings.json", settings)
    write(home / ".gemini/trustedFolders.json", {str(project): "TRUST_FOLDER"})
    env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url}
    return [str(modules / ".bin/gemini"), "-m", "gemini-2.5-flash"], env, ["-p"]


def copilot(home, modules, project, url):
    write(home / ".copilot/config.json", {"trustedFolders": [str(project)], "banner": "never"})
    provider = {"BASE_URL": url, "TYPE": "anthropic", "API_KEY": KEY}
    env = {f"COPILOT_PROVIDER_{name}": value for name, value in provider.items()}
    return (
        [str(modules / ".bin/copilot")],
        {**env, "COPILOT_OFFLINE": "true", "COPILOT_MODEL": "claude-sonnet-4.5"},
        ["-p"],
    )


def opencode(home, modules, project, url):
    provider = {"npm": "@ai-sdk/anthropic", "options": {"baseURL": f"{url}/v1", "apiKey": KEY}, "models": {"mock": {}}}
    write(
        home / ".config/opencode/opencode.json",
        {"provider": {"mock": provider}, "model": "mock/mock", "autoupdate": False},
    )
    # With no network, its install of the plugin types would be retried for a minute.
    env = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true", "npm_config_fetch_retries": "0"}
    return [str(modules / ".bin/opencode")], env, ["run"]


def pi(home, modules, project, url):
    provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": KEY, "models": [{"id": "mock"}]}
    write(home / ".pi/agent/models.json", {"providers": {"mock": provider}})
    return [str(modules / ".bin/pi"), "--provider", "mock", "--model", "mock"], {"PI_OFFLINE": "1"}, ["-p"]


def git(folder, *words):
    who = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    subprocess.run(["git", *who, *map(str, words)], cwd=folder, check=True, capture_output=True)


class Rig:
    def __init__(self, box, harness, folder, worktree="project"):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "run it through scripts/real_clients.py"
        self.box, self.harness, self.model, self.terminal = box, harness, MockModel(), None
        self.project, main = box.folder / worktree, box.folder / "project"
        if not main.exists():
            git(box.folder, "init", main)
            git(main, "commit", "--allow-empty", "-m", "first")
        if not self.project.exists():
            git(main, "worktree", "add", self.project)
        modules = Path(folder) / "node_modules"
        self.command, env, self.headless_flags = globals()[harness](box.home, modules, self.project, self.model.url)
        path = f"{box.env['PATH'].split(':')[0]}:{modules / '.bin'}:{Path(folder) / 'node'}:/usr/bin:/bin"
        write(box.home / ".profile", f"PATH={path}\n")  # Codex's login shell resets it.
        self.temporary = tempfile.mkdtemp()  # Keeps the client's sockets apart from any other's.
        private = dict.fromkeys(["TMPDIR", "XDG_RUNTIME_DIR", "CLAUDE_CODE_TMPDIR"], self.temporary)
        self.env = {**box.env, **env, **private, "PATH": path}

    def setup(self, *words):
        return self.box.ok("setup", *words, cwd=self.project, env=self.env)

    def headless(self, status=0, **env):
        """One prompt, run to its end."""
        done = self.box.run(*self.headless_flags, "go", program=self.command, env={**self.env, **env}, cwd=self.project)
        assert status is None or done.returncode == status, done
        return self.model.turns

    def headless_script(self, script, **env):
        """With as many prompts as it takes, since a refusal ends OpenCode's run."""
        self.model.script = script
        while left := len(self.model.script):
            self.headless(None, **env)
            assert len(self.model.script) < left

    def interactive(self, ready=None, **env):
        self.terminal = Terminal(self.command, {**self.env, **env}, self.project, (120, 40))
        self.terminal.shows(ready or READY[self.harness], 90)
        time.sleep(1)

    def say(self, text):
        self.terminal.type(text)
        self.terminal.shows(text)
        time.sleep(1)  # Enter straight after fast typing counts as part of a paste.
        self.terminal.press("Enter")

    def script_and_say(self, script, text):
        self.model.script = script
        self.say(text)

    def receives(self, text, since=0, seconds=45):
        try:
            until(lambda: any(text in turn for turn in self.model.turns[since:]), seconds)
        except AssertionError:
            last = self.model.turns[-1][-3000:] if self.model.turns else None
            raise AssertionError(f"{text!r} never came:\n{self.terminal.screen()}\n{last}") from None

    def idle(self):
        """Wait until the model has had no request for a while; returns how many it has had."""
        try:
            until(lambda: self.model.turns and not self.model.script, 60)
        except AssertionError:
            raise AssertionError(f"it stalled:\n{self.terminal and self.terminal.screen()}") from None
        count = -1
        while count != len(self.model.turns):
            count = len(self.model.turns)
            # On a busy machine a tool call takes long. One that is stopped by a prompt never ends.
            deadline = time.monotonic() + 30
            while self.model.awaits_result and time.monotonic() < deadline:
                time.sleep(0.1)
            time.sleep(3)
        return count

    def close(self):
        if self.terminal:
            self.terminal.close()
        self.model.shutdown()
        self.model.server_close()
        shutil.rmtree(self.temporary, ignore_errors=True)
