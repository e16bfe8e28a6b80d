"""The faults that showed on Windows. They run on every system, and under Wine in scripts/wine.py."""

import json
import os
import sys

import pytest
from support import WINDOWS, kill, local_only, needs, posix_only, rule, until

from agent_mail.harness.setup import entries
from agent_mail.system import command_lines, commands, process

FOLDERS = ["Program Files", "R&D", "O'Brien", "O\u2019Neil", "a$b`c(d);e"]
pytestmark = local_only


@rule("setup 2")
@posix_only
@pytest.mark.parametrize("shell", ["posix", "powershell"])
def test_a_hook_line_means_the_same_words_to_the_real_shell(box, shell):
    lines = []
    for folder in FOLDERS:
        (box.folder / folder).mkdir()
        program = box.folder / folder / "agent-mail"
        program.write_text('#!/bin/sh\necho "$0|$*"\n'), program.chmod(0o755)
        lines.append(command_lines.shell_line([str(program), "hook", "codex", "--deliver"], shell))
        assert entries.program_in(lines[-1], "codex") == [str(program)]
    runner = [needs("pwsh"), "-NoProfile", "-Command"] if shell == "powershell" else ["bash", "-c"]
    done = box.run(
        "\n".join(lines),
        program=runner,
        env={
            "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
            "DOTNET_ROOT": str(runner[0]).removesuffix("bin/pwsh") + "lib/dotnet",
        },
    )
    assert done.stdout.decode().splitlines() == [
        f"{box.folder / name / 'agent-mail'}|hook codex --deliver" for name in FOLDERS
    ], done.stderr


@rule("setup 2")
@pytest.mark.parametrize("folder", FOLDERS[:3])
@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_setup_under_an_odd_path_finds_its_launcher_repeats_nothing_and_removes_all(box, folder, harness):
    launcher = box.folder / folder / ("agent-mail.exe" if WINDOWS else "agent-mail")
    launcher.parent.mkdir(), launcher.touch(0o755)
    # pip's launcher on Windows strips `.exe` from the program's name.
    box.program = box.patched(f"sys.argv[0] = {str(launcher).removesuffix('.exe')!r}")
    path = box.ok("setup", harness)["path"]
    with open(path, encoding="utf-8") as file:
        line = next(entries.lines_in(json.load(file)))
    assert entries.program_in(line, harness) == [launcher.as_posix()] and "//" not in line
    assert line.startswith("& ") == (WINDOWS and harness == "codex")
    assert [box.ok("setup", harness, *flags)["changed"] for flags in ([], ["--remove"])] == [False, True]
    assert not os.path.exists(path)


@rule("setup 4")
@pytest.mark.parametrize(
    "line",
    [
        "C:/users/R&D/Scripts/agent-mail.exe hook claude --watched",
        "C:/users/O'Brien/Scripts/agent-mail.exe hook claude --watch",
        '"C:/Program Files/Python/Scripts/agent-mail.exe" hook claude',
        "C:/py/python.exe -I -c \"import sys; sys.path.append('C://users//me'); from agent_mail.cli import program; "
        'sys.exit(program())" hook claude',
    ],
)
def test_the_lines_that_release_0_6_wrote_on_windows_are_known_as_ours(line):
    assert entries.program_in(line, "claude") and not entries.program_in(f"env X=1 {line}", "claude")


@rule("distribution 7")
def test_a_process_is_inspected_without_ps(box):
    words = ["-c", "import time; time.sleep(99)", "exec", "two words"]
    child = box.start(*words, program=[sys.executable])
    until(
        lambda: (
            process.inspect(child.pid)[1][1:] == words or (sys.platform == "darwin" and process.inspect(child.pid)[1])
        )
    )
    assert (process.inspect(child.pid)[0], process.lives(name := process.name(child.pid))) == (os.getpid(), True)
    kill(child)
    assert process.lives(name) is False


@rule("team 2")
def test_a_killed_watch_is_stale_at_once(box):
    watch = box.watch()
    assert box.status()["watch_state"] == "armed"
    kill(watch)
    watch.communicate()
    assert (box.status()["watch_state"], box.status()["watching"]) == ("stale", True)


@rule("person 5")
def test_a_hung_notify_command_is_killed_with_all_that_it_started(box):
    pid = box.folder / "pid"
    line = box.script("hang.py", f"import os, time; open({str(pid)!r}, 'w').write(str(os.getpid())); time.sleep(600)")
    assert commands.failure_of(f"{line} && echo", b"", 4) == "did not end within 4 s"
    until(lambda: not process.is_alive(int(pid.read_text())))
    assert commands.failure_of("exit 0", b"", 20) is None
