"""Run ruff, mypy and pytest in an environment of their own.

With --all, also build every distribution, test the installs, and run the behaviour suite on each.
Further arguments go to pytest.
"""

import os
import shutil
import sys

from environments import environment, pinned, run, tool


def install_tmux() -> None:
    """The dashboard's tests drive a real terminal, and a full run must not skip them."""
    if sys.platform == "win32" or shutil.which("tmux"):
        return
    if shutil.which("apt-get") and os.geteuid() == 0:
        run("apt-get", "update", "-qq")
        run("apt-get", "install", "-qq", "tmux")
    else:
        raise SystemExit("A full run needs tmux. Install it with your package manager, and run this again.")


def main() -> None:
    extra = [word for word in sys.argv[1:] if word != "--all"]
    python = tool(environment("check", pinned("requirements-dev.txt")), "python")
    if "--all" in sys.argv:
        install_tmux()
    run(python, "-m", "ruff", "check", ".")
    run(python, "-m", "ruff", "format", "--check", ".")
    for platform in ("linux", "darwin", "win32"):
        run(python, "-m", "mypy", "--platform", platform)
    # Many tests only wait, so there are more workers than cores.
    pytest = (python, "-m", "pytest", "-q", "-rfEs", "-n", min((os.cpu_count() or 1) + 1, 8), *extra)
    run(*pytest, "tests/behaviour", "tests/source")
    if "--all" in sys.argv:
        run(sys.executable, "scripts/build.py")
        run(*pytest, "tests/packaging")
        for backend in ("zipapp", "binary", "npm"):
            print(f"The behaviour suite on: {backend}", flush=True)
            run(*pytest, "tests/behaviour", f"--backend={backend}")


if __name__ == "__main__":
    main()
