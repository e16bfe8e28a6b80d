"""Two slips that mypy lets through: a key in `.get`, and a state inside `in (...)`. Either would be false for ever."""

import ast

from support import ROOT

TREES = {
    path.relative_to(ROOT / "src/agent_mail").as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for path in (ROOT / "src/agent_mail").rglob("*.py")
}
# Elsewhere, and in the phone, `.get` also reads the JSON of other programs.
CHECKED = ("mail", "team", "work", "inbox", "care", "harness/activity", "harness/hook/turn", "harness/hook/waiter")
NAMED_BY_A_LITERAL = ("state", "kind", "activity", "role", "type", "blocks", "pace", "retry")


def nodes(kind, trees):
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]


def texts(node):
    return {each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)}


def checked():
    return [tree for name, tree in TREES.items() if name.startswith(CHECKED)]


def unknown_keys(trees):
    fields = [field for record in nodes(ast.ClassDef, TREES.values()) for field in record.body]
    known = {field.target.id for field in fields if isinstance(field, ast.AnnAssign)}
    gets = [call for call in nodes(ast.Call, trees) if getattr(call.func, "attr", "") == "get" and call.args]
    return {call.args[0].value for call in gets if isinstance(call.args[0], ast.Constant)} - known


def unknown_states(trees):
    literals = [texts(each) for each in nodes(ast.Subscript, TREES.values()) if ast.unparse(each.value) == "Literal"]
    found = []
    for test in nodes(ast.Compare, trees):
        is_typed = ast.unparse(test.left).rstrip("')]").endswith(NAMED_BY_A_LITERAL)
        options = test.comparators[0]
        if is_typed and isinstance(options, ast.Tuple) and not any(texts(options) <= each for each in literals):
            found.append(ast.unparse(test))
    return found


def test_each_key_that_is_looked_up_belongs_to_a_record():
    assert unknown_keys(checked()) == set()
    assert unknown_keys([ast.parse("event.get('spawnd')")]) == {"spawnd"}


def test_each_list_of_states_lies_within_one_type():
    assert unknown_states(checked()) == []
    assert unknown_states([ast.parse("task.state in ('offered', 'workin')")])
