"""Real agent processes on a scratch mailbox: a question that comes back, a task that outlives its worker, a
team under `run` whose worker stalls, and a job in which a false claim is refused. It needs git, and no model.
"""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scratch import COMMAND, scratch_environment

AGENT = [sys.executable, str(Path(__file__).resolve().with_name("demo_agent.py"))]
CHECK = """from refunds import refund

if refund(30, paid=20) > 20:
    raise SystemExit("FAILED: a refund of 30 exceeds the payment of 20")
"""


class Stage:
    def __init__(self, folder: str) -> None:
        self.env = {**scratch_environment(folder), "AGENT_MAIL_RETURN_SECONDS": "2,6,24", "XDG_STATE_HOME": folder}
        self.env["AGENT_MAIL_COMMAND"] = "agent-mail"  # In the commands that it prints.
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

    def waiting(self, agent: str, line: str) -> subprocess.Popen:
        print(f"$ agent-mail {line} &")
        process = self.start(line)
        status = f"status --agent {agent} --fields watch_state"
        while process.poll() is None and self.result(self.start(status), show=False) != [{"watch_state": "armed"}]:
            time.sleep(0.05)
        return process


def say(text: str) -> None:
    print(f"\n# {text}")


def question(stage: Stage) -> None:
    say("web:lead reports to a person. A question returns every 2 seconds here, instead of every 5 minutes.")
    stage.result(stage.start("join web:lead --coordinator human:operator"), show=False)
    person = stage.waiting("human:operator", "receive human:operator --wait")
    say("web:api asks, and waits for the answer in the same call.")
    ask = "send --from web:api --to web:lead --subject 'Drop v1?' --blocks halted --choice Drop --choice Keep --wait"
    asker = stage.waiting("web:api", ask)
    say("web:lead gets the question, and ignores it. It returns.")
    question = stage.run("receive web:lead --wait")["mail"][0]["id"]
    stage.run("receive web:lead --wait")
    say("After three returns it climbs, and the person's wait ends.")
    stage.result(person)
    stage.run(f"reply human:operator {question} --choice 1")
    say("The asker's call returns with the answer. Only the asker closes a question.")
    stage.result(asker)
    stage.run(f"resolve web:api {question}")


def tasks(stage: Stage) -> None:
    def assign(to: str, subject: str, *after: str) -> str:
        return stage.run(" --after ".join([f"assign --from web:lead --to {to} --subject '{subject}'", *after]))["id"][
            :8
        ]

    say("web:lead hands out three tasks. Each is delivered once the one before it is done.")
    schema = assign("web:db", "Add the table")
    endpoint = assign("web:api", "Add the endpoint", schema)
    docs = assign("web:db", "Document both", endpoint)
    stage.run("receive web:db")
    stage.run(f"report web:db {schema} --state done --body 'It is called refunds.'")
    stage.run("receive web:api")
    worker = stage.waiting("web:api", f"report web:api {endpoint} --state working --wait")
    stage.run("receive web:lead")
    stage.run(f"resolve web:lead {schema}")
    say("web:api is killed. Its task comes back to the lead, who moves it.")
    worker.kill()
    stage.run("receive web:lead --wait")
    stage.run(f"assign --from web:lead --move {endpoint} --to web:db")
    for task in (endpoint, docs):
        stage.run("receive web:db")
        stage.run(f"report web:db {task} --state done")
    stage.run(f"resolve web:lead {endpoint} {docs}")
    stage.run("tasks")


def team(stage: Stage) -> None:
    say("One command runs a team, and mail starts each turn. Here the agents are a script in place of a harness.")
    say("shop:api takes its task and stops without a report. It is reminded, and then the task comes back to the lead.")
    line = "run shop:lead shop:db shop:api --task 'Add refunds' --"
    print(f"$ agent-mail {line} python3 scripts/demo_agent.py")
    env = {**stage.env, "AGENT_MAIL_RETURN_SECONDS": "1,6,24"}
    subprocess.run([*COMMAND, *shlex.split(line), *AGENT], env=env, check=True, timeout=120)
    say("The log has the whole story of that task.")
    moved = next(event for event in stage.result(stage.start("log"), show=False)["events"] if event["kind"] == "moved")
    print(f"$ agent-mail log --about {moved['about'][:8]} --text")
    subprocess.run([*COMMAND, "log", "--about", moved["about"], "--text"], env=env, check=True)


def job(stage: Stage, shop: Path) -> None:
    say("With --worktrees and --check, `run` commits, merges and checks each task before it counts as done.")
    say("pay:api says that the tests pass, and they do not. Its lead hears of the task only when they do.")
    shop.mkdir()
    (shop / "refunds.py").write_text("def refund(amount, paid):\n    return 0\n")
    (shop / "check.py").write_text(CHECK)
    env = {name: value for name, value in stage.env.items() if not name.startswith(("GIT_", "AGENT_MAIL_RETURN"))}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    for words in ("init -b main", "config user.name Pat", "config user.email pat@example.com", "add .", "commit -m Go"):
        subprocess.run(["git", *words.split()], cwd=shop, env=env, check=True, capture_output=True)
    check = "python check.py" if os.name == "nt" else "python3 check.py"
    line = f"run pay:lead pay:api --worktrees --check '{check}' --task 'Add refunds' --"
    print(f"$ agent-mail {line} python3 scripts/demo_agent.py")
    subprocess.run([*COMMAND, *shlex.split(line), *AGENT], cwd=shop, env=env, check=True, timeout=120)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        stage = Stage(folder)
        try:
            question(stage)
            tasks(stage)
            team(stage)
            job(stage, Path(folder, "shop"))
        finally:
            for process in stage.started:
                process.kill()
                process.wait()


if __name__ == "__main__":
    main()
