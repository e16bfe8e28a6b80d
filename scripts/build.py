"""Build dist/: the wheel and sdist, agent-mail.pyz, the plugin, this platform's binary, and the npm tarballs."""

from __future__ import annotations

import json
import os
import platform
import py_compile
import runpy
import shutil
import sys
import zipapp
from pathlib import Path

import plugin
from environments import DIST, ROOT, environment, pinned, run, tool

BUILD = ROOT / "build"
PACKAGE = ROOT / "src" / "agent_mail"
VERSION = runpy.run_path(str(PACKAGE / "__init__.py"))["__version__"]
PLATFORMS = ("linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64", "win32-x64")
# Nothing of ours imports these, but the standard library's optional imports would pull them in.
UNUSED = ["bz2", "lzma", "tkinter", "unittest", "pydoc", "readline"]
if sys.platform != "darwin":
    UNUSED.append("xml")  # macOS keeps the machine's name in an XML file.

# Runs on any Python, so that an old one gets a clear error.
ZIPAPP_MAIN = """import sys

if sys.version_info < (3, 10):
    sys.stderr.write('{"error": "agent-mail needs Python 3.10 or newer.", "code": "no_runtime"}\\n')
    sys.exit(1)

from agent_mail.cli import script

script()
"""


def this_platform() -> str:
    machine = platform.machine().lower()
    cpu = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}.get(machine, machine)
    return f"{sys.platform}-{cpu}"


def build_python_packages(python: Path) -> None:
    run(python, "-m", "build", "--quiet", "--outdir", DIST)
    run(python, "-m", "twine", "check", "--strict", *DIST.glob("agent_mail_cli-*"))


def build_zipapp() -> None:
    stage = BUILD / "zipapp"
    shutil.copytree(PACKAGE, stage / "agent_mail", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "LICENSE", stage)
    (stage / "__main__.py").write_text(ZIPAPP_MAIN)
    # A zip caches no bytecode. This Python's is included; another version falls back on the source.
    for source in list(stage.rglob("*.py")):
        unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
        name = source.relative_to(stage).as_posix()
        py_compile.compile(str(source), f"{source}c", name, doraise=True, invalidation_mode=unchecked)
    zipapp.create_archive(stage, DIST / "agent-mail.pyz", "/usr/bin/env python3")


def build_binary(python: Path) -> Path:
    """One-folder mode: it starts sooner than one file, and a kill leaves no temporary folder or orphan."""
    # Handlers, operations and adapters are imported by name, which PyInstaller cannot follow.
    modules = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in PACKAGE.rglob("[a-z]*.py")]
    if sys.platform != "win32":
        modules.remove("agent_mail.system.windows")
    entry, work = BUILD / "entry.py", BUILD / "pyinstaller"
    entry.write_text(ZIPAPP_MAIN)
    options = ["--onedir", "--name=agent-mail", "--noconfirm", "--log-level=WARN", f"--paths={PACKAGE.parent}"]
    options += [f"--workpath={work}", f"--specpath={work}", f"--distpath={work / 'out'}"]
    options += [f"--hidden-import={name}" for name in modules]
    options += [f"--exclude-module={name}" for name in UNUSED]
    options.append(f"--add-data={PACKAGE / 'person' / 'page' / 'files'}{os.pathsep}agent_mail/person/page/files")
    if sys.platform == "linux":
        options.append("--strip")
    run(python, "-m", "PyInstaller", *options, entry)
    folder = work / "out" / "agent-mail"
    shutil.copy(ROOT / "LICENSE", folder)
    archive(folder, DIST / f"agent-mail-{VERSION}-{this_platform()}")
    return folder


def archive(folder: Path, name: Path) -> str:
    """A tar file keeps symbolic links, which Python.framework needs on macOS."""
    return shutil.make_archive(str(name), "zip" if sys.platform == "win32" else "gztar", folder.parent, folder.name)


def build_plugin() -> None:
    """The Claude Code plugin without a checkout: its `bin` holds the single file."""
    stage = BUILD / "plugin"
    for name in plugin.files():
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, stage / name)
    (stage / "bin").mkdir()
    shutil.copy(DIST / "agent-mail.pyz", stage / "bin" / "agent-mail")
    shutil.make_archive(str(DIST / "agent-mail-plugin"), "zip", stage)


def pack(stage: Path, manifest: dict[str, object]) -> None:
    if repository := os.environ.get("GITHUB_REPOSITORY"):  # Trusted publishing checks this field.
        manifest = {**manifest, "repository": {"type": "git", "url": f"git+https://github.com/{repository}.git"}}
    (stage / "package.json").write_text(json.dumps({**manifest, "version": VERSION}, indent=2) + "\n")
    shutil.copy(ROOT / "LICENSE", stage)
    run(shutil.which("npm"), "pack", "--silent", "--pack-destination", DIST, cwd=stage)


def build_npm(binary: Path) -> None:
    manifest = json.loads((ROOT / "npm" / "package.json").read_text())
    name = manifest["name"]
    system, cpu = this_platform().split("-")
    shim = Path(shutil.copytree(ROOT / "npm", BUILD / "npm-shim"))
    for file in (DIST / "agent-mail.pyz", ROOT / "README.md"):
        shutil.copy(file, shim)
    pack(shim, {**manifest, "optionalDependencies": {f"{name}-{each}": VERSION for each in PLATFORMS}})
    shutil.copytree(binary, BUILD / "npm-platform" / "bin")  # Turns symbolic links into files, since npm drops them.
    about = {"name": f"{name}-{system}-{cpu}", "description": f"The {system} {cpu} binary of {name}.", "license": "MIT"}
    libc = {"libc": ["glibc"]} if system == "linux" else {}
    pack(BUILD / "npm-platform", {**about, "os": [system], "cpu": [cpu], **libc, "preferUnplugged": True})


def main() -> None:
    if not shutil.which("npm"):
        raise SystemExit("npm is needed to pack the npm tarballs. Install Node.js 18 or newer.")
    python = tool(environment("build", pinned("requirements-build.txt")), "python")
    for folder in (BUILD, DIST):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    build_python_packages(python)
    build_zipapp()
    build_plugin()
    build_npm(build_binary(python))
    for file in sorted(DIST.iterdir()):
        print(f"{file.stat().st_size:>12,}  dist/{file.name}")


if __name__ == "__main__":
    main()
