import json
import os
import shutil
import signal
import sys
import tarfile
from pathlib import Path

import pytest
from environments import install_npm, npm_tarballs
from support import Box, linux_only, posix_only, result_of, rule, until

from agent_mail.system.process import is_alive


@pytest.fixture
def bare(tmp_path):
    """An empty folder, with a space and a quote in its name, and a PATH that has Node and no Python."""
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("node", "npm", "npx", "sh"):
        (tools / name).symlink_to(shutil.which(name))
    env = {"PATH": str(tools), "npm_config_offline": "true", "npm_config_update_notifier": "false"}
    box = Box(tmp_path / "it's empty", [], env)
    box.tools = tools
    yield box
    box.close()


def installed(box, tarballs=None):
    box.program = [str(install_npm(box.folder, tarballs, box.env) / ".bin" / "agent-mail")]
    return box


def send_watch_read(box):
    watch = box.watch()
    box.send("a:lead", "a:dev", "héllo", "--body", "-", input=b"from stdin")
    read, again = result_of(watch)["next"]
    (message,) = box.shell(read, cwd=box.home)
    assert (message["subject"], message["body"]) == ("héllo", "from stdin")
    assert box.shell(again + " --once")["next"] == [again]


@rule("distribution 3")
def test_the_packages_have_exact_versions_and_no_scripts_or_links():
    manifests = []
    for tarball in npm_tarballs():
        with tarfile.open(tarball) as archive:
            assert all(member.isfile() for member in archive)
            manifests.append(json.load(archive.extractfile("package/package.json")))
    shim, platform = manifests
    assert not {"scripts", "dependencies"} & {*shim, *platform}
    assert list(shim["optionalDependencies"].values()) == [platform["version"]] * 5
    assert platform["name"] in shim["optionalDependencies"]
    assert list(shim["bin"]) == ["agent-mail", "agent-mail-cli"]


@rule("distribution 3")
@posix_only
def test_an_offline_install_works_with_no_python(bare):
    send_watch_read(installed(bare))
    on_path = {"PATH": f"{bare.tools}:{Path(bare.program[0]).parent}"}
    assert bare.ok("watch", "a:dev", "--once", env=on_path)["next"] == ["agent-mail watch a:dev"]


@rule("distribution 4")
@posix_only
@pytest.mark.parametrize("install_first", [True, False])
def test_through_npx_every_next_command_runs_as_printed(bare, install_first):
    packages = [] if install_first else [f"--package={tarball}" for tarball in npm_tarballs()]
    if install_first:
        installed(bare)
    # Another program of the same name must not be the one that `next` runs.
    (bare.tools / "agent-mail").symlink_to(shutil.which("false"))
    bare.program = [str(bare.tools / "npx"), "--yes", "--silent", *packages, "agent-mail"]
    bare.ok("status")
    send_watch_read(bare)


@rule("distribution 5")
@posix_only
def test_without_its_binary_the_shim_uses_a_python_or_says_what_is_missing(bare):
    installed(bare, npm_tarballs()[:1])
    error = bare.fails("status")
    assert error["code"] == "no_runtime"
    assert "@0.9.0" in error["expected"] and len(error["found"]) == 2 and error["fix"]
    (bare.tools / "python3").symlink_to(shutil.which("false"))
    (bare.tools / "python").symlink_to(os.path.realpath(sys.executable))
    send_watch_read(bare)
    assert bare.fails("nope", status=2)["code"] == "usage"


@rule("distribution 6")
@linux_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL", "SIGHUP", "SIGINT"])
@pytest.mark.parametrize("target", ["shim", "child"])
def test_the_shim_and_its_child_die_together(bare, name, target):
    number = getattr(signal, name)
    shim = installed(bare).watch()
    (child,) = map(int, Path(f"/proc/{shim.pid}/task/{shim.pid}/children").read_text().split())
    os.kill(shim.pid if target == "shim" else child, number)
    assert shim.wait(20) == -number
    until(lambda: not is_alive(child), 2)
    assert bare.status()["watch_state"] == "stale"
