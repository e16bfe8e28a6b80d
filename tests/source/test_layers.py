"""Imports point down the list of features, and never form a cycle. docs/development.md draws it."""

import ast
import collections
import graphlib
import re

import pytest
from support import ROOT

from agent_mail.base.environment import HARNESSES

# The dashboards use the library and the text, so they stand above those, and the rest of `person` below.
LAYERS = """__main__ cli calls person.view person.page person.terminal text describe run harness mailbox
    remote care person inbox work mail team base system"""
PACKAGE = ROOT / "src" / "agent_mail"
SOURCES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path.read_text(
        encoding="utf-8"
    )
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}
# A function may call upward only here.
CALLS_UPWARD = {
    # Opening a mailbox may reach another machine, or upgrade and mend the file.
    "base.connection": {"remote.client"},
    "base.session": {"care.copies", "care.recount"},
    # Mail calls on work only where a question or task is involved.
    "mail.leases": {"work.changes"},
    "mail.outgoing": {"work.store"},
    "mail.send": {"work.asking", "work.changes", "work.retract"},
    "mail.visibility": {"work.obligations", "work.open_work"},
    "mail.waiting": {"work.open_work"},
    # There is no daemon, so any watch raises the alerts that are due.
    "inbox.watch": {"person.alerts"},
    "work.changes": {"person.alerts"},  # And the end of the work calls off a phone's alarm.
}


def imports(node, in_functions):
    is_for_types = isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"
    if is_for_types or (isinstance(node, ast.FunctionDef) and not in_functions):
        return
    if isinstance(node, ast.ImportFrom) and node.module.startswith("agent_mail"):
        for alias in node.names:
            whole = f"{node.module}.{alias.name}".removeprefix("agent_mail.")
            yield from [name for name in (whole, whole.rpartition(".")[0]) if name in SOURCES][:1]
    for child in ast.iter_child_nodes(node):
        yield from imports(child, in_functions)


def upward(sources, in_functions):
    def rank(module):
        return next(place for place, layer in enumerate(LAYERS.split()) if f"{module}.".startswith(f"{layer}."))

    found = collections.defaultdict(set)
    for name, text in sources.items():
        for other in imports(ast.parse(text), in_functions):
            if rank(other) < rank(name):
                found[name].add(other)
    return dict(found)


def order(sources):
    graph = {name: set(imports(ast.parse(text), False)) for name, text in sources.items()}
    return list(graphlib.TopologicalSorter(graph).static_order())


def test_no_import_points_upward():
    assert upward(SOURCES, in_functions=False) == {}
    assert upward(SOURCES, in_functions=True) == CALLS_UPWARD
    assert upward({"base.db": "def f():\n    from agent_mail.work import assign"}, True) == {"base.db": {"work.assign"}}


def test_there_is_no_cycle():
    assert set(order(SOURCES)) == set(SOURCES)
    with pytest.raises(graphlib.CycleError):
        order({**SOURCES, "base.db": "from agent_mail.base import session"})


@pytest.mark.parametrize(
    ("layers", "forbidden"),
    [
        (("work.ladder", "work.obligations"), r"import (time|sqlite3)\b|times\.now|\bopen\(|os\.environ"),
        (("mail.", "team.", "work.", "inbox.", "care."), r"\bprint\(|os\.environ|argparse|import signal"),
        (("cli", "calls", "text", "describe", "remote", "mailbox"), r"\b(SELECT|INSERT INTO|DELETE FROM) "),
        (("base.migrations.format_",), r"(?m)^(from|import) | = f"),
    ],
)
def test_each_layer_keeps_to_its_job(layers, forbidden):
    checked = {name: text for name, text in SOURCES.items() if name.startswith(layers)}
    assert checked
    assert [name for name, text in checked.items() if re.search(forbidden, text)] == []


@pytest.mark.parametrize("harness", HARNESSES)
def test_only_its_adapter_and_the_list_know_a_harness_by_name(harness):
    naming = rf'(==|!=|in \() ?"{harness}"|"{harness}": Shell'
    assert {name for name, text in SOURCES.items() if re.search(naming, text)} <= {
        "base.environment",
        f"harness.adapters.{harness}",
    }
