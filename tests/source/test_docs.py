import re
import subprocess
import sys

import pytest
import reference
from support import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("specs/*.md")]
SOURCE = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))


def defined_tests(pattern):
    return {name for path in ROOT.glob(pattern) for name in re.findall(r"def (test_\w+)", path.read_text("utf-8"))}


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.render(), "run: python3 scripts/reference.py"


def test_every_rule_names_a_test_and_every_behaviour_test_has_a_rule():
    named = set()
    for page in ROOT.glob("specs/*.md"):
        for rule in re.split(r"^\d+\. ", page.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
            tests = set(re.findall(r"`(test_\w+)`", rule))
            assert tests, rule
            named |= tests
    assert named - defined_tests("tests/**/*.py") == set()
    assert defined_tests("tests/behaviour/*.py") - named == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_error_code_and_variable_is_documented():
    codes = re.findall(r'(?:MailError|problems\.add)\(\s*"(\w+)"', SOURCE) + re.findall(
        r'"(mailbox_\w+|disk_full)"', SOURCE
    )
    page = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [name for name in {*codes, *re.findall(r"AGENT_MAIL_[A-Z_]+", SOURCE)} if f"`{name}`" not in page] == []


def test_the_demo_runs_from_mail_to_a_resolved_question(box):
    done = subprocess.run([sys.executable, ROOT / "scripts/demo.py"], env=box.env, capture_output=True, check=True)
    shown = done.stdout.decode()
    marks = ['"armed"', "Cursor-based", '"acked_at"', '"return"', '"escalation"', '"resolved"', '"total": 0']
    places = [shown.index(mark) for mark in marks]
    assert places == sorted(places)
    assert not box.db.exists()
