"""What scripts/build.py left in dist/, installed outside the checkout."""

import shutil
import tarfile
import zipfile

import pytest
from environments import artifact, make_venv, run, tool
from support import ROOT, Box, result_of

NOTE = "# Übergabe 日本語 🎉\n\n```python\nprint('ça va')\n```\n\n- `a | b`\n"


def test_the_wheel_and_sdist_hold_the_whole_package_and_no_dependency():
    sources = {path.relative_to(ROOT / "src").as_posix() for path in (ROOT / "src").rglob("*.py")}
    with zipfile.ZipFile(artifact("*.whl")) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == sources | {"agent_mail/py.typed"}
        metadata = wheel.read("agent_mail_cli-0.6.0.dist-info/METADATA").decode()
    assert "Requires-Dist" not in metadata and "License-Expression: MIT" in metadata
    with tarfile.open(artifact("agent_mail_cli-*.tar.gz")) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert {f"src/{name}" for name in sources} | {"LICENSE", "README.md", "pyproject.toml"} <= names
    assert not any(name.endswith(".pyc") or name.startswith((".envs", "dist", "build")) for name in names)


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "snapshot"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_two_agents_work_through_an_installed_copy(tmp_path, source, request):
    venv = make_venv(tmp_path / "venv", artifact("*.whl") if source == "wheel" else git_url(tmp_path / "repository"))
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
    assert box.ok("-m", "agent_mail", "describe", program=[str(tool(venv, "python"))]) == box.ok("describe")
    hooks = box.ok("setup", "cursor", "--dry-run")["hooks"]
    assert "agent-mail" in hooks["stop"][0]["command"]
    assert box.shell(hooks["stop"][0]["command"], input=b'{"hook_event_name": "stop"}') == {}


def test_all_four_print_the_same_manual(box, launch):
    box.send()
    backends = [launch(backend) for backend in ("module", "zipapp", "binary", "npm")]
    assert len({box.run("describe", program=program, env=env).stdout for program, env in backends}) == 1
    assert box.ok("describe")["storage"]["messages"] == 1
