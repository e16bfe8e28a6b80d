"""Run the tests of what differs by system, and of the newer commands, on a Windows Python under Wine.

Further arguments go to pytest in place of that list.
"""

import os
import subprocess
import sys

import tools
from environments import ROOT, pinned_pytest, run

TESTS = [
    *(f"tests/rules/test_{name}.py" for name in ("file", "tasks", "turns")),
    *(f"tests/behaviour/test_{name}.py" for name in ("windows", "receive", "hook_mail", "watch", "setup", "care")),
    "tests/behaviour/test_remote.py",
    "tests/source/test_other_systems.py",
    "tests/behaviour/test_web.py::test_the_server_needs_the_secret_its_own_host_and_its_own_origin",
    "tests/behaviour/test_run.py::test_ending_it_leaves_no_orphan_and_loses_nothing_and_it_goes_on_when_started_again",
]


def main(words: list[str]) -> None:
    tools.install()
    python = tools.find("windows-python")
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    env |= {"WINEPREFIX": str(ROOT / ".envs" / "wine"), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
    env["WINEDLLOVERRIDES"] = "mscoree,mshtml="

    def wine(*command: object) -> None:
        # Wine's console misbehaves on anything but a pipe.
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["wine", *map(str, command)], cwd=ROOT, env=env, **options) as process:
            for line in process.stdout:
                print(line.decode(errors="replace").rstrip(), flush=True)
        if process.returncode:
            raise SystemExit(f"Failed under Wine with status {process.returncode}: {command}")

    packages = python.parent / "Lib" / "site-packages"
    if not (packages / "xdist").exists():
        run(sys.executable, "-m", "pip", "install", "--quiet", "--target", packages, "colorama", *pinned_pytest())
    wine("winecfg", "-v", "win10")
    wine(python, "-m", "pytest", "-q", "-rfEs", "-n3", "--slow", "-p", "no:cacheprovider", *(words or TESTS))


if __name__ == "__main__":
    main(sys.argv[1:])
