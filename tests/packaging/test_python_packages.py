"""What scripts/build.py left in dist/, installed outside the checkout."""

import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import build
import pytest
from browser import fetch, serve
from environments import artifact, make_venv, run, tool
from support import ROOT, Box, posix_only, result_of, rule

NOTE = "# Übergabe 日本語 🎉\n\n```python\nprint('ça va')\n```\n\n- `a | b`\n"


@rule("distribution 1")
def test_the_wheel_and_sdist_hold_the_whole_package_and_no_dependency():
    sources = {
        path.relative_to(ROOT / "src").as_posix() for path in (ROOT / "src").rglob("*.*") if path.suffix != ".pyc"
    }
    assert {"agent_mail/py.typed", "agent_mail/person/page/files/index.html"} < sources
    with zipfile.ZipFile(artifact("*.whl")) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == sources
        metadata = wheel.read("agent_mail_cli-0.9.0.dist-info/METADATA").decode()
    assert "Requires-Dist" not in metadata and "License-Expression: MIT" in metadata
    with tarfile.open(artifact("agent_mail_cli-*.tar.gz")) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert {f"src/{name}" for name in sources} | {"LICENSE", "README.md", "pyproject.toml"} <= names
    assert not any(name.endswith(".pyc") or name.startswith((".envs", "dist", "build")) for name in names)


def work_a_night_and_look_in_the_morning(box):
    """`run`, `--text` and the page each load modules and files that no other command needs."""
    worker = f"""import json, subprocess, sys
task = json.load(sys.stdin)["mail"][0]["id"]
subprocess.run([*{box.program!r}, "report", task, "--state", "done", "--body", "Refunds work."], check=True)"""
    night = box.run("run", "night:lead", "--task", "Add refunds", "--", sys.executable, "-c", worker)
    assert (night.returncode, b"Refunds work." in night.stdout) == (0, True), night
    assert b"Add refunds" in box.run("log", "--digest", "--text").stdout
    url = serve(box).url
    assert (b"Needs you" in fetch(url)[2], fetch(url + "page.js")[0]) == (True, 200)


@rule("distribution 1")
def test_two_agents_work_through_an_installed_copy(tmp_path, request):
    venv = make_venv(tmp_path / "venv", artifact("*.whl"))
    command = tool(venv, "agent-mail")
    box = Box(tmp_path / "work", [str(command)], {"PATH": str(command.parent)})
    request.addfinalizer(box.close)
    (box.folder / "note.md").write_text(NOTE, encoding="utf-8")

    watch = box.watch("web:b")
    sent = box.send("web:a", "web:b", "Übergabe", "--body-file", "note.md")
    (message,) = box.shell(result_of(watch)["next"][0])
    assert (message["id"], message["body"]) == (sent["id"], NOTE)
    box.ok("ack", "web:b", message["id"])
    status = box.status("web:b")
    assert (status["watch_state"], status["watching"], status["unacked"]) == ("released", True, 0)
    receipt = box.send("web:b", "web:a")
    assert (receipt["reachable"], receipt["next"]) == (False, ["agent-mail watch web:b"])
    waiting = box.armed("web:a", "reply", "web:a", box.receive("web:a")["mail"][0]["id"], "--wait")
    box.ok("reply", "web:b", box.receive("web:b")["mail"][0]["id"], "--body-file", "note.md")
    assert result_of(waiting)["mail"][0]["body"] == NOTE
    assert box.ok("-m", "agent_mail", "describe", program=[str(tool(venv, "python"))]) == box.ok("describe")
    hooks = box.ok("setup", "cursor", "--dry-run")["hooks"]
    assert "agent-mail" in hooks["stop"][0]["command"]
    assert box.shell(hooks["stop"][0]["command"], input=b'{"hook_event_name": "stop"}') == {}
    work_a_night_and_look_in_the_morning(box)


@pytest.mark.parametrize("backend", ["zipapp", "binary"])
def test_a_build_carries_mail_runs_a_task_and_serves_the_page(tmp_path, launch, backend, request):
    box = Box(tmp_path, *launch(backend))
    request.addfinalizer(box.close)
    watch = box.watch()
    box.send("a:lead", "a:dev", "Übergabe", "--body", "-", input=NOTE.encode())
    (message,) = box.shell(result_of(watch)["next"][0])
    assert (message["subject"], message["body"]) == ("Übergabe", NOTE)
    work_a_night_and_look_in_the_morning(box)


@rule("distribution 1")
def test_all_four_print_the_same_manual(box, launch):
    box.send()
    backends = [launch(backend) for backend in ("module", "zipapp", "binary", "npm")]
    assert len({box.run("describe", program=program, env=env).stdout for program, env in backends}) == 1
    assert box.ok("describe")["storage"]["messages"] == 1


@rule("distribution 2")
def test_the_library_page_runs_from_a_wheel_and_passes_strict_mypy_as_a_users_file(tmp_path):
    python = tool(make_venv(tmp_path / "venv", artifact("*.whl")), "python")
    examples = "\n".join(re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/library.md").read_text(encoding="utf-8")))
    mistakes = [
        'receipt["idd"]',
        'box.send(sender="a:b", to="a:c", subject="s", blocks="urgent")',
        'box.report("a:b", "i", state="finished")',
    ]
    (tmp_path / "good.py").write_text(examples)
    (tmp_path / "bad.py").write_text("\n".join([examples, *mistakes]))
    run(python, "good.py", cwd=tmp_path, env=Box(tmp_path / "work", [], {}).env)
    mypy = [sys.executable, "-m", "mypy", "--strict", f"--python-executable={python}", "good.py", "bad.py"]
    said = subprocess.run(mypy, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert re.findall(r"(\w+)\.py:\d+: error", said) == ["bad"] * len(mistakes), said


@rule("distribution 1")
def test_the_plugins_archive_runs_its_hooks_with_the_single_file(tmp_path, request):
    box = Box(tmp_path, [sys.executable, str(tmp_path / "plugin/bin/agent-mail")], {})
    request.addfinalizer(box.close)
    shutil.unpack_archive(artifact("agent-mail-plugin.zip"), tmp_path / "plugin")
    assert zipfile.is_zipfile(box.program[1]) and (tmp_path / "plugin/skills/agent-mail/SKILL.md").exists()
    assert "bin/agent-mail" in (tmp_path / "plugin/hooks/hooks.json").read_text()
    box.send()
    assert len(box.receive()["mail"]) == 1
    work_a_night_and_look_in_the_morning(box)


@rule("distribution 1")
@posix_only
def test_the_binarys_archive_keeps_symbolic_links(tmp_path):
    (tmp_path / "app/Versions/3").mkdir(parents=True)
    (tmp_path / "app/Versions/Current").symlink_to("3")
    with tarfile.open(build.archive(tmp_path / "app", tmp_path / "out")) as made:
        assert made.getmember("app/Versions/Current").linkname == "3"
