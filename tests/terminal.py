"""A program in a real terminal: a tmux server of the test's own."""

import shlex
import shutil
import subprocess
import tempfile

from support import until


class Terminal:
    def __init__(self, command, env, cwd, size=(160, 50)):
        self.folder = tempfile.mkdtemp()  # Short, as a socket's path must be.
        line = shlex.join(["env", "-i", "TERM=tmux-256color", "LANG=C.UTF-8", *(f"{k}={v}" for k, v in env.items())])
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", cwd, f"exec {line} {shlex.join(command)}")

    def tmux(self, *words, check=True):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self.folder}/socket", *map(str, words)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", check=check).stdout

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, text, seconds=20):
        try:
            return until(lambda: text in (screen := self.screen()) and screen, seconds)
        except AssertionError:
            raise AssertionError(f"{text!r} is not on the screen:\n{self.screen()}") from None

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", text)

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def close(self):
        self.tmux("kill-server", check=False)
        shutil.rmtree(self.folder, ignore_errors=True)
