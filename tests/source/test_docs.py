import ast
import re
import subprocess
import sys

import plugin
import pytest
import reference
from support import ROOT, rule

from agent_mail import Mailbox
from agent_mail.describe import COMMANDS

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("specs/*.md")]
SOURCE = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))


def rules_of_tests(pattern):
    """Each test's name, with the rules that its `@rule` names."""
    found = {}
    for path in ROOT.glob(pattern):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
                marks = [mark for mark in node.decorator_list if ast.unparse(mark).startswith("rule(")]
                found[f"{path.name}::{node.name}"] = [word.value for mark in marks for word in mark.args]
    return found


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.render(), "run: python3 scripts/reference.py"


def test_the_plugin_and_the_skill_are_current():
    assert {name: (ROOT / name).read_text(encoding="utf-8") for name in plugin.files()} == plugin.files(), (
        "run: python3 scripts/plugin.py"
    )


@rule("calls 10")
def test_the_library_pages_examples_run(box):
    examples = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/library.md").read_text(encoding="utf-8"))
    done = box.run("-c", "\n".join(examples), program=[sys.executable], env={"PYTHONPATH": str(ROOT / "src")})
    assert (len(examples) > 2, done.returncode, done.stderr) == (True, 0, b"")
    assert box.ok("open")["total"] == box.ok("tasks")["total"] == 0 < len(box.ok("search"))


def test_every_command_with_a_mailbox_has_a_method_on_the_library_page():
    page = (ROOT / "docs/library.md").read_text(encoding="utf-8")
    commands = set(COMMANDS) - {"describe", "view", "setup", "run", "hook", "serve"}
    assert [name for name in commands if not (hasattr(Mailbox, name) and f"`{name}(" in page)] == []


def test_every_rule_has_a_test_and_every_behaviour_test_names_a_rule():
    stated = [
        f"{page.stem} {number}"
        for page in ROOT.glob("specs/*.md")
        for number in re.findall(r"(?m)^(\d+)\. ", page.read_text(encoding="utf-8"))
    ]
    named = {each for rules in rules_of_tests("tests/**/*.py").values() for each in rules}
    assert sorted(stated) == sorted(named)
    assert [test for test, rules in rules_of_tests("tests/behaviour/*.py").items() if not rules] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_error_code_and_variable_is_documented():
    codes = re.findall(r'(?:MailError|LostError|problems\.add)\(\s*"(\w+)"', SOURCE) + re.findall(
        r'"(mailbox_\w+|disk_full)"', SOURCE
    )
    page = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [name for name in {*codes, *re.findall(r"AGENT_MAIL_[A-Z_]+", SOURCE)} if f"`{name}`" not in page] == []


def test_the_demo_runs_from_a_question_to_a_job_whose_false_claim_is_refused(box):
    done = subprocess.run([sys.executable, ROOT / "scripts/demo.py"], env=box.env, capture_output=True, check=True)
    shown = done.stdout.decode()
    marks = [
        '"to_answer"',
        '"knock"',
        "has not settled it",
        '"choice":1',
        '"resolved"',
        '"waiting"',
        "lost its assignee",
        "Moved from",
        '"total":0',
        "shop:api reports working",
        "reminder 1 of 3",
        "The task of shop:api has stalled",
        "Refunds are in.",
        "pay:api has its claim refused",
        "FAILED: a refund of 30",
        "pay:api reports done",
        "check passed",
        "To merge it: git merge",
    ]
    places = [shown.index(mark) for mark in marks]
    assert places == sorted(places)
    assert not box.db.exists()
