"""Run ruff, mypy and pytest in an environment of their own, and name the tests that were skipped.

With --all, first install what the skipped ones need. Then also run the slow tests and the fault runs, build and test
every distribution, and run the tests in the real harnesses, through ssh, on other Pythons and under Wine.
CHECK_BUILDS_ONLY=1 leaves out what needs apt, micromamba or root. Further arguments go to pytest.
"""

import os
import sys
import time
from pathlib import Path

import check_javascript
import real_clients
import tools
import wine
from environments import ROOT, environment, pinned, pinned_pytest, run, tool

# The builds differ only in how they start and what they hold, so they skip the tests of rules and of slow schedules.
ON_EVERY_BUILD = "calls carrying delivery describe hooks phone receive send setup story text view watch web"
RUN_ON_EVERY_BUILD = "tests/behaviour/test_run.py::test_a_task_is_assigned_once_and_ends_the_run_with_its_report"


def heading(text: str) -> None:
    print(f"\n=== {time.strftime('%H:%M:%S')} {text}", flush=True)


def on_other_pythons(options: list[object]) -> None:
    for age in ("oldest", "newest"):
        heading(f"On the {age} Python")
        python = tools.find(f"{age}-python")
        run(python, "-m", "pip", "install", "--quiet", *pinned_pytest())
        run(python, "-m", "pytest", *options, "--ignore=tests/behaviour/test_page.py", "tests/rules", "tests/behaviour")


def lint(python: Path, platforms: list[str]) -> None:
    run(python, "-m", "ruff", "check", ".")
    run(python, "-m", "ruff", "format", "--check", ".")
    for platform in platforms:
        run(python, "-m", "mypy", "--platform", platform)


def on_every_build(pytest: list[object]) -> None:
    run(sys.executable, "scripts/build.py")
    run(*pytest, "tests/packaging")
    files = [f"tests/behaviour/test_{name}.py" for name in ON_EVERY_BUILD.split()]
    for backend in ("zipapp", "binary", "npm"):
        heading(f"The behaviour suite on: {backend}")
        run(*pytest, *files, RUN_ON_EVERY_BUILD, f"--backend={backend}")


def main() -> None:
    is_full = "--all" in sys.argv
    has_everything = is_full and sys.platform == "linux" and not os.environ.get("CHECK_BUILDS_ONLY")
    workers = min((os.cpu_count() or 1) * 2, 8)  # Many tests only wait, so there are more workers than cores.
    options = ["-q", "-rfEs", "-n", workers, "--dist=worksteal", *(word for word in sys.argv[1:] if word != "--all")]
    if has_everything:
        tools.install()
        options.append("--full")
    python = tool(environment("check", pinned("requirements-dev.txt")), "python")
    lint(python, ["linux", "darwin", "win32"] if is_full else [sys.platform])
    if has_everything:
        check_javascript.main()
    pytest = [python, "-m", "pytest", *options]
    suites = ["tests/rules", "tests/behaviour", "tests/source"]
    if not is_full:
        run(*pytest, *suites)
        return
    heading("Every test of the module")
    run(*pytest, "--slow", *suites)
    heading("The builds")
    on_every_build(pytest)
    if has_everything:
        run(tools.find("actionlint"), *ROOT.glob(".github/workflows/*.yml"))
        heading("In the real harnesses")
        real_clients.main(["-q"])
        heading("The behaviour suite through sshd")
        run(*pytest, "--slow", "tests/behaviour", "--backend=remote")
        heading("On a bad network")
        run(*tools.as_root(), python, "benchmarks/network_faults.py", "--sends", 100)
        on_other_pythons(options)
        heading("Under Wine")
        wine.main([])


if __name__ == "__main__":
    main()
