"""Draw docs/view.svg from a real frame of `agent-mail view`, on a staged mailbox. POSIX only."""

from __future__ import annotations

import contextlib
import html
import os
import re
import shlex
import sqlite3
import subprocess
import tempfile
import time

from environments import ROOT
from scratch import COMMAND, scratch_environment

COLUMNS, ROWS, CELL, LINE = 96, 24, 8.4, 19
INK = {"31": "#ff7b72", "32": "#56d364", "33": "#e3b341", "36": "#58a6ff", "97": "#fff", "30": "#000", "2": "#8b949e"}
PAPER = {"41": "#b62324", "42": "#56d364", "43": "#e3b341"}
# Minutes ago, and the command. Its clock is set back from outside.
STORY = [
    (200, "join web:lead --coordinator human:owner"),
    *((200, f"join web:{name} --coordinator web:lead") for name in ("api", "db", "tests", "ui")),
    (195, "send --from web:lead --to web:* --subject 'Split the billing module'"),
    *((194, f"read web:{name} --ack") for name in ("api", "db", "tests", "ui")),
    (187, "send --from web:api --to web:lead --subject 'May I drop the v1 endpoints?' --blocks halted"),
    (180, "read web:lead"),
    (180, "watch web:lead --once"),
    (52, "send --from web:ui --to web:lead --subject 'Invoice page is done'"),
    (26, "send --from web:tests --to web:db --subject 'Which fixture has refunds?' --blocks degraded"),
    (4, "send --from web:ui --to web:tests --subject 'New selectors are in ui/ids.ts'"),
    (3, "read web:tests --ack"),
]


def stage(env: dict[str, str], cleanup: contextlib.ExitStack) -> None:
    def start(minutes: int, line: str) -> subprocess.Popen:
        code = f"import time; t = time.time_ns; time.time_ns = lambda: t() - {minutes} * 60 * 10**9\n"
        command = [COMMAND[0], "-c", code + "import agent_mail.__main__", *shlex.split(line)]
        process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        return process

    killed = start(41, "watch web:db")
    time.sleep(1)
    killed.kill()
    for minutes, line in STORY:
        assert start(minutes, line).wait() == 0, line
    for agent in ("web:api", "web:tests", "web:ui"):
        start(0, f"watch {agent}")
    with contextlib.closing(sqlite3.connect(env["AGENT_MAIL_DB"])) as db:
        while db.execute("SELECT count(*) FROM watch_sessions").fetchone()[0] < 5:
            time.sleep(0.1)


def capture(env: dict[str, str]) -> str:
    ours, theirs = os.openpty()
    env = {**env, "COLUMNS": str(COLUMNS), "LINES": str(ROWS), "TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen([*COMMAND, "view", "--once"], env=env, stdout=theirs):
        os.close(theirs)
        frame = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                frame += chunk
    return frame.decode()


def draw(frame: str) -> str:
    lines, shapes = frame.splitlines(), []
    for row, line in enumerate(lines):
        column, top = 0, 12 + row * LINE
        for style, text in re.findall(r"(?:\x1b\[([\d;]*)m)*([^\x1b]*)", line):
            codes = style.split(";")
            for paper in (PAPER[code] for code in codes if code in PAPER):
                size = f'width="{len(text) * CELL:.1f}" height="{LINE}"'
                shapes.append(f'<rect x="{12 + column * CELL:.1f}" y="{top}" {size} fill="{paper}"/>')
            ink = next((INK[code] for code in codes if code in INK), "#e6edf3")
            look = f'fill="{ink}"' + ' font-weight="bold"' * ("1" in codes)
            for words in re.finditer(r"\S+(?: \S+)*", text):
                place = f'x="{12 + (column + words.start()) * CELL:.1f}" y="{top + 14}"'
                length = f'textLength="{len(words[0]) * CELL:.1f}"'
                shapes.append(f"<text {place} {length} {look}>{html.escape(words[0])}</text>")
            column += len(text)
    size = f'width="{24 + COLUMNS * CELL:.0f}" height="{24 + len(lines) * LINE}"'
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"'
    head = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', f'<rect {size} rx="6" fill="#0d1117"/>']
    return "\n".join([*head, *shapes, "</svg>\n"])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as cleanup:
        env = scratch_environment(folder)
        stage(env, cleanup)
        (ROOT / "docs" / "view.svg").write_text(draw(capture(env)), encoding="utf-8")


if __name__ == "__main__":
    main()
