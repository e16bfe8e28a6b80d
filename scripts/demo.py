"""Real agent processes on a scratch mailbox: mail that wakes, and a question that comes back."""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
import tempfile
import time

from scratch import COMMAND, scratch_environment


class Stage:
    def __init__(self, folder: str) -> None:
        self.env = {**scratch_environment(folder), "AGENT_MAIL_RETURN_SECONDS": "2,6,24"}
        self.started: list[subprocess.Popen] = []

    def start(self, line: str) -> subprocess.Popen:
        command = [*COMMAND, *shlex.split(line)]
        self.started.append(subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, encoding="utf-8"))
        return self.started[-1]

    def result(self, process: subprocess.Popen, show: bool = True):
        text = process.communicate(timeout=30)[0]
        if process.returncode:
            raise SystemExit(f"Failed: {process.args}")
        print(text * show, end="")
        return json.loads(text)

    def run(self, line: str):
        print(f"$ agent-mail {line}")
        return self.result(self.start(line))

    def watch(self, agent: str) -> subprocess.Popen:
        print(f"$ agent-mail watch {agent} &")
        watch = self.start(f"watch {agent}")
        status = f"status --agent {agent} --fields watch_state"
        while watch.poll() is None and self.result(self.start(status), show=False) != [{"watch_state": "armed"}]:
            time.sleep(0.05)
        return watch


def say(text: str) -> None:
    print(f"\n# {text}")


def mail(stage: Stage) -> None:
    say("web:api arms a watch, and can now be woken.")
    watch = stage.watch("web:api")
    stage.run("status --fields agent,watch_state")
    say("web:lead sends it a task.")
    task = stage.run("send --from web:lead --to web:api --subject 'Add paging' --body 'Cursor-based, 50 a page.'")
    say("The watch returns at once.")
    stage.result(watch)
    stage.run("read web:api")
    stage.run(f"ack web:api {task['id'][:8]}")


def question(stage: Stage) -> None:
    say("web:lead reports to a person. Returns take 2 seconds here instead of 5 minutes.")
    stage.run("join web:lead --coordinator human:owner")
    person = stage.watch("human:owner")
    say("web:api is halted until it has an answer.")
    short_id = stage.run("send --from web:api --to web:lead --subject 'Drop v1?' --blocks halted")["id"][:8]
    say("web:lead reads the question, and ignores it. It returns.")
    stage.run("read web:lead --fields subject,type")
    stage.result(stage.watch("web:lead"))
    stage.run("read web:lead --fields type,body")
    say("Still no answer. After three returns it climbs, and the person's watch wakes.")
    stage.result(person)
    stage.run("read human:owner --fields type,body")
    stage.run(f"reply human:owner {short_id} --body 'Yes, drop it.'")
    say("Only `resolve` closes it.")
    stage.run("read web:api --fields body,obligation")
    stage.run(f"resolve web:api {short_id}")
    stage.run("open")


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(folder)
        try:
            mail(stage)
            question(stage)
        finally:
            for process in stage.started:
                process.kill()
                process.wait()


if __name__ == "__main__":
    main()
