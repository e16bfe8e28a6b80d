"""Opening the page in the person's browser."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from pathlib import Path


def is_wanted() -> bool:
    """A person at a terminal, with a desktop. Without one, a text browser would take the terminal over."""
    has_desktop = sys.platform in ("darwin", "win32") or any(map(os.getenv, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    return os.isatty(1) and has_desktop


@contextlib.contextmanager
def opened(url: str) -> Iterator[None]:
    """Other users can read a command line, so the browser is given a private file that leads to the address."""
    with tempfile.TemporaryDirectory(prefix="agent-mail-") as folder:
        file = Path(folder, "open.html")
        file.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">', encoding="utf-8")
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(file.as_uri(),), daemon=True).start()
        yield
