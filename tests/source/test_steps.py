"""Every next step that `core` can name is a command line that the parser takes."""

import ast

import pytest
from support import ROOT

from agent_mail.base import operation
from agent_mail.base.session import Step

STEPS = [
    node
    for path in sorted((ROOT / "src/agent_mail").rglob("*.py"))
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Step" and path.name != "session.py"
]


def test_each_step_names_flags_that_its_command_has():
    assert len(STEPS) > 40
    for step in STEPS:
        flags = Step("open", **{option.arg: True for option in step.keywords}).line("").split()[1:]
        for name in (each.value for each in ast.walk(step.args[0]) if isinstance(each, ast.Constant)):
            assert set(flags) <= {arg.name for arg in operation.find(name).args}, ast.unparse(step)


@pytest.mark.parametrize(
    ("step", "line"),
    [
        (Step("assign", sender="a:b", move="0123abcd", to="a:*"), "am assign --from a:b --move 0123abcd --to 'a:*'"),
        (Step("join", "a:b", take_over=True), "am join a:b --take-over"),
        (Step("log", agent=None, limit="5"), "am log --limit 5"),
    ],
)
def test_a_step_is_worded_as_a_shell_takes_it(step, line):
    assert step.line("am") == line
