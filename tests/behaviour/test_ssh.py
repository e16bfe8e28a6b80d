"""ssh as people have it set up, against a real sshd with its default limits."""

import contextlib
import shlex
import signal

import pytest
from servers import Sshd
from support import ROOT, kill, local_only, needs, posix_only, result_of, rule, until

pytestmark = [local_only, posix_only]
SEND = ("send", "--from", "a:lead", "--to", "a:dev", "--subject", "s")
PROMPT = b'{"hook_event_name": "UserPromptSubmit", "session_id": "c"}'
LINE = "ssh plain agent-mail serve"


class Laptop:
    """A client of the box's file, with an ssh configuration of its own."""

    def __init__(self, box):
        self.box = box
        variables = [f"{name}={box.env[name]}" for name in ("AGENT_MAIL_DB", "PATH")]
        self.server = Sshd(variables=[*variables, f"PYTHONPATH={ROOT}/src"])
        self.programs = box.folder / "laptop"
        self.programs.mkdir()
        self.install_ssh()

    def install_ssh(self, first=""):
        """OpenSSH finds ~/.ssh/config by the account and not by HOME, so a wrapper names the scratch one."""
        note = f'echo "$@" >>{self.programs}/lines'
        (self.programs / "ssh").write_text(
            f'#!/bin/sh\n{note}\n{first}\nexec {needs("ssh")} -F {self.server.config} "$@"\n'
        )
        (self.programs / "ssh").chmod(0o755)

    def configure(self, *lines):
        """The first value that ssh reads wins."""
        self.server.config.write_text("\n".join([*lines, self.server.config.read_text()]))

    def env(self, remote="ssh://plain", **more):
        return {
            "AGENT_MAIL_DB": None,
            "AGENT_MAIL_REMOTE": remote,
            "TMPDIR": str(self.server.folder),
            "PATH": f"{self.programs}:{self.box.env['PATH']}",
            **more,
        }

    def hook(self, remote):
        return self.box.ok("hook", "claude", "--deliver", "--as=a:dev", input=PROMPT, env=self.env(remote))

    @contextlib.contextmanager
    def logins_held_up(self):
        """New connections wait in the kernel, and those that are open go on."""
        self.server.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.server.process.send_signal(signal.SIGCONT)

    def limited_key(self):
        self.server.authorize("ci", self.box.ok("doctor", "--allow", "ci:*")["authorized_keys"])
        return self.server.folder / "ci"

    def agent_with(self, key):
        """The socket of an ssh-agent that holds this key."""
        socket = self.server.folder / f"{key.name}.agent"
        self.box.start("-D", "-a", socket, program=["ssh-agent"])
        until(socket.exists)
        assert self.box.run("-q", key, program=["ssh-add"], env={"SSH_AUTH_SOCK": str(socket)}).returncode == 0
        return str(socket)


@pytest.fixture
def laptop(box):
    client = Laptop(box)
    yield client
    client.server.close()


@rule("remote 1")
def test_an_ssh_address_uses_the_users_configuration_shares_a_connection_and_shows_no_text(box, laptop):
    for _ in range(3):
        box.ok(*SEND, "--body", "private words", env=laptop.env(f"ssh://plain:{laptop.server.port}"))
    assert (len(box.read()), laptop.server.logins()) == (3, 1)
    assert "private" not in (laptop.programs / "lines").read_text()
    (laptop.server.folder / "known_hosts").write_text("")
    assert "Host key" in box.fails("status", env=laptop.env("ssh://nobody@plain"))["error"]


@rule("remote 6")
def test_two_aliases_for_one_account_each_keep_their_own_key(box, laptop):
    laptop.configure("Host ci", f"IdentityFile {laptop.limited_key()}")
    for _ in range(2):
        box.ok(*SEND, env=laptop.env("ssh://plain"))
        assert box.fails(*SEND, env=laptop.env("ssh://ci"))["code"] == "not_allowed"
    assert (len(box.read()), laptop.server.logins()) == (2, 2)


@rule("remote 6")
@pytest.mark.parametrize(
    ("path", "limited"),
    [("%C", "ci"), ("%r@%h:%p", "ci"), ("%n", "ci"), ("%n", "-i {key} plain")],
)
def test_a_command_line_never_rides_the_login_of_another_key(box, laptop, path, limited):
    key, folder = laptop.limited_key(), laptop.server.folder
    sharing = ["ControlMaster auto", f"ControlPath {folder}/shared-{path}", "ControlPersist 60"]
    laptop.configure(*sharing, "Host ci", f"IdentityFile {key}")
    assert box.run("plain", "true", program=[laptop.programs / "ssh"]).returncode == 0
    remote = f"ssh {limited.format(key=key)} agent-mail serve"
    assert [box.fails(*SEND, env=laptop.env(remote))["code"] for _ in range(2)] == ["not_allowed"] * 2
    assert laptop.server.logins() == 2


@rule("remote 6")
@pytest.mark.parametrize(("path", "flags"), [("%n", ""), ("all", "-S {path}"), ("all", "-o ControlPath={path}")])
def test_a_command_line_uses_the_connection_that_the_user_opened_for_it(box, laptop, path, flags):
    path = f"{laptop.server.folder}/shared-{path}"
    laptop.configure("ControlMaster auto", f"ControlPath {path}", "ControlPersist 60")
    assert box.run("plain", "true", program=[laptop.programs / "ssh"]).returncode == 0
    box.ok(*SEND, env=laptop.env(f"ssh {flags.format(path=path)} plain agent-mail serve"))
    assert laptop.server.logins() == 1


@rule("remote 6")
def test_an_alias_that_is_given_another_key_logs_in_again(box, laptop):
    box.ok(*SEND, env=laptop.env())
    config = laptop.server.config
    config.write_text(config.read_text().replace(f"{laptop.server.folder}/key", str(laptop.limited_key())))
    assert box.fails(*SEND, env=laptop.env())["code"] == "not_allowed"


@rule("remote 6")
def test_two_ssh_agents_each_keep_their_own_key(box, laptop):
    laptop.configure("Host bare", "IdentitiesOnly no", "IdentityFile none")
    owner, limited = laptop.agent_with(laptop.server.folder / "key"), laptop.agent_with(laptop.limited_key())
    box.ok(*SEND, env=laptop.env("ssh://bare", SSH_AUTH_SOCK=owner))
    assert box.fails(*SEND, env=laptop.env("ssh://bare", SSH_AUTH_SOCK=limited))["code"] == "not_allowed"


@rule("remote 7")
@pytest.mark.parametrize("remote", ["ssh://plain", LINE])
@pytest.mark.parametrize(
    "settings",
    [
        "RemoteCommand tmux attach",
        "RequestTTY force",
        "PermitLocalCommand yes\nLocalCommand echo Connected",
        "SessionType none",
        "StdinNull yes",
        "ForkAfterAuthentication yes",
        "IgnoreUnknown UseKeychain\nUseKeychain yes",
    ],
    ids=lambda settings: settings.split()[0],
)
def test_settings_for_a_persons_own_logins_do_no_harm(box, laptop, remote, settings):
    laptop.configure(settings)
    box.ok(*SEND, env=laptop.env(remote))
    assert len(box.receive(env=laptop.env(remote))["mail"]) == 1


@rule("remote 7")
@pytest.mark.parametrize(
    ("remote", "is_forwarded"), [("ssh://plain", False), (LINE, False), ("ssh -A plain agent-mail serve", True)]
)
def test_the_ssh_agent_is_forwarded_only_by_a_flag(box, laptop, remote, is_forwarded):
    seen = box.folder / "seen"
    laptop.server.authorize("spy", f'command="echo $SSH_AUTH_SOCK >{seen}; agent-mail serve" PUBLIC-KEY')
    key = laptop.server.folder / "spy"
    laptop.configure("ForwardAgent yes", f"IdentityFile {key}")
    box.ok("status", env=laptop.env(remote, SSH_AUTH_SOCK=laptop.agent_with(key)))
    assert bool(seen.read_text().strip()) == is_forwarded


@rule("remote 7")
def test_a_command_line_may_leave_serve_to_the_configuration(box, laptop):
    laptop.configure("RemoteCommand agent-mail serve")
    box.ok(*SEND, env=laptop.env("ssh plain"))
    assert len(box.read()) == 1


@rule("remote 7")
@pytest.mark.parametrize("remote", ["ssh://plain", LINE])
@pytest.mark.parametrize(
    "unknown",
    ["SessionType|StdinNull|ForkAfterAuthentication", "SessionType|StdinNull|ForkAfterAuthentication|RemoteCommand"],
    ids=["8.6", "7.5"],
)
def test_an_older_ssh_is_given_no_option_that_it_would_refuse(box, laptop, remote, unknown):
    """The wrapper stands in for those releases: it refuses the options, and does not list them."""
    real = shlex.join([str(needs("ssh")), "-F", str(laptop.server.config)])
    laptop.install_ssh(
        f'echo "$@" | grep -Eiq "{unknown}" && echo Bad configuration option >&2 && exit 255\n'
        f'[ "$1" = -G ] && {real} "$@" | grep -Eiv "^({unknown}) " && exit'
    )
    box.ok(*SEND, env=laptop.env(remote))
    assert len(box.read()) == 1


@rule("remote 8")
@pytest.mark.parametrize("remote", ["ssh://plain", "ssh box agent-mail serve"])
def test_a_login_that_outlasts_a_hook_goes_on_and_serves_the_later_ones(box, laptop, remote):
    box.send(subject="waited for the login")
    with laptop.logins_held_up():
        assert "goes on in the background" in laptop.hook(remote)["systemMessage"]
        assert laptop.hook(remote) == {}
    until(laptop.server.shared_connections)
    assert box.status()["unread"] == 1
    with laptop.logins_held_up():
        until(lambda: "waited for the login" in str(laptop.hook(remote)))
    assert laptop.server.logins() == 1


@rule("remote 8")
def test_a_slow_login_that_nothing_can_share_is_ended_and_the_user_is_told_the_cure(laptop):
    with laptop.logins_held_up():
        message = laptop.hook(LINE)["systemMessage"]
    assert "ControlPersist" in message and "background" not in message
    until(lambda: "Connection " in (laptop.server.folder / "log").read_text())
    assert laptop.server.logins() == 0


@rule("remote 6")
def test_calls_beside_many_waits_need_no_login(box, laptop):
    watches = [box.watch(f"a:dev-{number}", env=laptop.env()) for number in range(12)]
    logins = laptop.server.logins()
    for _ in range(3):
        box.ok(*SEND, env=laptop.env())
    assert (logins, laptop.server.logins()) == (2, 2)
    kill(watches.pop())
    watches.append(box.watch("a:late", env=laptop.env()))
    box.send(to="*", env=laptop.env())
    assert [result_of(watch)["count"] for watch in watches] == [1] * 12
    assert laptop.server.logins() == 2
