"""Imports point down the list of layers, and never form a cycle. docs/development.md draws it."""

import ast
import graphlib
import re

import pytest
from support import ROOT

from agent_mail.harness import HARNESSES

LAYERS = [
    "__main__",
    "cli",
    "console",
    "run",
    "harness",
    "dashboard",
    "mailbox",
    "operations",
    "remote",
    "core.hooks",
    "core.phone",
    "core.operations",
    "core.changes",
    "core.views",
    "core.state",
    "connection",
    "core",
    "store",
    "arguments",
    "operation",
    "environment",
    "model",
    "system",
]
PACKAGE = ROOT / "src" / "agent_mail"
SOURCES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path.read_text(
        encoding="utf-8"
    )
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(node, with_types):
    """Those inside functions too."""
    if isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING" and not with_types:
        return
    if isinstance(node, ast.ImportFrom) and node.module.startswith("agent_mail"):
        for alias in node.names:
            whole = f"{node.module}.{alias.name}".removeprefix("agent_mail.")
            yield from [name for name in (whole, whole.rpartition(".")[0]) if name in SOURCES][:1]
    for child in ast.iter_child_nodes(node):
        yield from imports(child, with_types)


def upward(sources):
    def rank(module):
        return next(place for place, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}."))

    return [
        (name, other)
        for name, text in sources.items()
        for other in imports(ast.parse(text), True)
        if rank(other) < rank(name)
    ]


def order(sources):
    return list(
        graphlib.TopologicalSorter(
            {name: set(imports(ast.parse(text), False)) for name, text in sources.items()}
        ).static_order()
    )


def test_no_import_points_upward():
    assert upward(SOURCES) == []
    assert upward({"store.db": "def f():\n    from agent_mail.core import session"}) == [("store.db", "core.session")]
    assert upward({"core.state.inbox": "from agent_mail.core.views import brief"})


def test_there_is_no_cycle():
    assert set(order(SOURCES)) == set(SOURCES)
    with pytest.raises(graphlib.CycleError):
        order({**SOURCES, "store.db": "from agent_mail.store import probe"})


@pytest.mark.parametrize(
    ("layers", "forbidden"),
    [
        (("model",), r"import (time|sqlite3)\b|agent_mail\.system|\bopen\(|os\.environ"),
        (("core", "store"), r"\bprint\(|os\.environ|argparse|import signal"),
        (
            ("core", "console", "harness", "dashboard", "remote", "mailbox"),
            r"\b(SELECT|INSERT INTO|DELETE FROM) ",
        ),
        (
            ("store.migrations.format_",),
            r"(?m)^(from|import) | = f",
        ),
    ],
)
def test_each_layer_keeps_to_its_job(layers, forbidden):
    assert [name for name, text in SOURCES.items() if name.startswith(layers) and re.search(forbidden, text)] == []


@pytest.mark.parametrize("harness", HARNESSES)
def test_only_its_adapter_and_the_list_know_a_harness_by_name(harness):
    naming = rf'(==|!=|in \() ?"{harness}"|"{harness}": Shell'
    assert {name for name, text in SOURCES.items() if re.search(naming, text)} <= {
        "harness",
        f"harness.adapters.{harness}",
    }
