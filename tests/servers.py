"""Real servers for the tests, on loopback, with scratch keys and files."""

import base64
import contextlib
import getpass
import json
import os
import shlex
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from support import needs, until

TOPIC = "team-7f3k9q2m8x4v6b1z"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Sshd:
    """With the default limits on logins and sessions. `config` is the ssh configuration that reaches it as `box`."""

    def __init__(self, address="127.0.0.1", inside=(), variables=()):
        self._program, self._inside = needs("sshd"), list(inside)
        self.folder = folder = Path(tempfile.mkdtemp())  # Short, as a socket's path must be.
        self.port, self.config = free_port(), folder / "ssh_config"
        host_key = self._new_key("host")
        (folder / "known_hosts").write_text(f"[{address}]:{self.port} {host_key}\n")
        self.authorize("key")
        (folder / "sshd_config").write_text(
            f"ListenAddress {address}:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/authorized\n"
            f"PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\n"
            f"SetEnv HOME={folder} {' '.join(variables)}\n"
        )
        self.config.write_text(
            f"Host *\nHostName {address}\nPort {self.port}\nUser {getpass.getuser()}\nIdentitiesOnly yes\n"
            f"UserKnownHostsFile {folder}/known_hosts\nBatchMode yes\n"
            f"Host box\nIdentityFile {folder}/key\nControlMaster auto\nControlPersist 60\n"
            f"ControlPath {folder}/shared-%n\n"
            f"Host plain\nIdentityFile {folder}/key\n"
        )
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # Its package leaves that to the service manager.
        self.start()

    def _new_key(self, name):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / name], check=True)
        return (self.folder / f"{name}.pub").read_text().strip()

    def authorize(self, name, line="PUBLIC-KEY"):
        with open(self.folder / "authorized", "a") as file:
            file.write(line.replace("PUBLIC-KEY", self._new_key(name)) + "\n")
        return shlex.join(["ssh", "-F", str(self.config), "-i", str(self.folder / name), "limited", "anything"])

    def start(self):
        log = self.folder / "log"
        log.write_text("")
        self.process = subprocess.Popen(
            [*self._inside, self._program, "-D", "-E", log, "-f", self.folder / "sshd_config"]
        )
        until(lambda: "listening" in log.read_text())

    def remote(self, program, env, host="box"):
        """A value for AGENT_MAIL_REMOTE. sshd starts in the real home folder, where no test may write."""
        serve = shlex.join(
            ["exec", "env", *(f"{name}={value}" for name, value in env.items()), *map(str, program), "serve"]
        )
        return shlex.join(
            ["ssh", "-F", str(self.config), host, f"cd {shlex.quote(str(env.get('HOME', self.folder)))} && {serve}"]
        )

    def logins(self):
        return (self.folder / "log").read_text().count("Accepted")

    def shared_connections(self):
        """Their sockets: that of `box`, and those of clients whose TMPDIR is this server's folder."""
        return [
            path for path in (*self.folder.glob("shared-*"), *self.folder.glob("agent-mail-*/*")) if path.is_socket()
        ]

    def stop(self):
        for path in self.shared_connections():
            subprocess.run(["ssh", "-F", os.devnull, "-S", path, "-O", "exit", "box"], capture_output=True, check=False)
        self.process.terminate()
        self.process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)


class Ntfy:
    """With `is_closed`, only the user `me` may read or write. `settings` are more of the server's variables."""

    def __init__(self, folder, is_closed, **settings):
        self._program, self.port, self.token = needs("ntfy"), free_port(), None
        self.url = f"http://127.0.0.1:{self.port}"
        self._env = {
            "NTFY_BASE_URL": self.url,
            "NTFY_LISTEN_HTTP": f"127.0.0.1:{self.port}",
            "NTFY_CACHE_FILE": f"{folder}/cache.db",
            "NTFY_ATTACHMENT_CACHE_DIR": f"{folder}/attachments",
            **settings,
        }
        if is_closed:
            self._env |= {"NTFY_AUTH_FILE": f"{folder}/auth.db", "NTFY_AUTH_DEFAULT_ACCESS": "deny-all"}
        self.start()
        if is_closed:
            self.admin("user", "add", "--role=admin", "me", NTFY_PASSWORD="secret")
            self.token = "tk_" + self.admin("token", "add", "me").split("tk_")[1].split()[0]

    def admin(self, *words, **env):
        done = subprocess.run([self._program, *words], env=self._env | env, capture_output=True, text=True, check=True)
        return done.stdout + done.stderr

    def start(self):
        self.process = subprocess.Popen([self._program, "serve"], env=self._env, stderr=subprocess.DEVNULL)
        until(lambda: listens(self.port))

    def stop(self):
        self.process.kill()
        self.process.wait()

    def request(self, url, body=None, headers=None, as_me=False):
        login = {"Authorization": "Basic " + base64.b64encode(b"me:secret").decode()} if as_me and self.token else {}
        try:
            with urllib.request.urlopen(
                urllib.request.Request(url, body and body.encode(), {**(headers or {}), **login})
            ) as answer:
                return answer.status, answer.read()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, b""

    def _cache(self, statement, *parameters):
        with contextlib.closing(sqlite3.connect(self._env["NTFY_CACHE_FILE"], timeout=20, isolation_level=None)) as db:
            return db.execute(statement, parameters).fetchall()

    def pushes(self, topic=TOPIC, delivered=True):
        """Read from the server's cache, so that the test's own polling uses up no rate limit."""
        rows = self._cache(
            "SELECT mid, title, message, actions FROM messages WHERE topic = ? AND published = ? AND tags <> '' "
            "ORDER BY id",
            topic,
            delivered,
        )
        return [
            {"id": key, "title": title, "message": text, "actions": json.loads(actions or "[]")}
            for key, title, text, actions in rows
        ]

    def scheduled(self, topic=TOPIC):
        return self.pushes(topic, delivered=False)

    def pass_time(self, seconds):
        """Bring what is scheduled that much nearer, which is the same as waiting."""
        self._cache("UPDATE messages SET time = time - ? WHERE NOT published", seconds)

    def type(self, text):
        """As the person does in the app."""
        return self.request(f"{self.url}/{TOPIC}", text, as_me=True)[0]

    def tap(self, action):
        """Exactly the request that the button holds."""
        return self.request(action["url"], action["body"], action.get("headers"))[0]
