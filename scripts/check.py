"""Run ruff, mypy and the everyday tests in an environment of their own, and name the tests that were skipped.

The options add to that. Further arguments go to pytest.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import check_javascript
import real_clients
import tools
import wine
from environments import ROOT, environment, pinned, pinned_pytest, run, tool

EVERYDAY = ("tests/rules", "tests/behaviour", "tests/source")

# The gate's share of the builds and of the real harnesses.
SMOKE_TESTS = (
    "tests/packaging/test_python_packages.py::test_two_agents_work_through_an_installed_copy",
    "tests/packaging/test_python_packages.py::test_a_build_carries_mail_runs_a_task_and_serves_the_page[zipapp]",
    "tests/packaging/test_python_packages.py::test_a_build_carries_mail_runs_a_task_and_serves_the_page[binary]",
    "tests/packaging/test_npm.py::test_an_offline_install_works_with_no_python",
)
GATE_HARNESSES = ("claude", "codex")
JOB = "tests/clients/test_real_jobs.py::test_a_team_finishes_a_job_with_a_conflict_and_a_false_claim"

# The builds differ only in how they start and what they hold, so they skip the tests of rules and of slow schedules.
ON_EVERY_BUILD = "calls delivery describe hook_mail hooks phone receive send setup story text view watch web"
# The npm package runs that same binary. Its shim only passes on words, streams and signals.
THROUGH_THE_SHIM = "calls hook_mail watch"
RUN_ON_EVERY_BUILD = "tests/behaviour/test_run.py::test_a_task_is_assigned_once_and_ends_the_run_with_its_report"


def heading(text: str) -> None:
    print(f"\n=== {time.strftime('%H:%M:%S')} {text}", flush=True)


def check_python() -> Path:
    return tool(environment("check", pinned("requirements-dev.txt")), "python")


def pytest(*words: object, python: Path | None = None) -> None:
    workers = min((os.cpu_count() or 1) * 2, 8)  # Many tests only wait, so there are more workers than cores.
    run(python or check_python(), "-m", "pytest", "-q", "-rfEs", "-n", workers, "--dist=worksteal", *words)


def everyday(options: list[str]) -> None:
    heading("ruff and mypy")
    run(check_python(), "-m", "ruff", "check", ".")
    run(check_python(), "-m", "ruff", "format", "--check", ".")
    run(check_python(), "-m", "mypy")
    heading("The tests")
    pytest(*EVERYDAY, *options)


def gate(options: list[str]) -> None:
    options = ["--require=gate", *options]
    heading("Programs")
    tools.install(tools.FOR_THE_GATE)
    real_clients.install(GATE_HARNESSES)
    heading("The JavaScript")
    check_javascript.main()
    everyday(options)
    heading("A smoke test of each build")
    run(sys.executable, "scripts/build.py")
    pytest(*SMOKE_TESTS, *options)
    heading("A job in Claude Code and in Codex")
    real_clients.test(*(f"{JOB}[{harness}]" for harness in GATE_HARNESSES), "-q", "-n2", *options)


def with_builds(options: list[str]) -> None:
    everyday(["--slow", *options])
    heading("The builds")
    run(sys.executable, "scripts/build.py")
    pytest("tests/packaging", *options)
    for backend, names in (("zipapp", ON_EVERY_BUILD), ("binary", ON_EVERY_BUILD), ("npm", THROUGH_THE_SHIM)):
        heading(f"The behaviour suite on: {backend}")
        files = [f"tests/behaviour/test_{name}.py" for name in names.split()]
        pytest(*files, RUN_ON_EVERY_BUILD, f"--backend={backend}", *options)


def everything(options: list[str]) -> None:
    options = ["--require=all", *options]
    heading("Programs")
    tools.install()
    real_clients.install()
    heading("The JavaScript, the workflows, and the types on other systems")
    check_javascript.main()
    run(tools.find("actionlint"), *ROOT.glob(".github/workflows/*.yml"))
    for platform in ("darwin", "win32"):
        run(check_python(), "-m", "mypy", "--platform", platform)
    with_builds(options)
    heading("In the real harnesses")
    real_clients.test("tests/clients", "-q", *options)
    for age in ("oldest", "newest"):
        heading(f"On the {age} Python")
        python = tools.find(f"{age}-python")
        run(python, "-m", "pip", "install", "--quiet", *pinned_pytest())
        pytest("tests/rules", "tests/behaviour", "--ignore-glob=*/test_page*.py", *options, python=python)
    heading("The behaviour suite through sshd")
    pytest("tests/behaviour", "--slow", "--backend=remote", *options)
    heading("On a bad network")
    run(*tools.as_root(), check_python(), "benchmarks/network_faults.py", "--sends", 100)
    heading("Under Wine")
    wine.main([])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.set_defaults(check=everyday)
    levels = parser.add_mutually_exclusive_group()
    for flag, check, adds in (
        ("--gate", gate, "the JavaScript, a smoke test of each build, and a job in Claude Code and in Codex"),
        ("--builds", with_builds, "the slow tests, and all tests of every build; for any system that has npm"),
        ("--all", everything, "every check that there is, for a release"),
    ):
        levels.add_argument(flag, dest="check", action="store_const", const=check, help=f"also {adds}")
    arguments, options = parser.parse_known_args()
    arguments.check(options)
    heading("Passed")


if __name__ == "__main__":
    main()
