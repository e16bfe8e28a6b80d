"""Run ESLint on all JavaScript, tsc on the page's JSDoc, and the page's Markdown against markdown-it.

It needs Node.js 20.19 and npm.
"""

from __future__ import annotations

import shutil
from pathlib import Path

import page_types
from environments import ROOT, run

SETTINGS = ROOT / "scripts" / "javascript"


def installed() -> Path:
    """The folder with the pinned packages, made once."""
    folder = (ROOT / ".envs").resolve() / "javascript"
    stamp, wanted = folder / "installed.json", (SETTINGS / "package.json").read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "package.json").write_text(wanted)
        run(
            shutil.which("npm"),
            "install",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--loglevel=error",
            cwd=folder,
        )
        stamp.write_text(wanted)
    return folder


def main() -> None:
    if not (shutil.which("node") and shutil.which("npm")):
        raise SystemExit("Checking the JavaScript needs node and npm on the PATH.")
    folder = installed()
    # ESLint looks for the packages that its configuration imports beside that file.
    configuration = shutil.copy(SETTINGS / "eslint.config.js", folder)
    run("node", folder / "node_modules/eslint/bin/eslint.js", "--config", configuration, "--max-warnings=0", ".")
    page_types.write()
    run("node", folder / "node_modules/typescript/bin/tsc", "--project", SETTINGS)
    run("node", "--no-warnings", "--test-reporter=dot", "tests/markdown/compare.mjs", folder)


if __name__ == "__main__":
    main()
