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
# The npm package runs that same binary. Its shim only passes on words, streams and signals.
THROUGH_THE_SHIM = "calls carrying watch"
RUN_ON_EVERY_BUILD = "tests/behaviour/test_run.py::test_a_task_is_assigned_once_and_ends_the_run_with_its_report"

PAGE_TESTS = "tests/behaviour/test_page.py"


def heading(text: str) -> None:
    print(f"\n=== {time.strftime('%H:%M:%S')} {text}", flush=True)


def on_three_pythons(pytest: list[object], options: list[object]) -> None:
    """The oldest and the newest run the everyday tests, so this one need only run the rest."""
    suites = [f"--ignore={PAGE_TESTS}", "tests/rules", "tests/behaviour"]
    for age in ("oldest", "newest"):
        heading(f"On the {age} Python")
        python = tools.find(f"{age}-python")
        run(python, "-m", "pip", "install", "--quiet", *pinned_pytest())
        run(python, "-m", "pytest", *options, *suites)
    heading("The source, the page and the slow tests")
    run(*pytest, "--slow", "tests/source", PAGE_TESTS)
    run(*pytest, "--slow", "-m", "slow", *suites)


def lint(python: Path, platforms: list[str]) -> None:
    run(python, "-m", "ruff", "check", ".")
    run(python, "-m", "ruff", "format", "--check", ".")
    for platform in platforms:
        run(python, "-m", "mypy", "--platform", platform)


def on_every_build(pytest: list[object]) -> None:
    run(sys.executable, "scripts/build.py")
    run(*pytest, "tests/packaging")
    for backend, names in (("zipapp", ON_EVERY_BUILD), ("binary", ON_EVERY_BUILD), ("npm", THROUGH_THE_SHIM)):
        heading(f"The behaviour suite on: {backend}")
        files = [f"tests/behaviour/test_{name}.py" for name in names.split()]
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
    if has_everything:
        on_three_pythons(pytest, options)
    else:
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
        heading("Under Wine")
        wine.main([])


if __name__ == "__main__":
    main()
