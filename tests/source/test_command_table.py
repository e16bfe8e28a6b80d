"""The command table agrees with the table of operations, with its handlers and with the kinds of argument."""

import ast
import inspect
import re

import pytest

from agent_mail import MailError, cli
from agent_mail.console import commands, manual, text, values
from agent_mail.console.contract import Arg
from agent_mail.console.table import COMMANDS, PAGES, load
from agent_mail.mailbox import Mailbox
from agent_mail.model import records
from agent_mail.operations import BY_NAME

OPERATIONS = {row.command: row for row in BY_NAME.values() if row.command}
HANDLED = [name for name in COMMANDS if name != "hook"]
ID = "11111111"
PLAIN_CALLS = {
    "send": ("--from a:x --to a:y --subject s", {"sender", "to", "subject"}),
    "reply": (f"a:x {ID}", {"agent", "id"}),
    "assign": ("--from a:x --to a:y --subject s", {"sender", "to", "subject"}),
    "report": (f"a:x {ID} --state done", {"agent", "id", "state"}),
    "tasks": ("", set()),
    "join": ("a:x", {"agent", "repository", "worktree"}),
    "read": ("a:x", {"agent"}),
    "search": ("", {"words"}),
    "resolve": (f"a:x {ID}", {"agent", "ids"}),
    "ack": (f"a:x {ID}", {"agent", "ids"}),
}


def test_the_index_matches_the_pages_and_every_operation_for_users_has_its_command():
    assert [name for page in PAGES for name in load(page)] == list(COMMANDS)
    assert set(OPERATIONS) - set(COMMANDS) == {"snapshot"}


@pytest.mark.parametrize("name", sorted(set(OPERATIONS) & set(COMMANDS)))
def test_each_parameter_has_an_argument_or_is_declared_untyped_and_the_reverse(name):
    command = COMMANDS[name]
    typed = {arg.dest for arg in command.args if arg.passed_on}
    typed |= {parameter for arg in command.args for parameter in arg.becomes}
    assert typed | set(command.untyped) == set(OPERATIONS[name].parameters)
    assert not typed & set(command.untyped)


@pytest.mark.parametrize("name", sorted(set(OPERATIONS) & set(COMMANDS)))
def test_what_is_required_and_the_defaults_in_the_manual_are_the_operations_own(name):
    row = OPERATIONS[name]
    parameters = inspect.signature(row.function()).parameters
    for arg in COMMANDS[name].args:
        if not arg.passed_on:
            continue
        assert arg.required == (arg.dest in row.required), arg.name
        if not arg.is_switch and arg.default is not None:
            assert parameters[arg.dest].default in (arg.default, None), arg.name


@pytest.mark.parametrize("name", COMMANDS)
def test_each_kind_has_a_check_and_each_exclusive_pair_names_arguments(name):
    args = COMMANDS[name].args
    assert [arg.name for arg in args if not arg.is_switch and arg.kind not in values.CHECKS | values.READERS] == []
    assert {each for pair in COMMANDS[name].exclusive for each in pair} <= {arg.name for arg in args}
    assert len({arg.dest for arg in args}) == len(args)


def test_each_command_with_a_result_has_a_text_form_and_each_page_a_title_in_help():
    assert set(text.FORMS) - {"fields"} == {name for name, command in COMMANDS.items() if command.fields}
    assert set(text.manual.GROUPS) == set(PAGES)


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("read", records.Message),
        ("receive", records.Item),
        ("open", records.Entry),
        ("tasks", records.Task),
        ("status", records.Status),
        ("brief", records.Brief),
        ("doctor", records.Diagnosis),
        ("log", records.Event),
        ("pause", records.Paused),
    ],
)
def test_describe_names_each_key_of_a_result_and_fields_takes_it(name, record):
    keys = set(record.__annotations__)
    full = manual.in_full(name)
    described = [full.get(part) for part in ("output_fields", "message_fields", "conditional_fields", "field_notes")]
    assert keys - set(re.findall(r"\w+", str(described))) == set()
    for arg in COMMANDS[name].args:
        assert arg.kind != "fields" or set(arg.choices) == keys


def is_named(node, name):
    """Whether the expression is `name` or `something.name`."""
    return name in (getattr(node, "id", None), getattr(node, "attr", None))


def arguments_read(source, function):
    """Each NAME of `args.NAME` and `"NAME" in call.given`, in the function and in those of its file that it uses."""
    functions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    reached, found = [function], set()
    for name in reached:
        for node in ast.walk(functions[name]):
            if isinstance(node, ast.Attribute) and is_named(node.value, "args"):
                found.add(node.attr)
            elif isinstance(node, ast.Compare) and is_named(node.comparators[0], "given"):
                found.add(ast.literal_eval(node.left))
            elif isinstance(node, ast.Name) and node.id in functions and node.id not in reached:
                reached.append(node.id)
    return found


@pytest.mark.parametrize("name", HANDLED)
def test_a_handler_exists_and_reads_its_own_arguments_and_no_others(name):
    command = COMMANDS[name]
    handler = commands.handler(command.handler)
    read = arguments_read(inspect.getsource(inspect.getmodule(handler)), handler.__name__)
    assert read <= {arg.dest for arg in command.args}
    is_passed_on = {arg.dest for arg in command.args if arg.passed_on and name in OPERATIONS}
    assert {arg.dest for arg in command.args} - is_passed_on <= read


def test_the_search_for_arguments_follows_calls():
    source = "def run(call):\n helper(call.args.one)\ndef helper(args):\n args.two, 'three' in call.given\n"
    assert arguments_read(source + "def apart(args):\n args.four", "run") == {"one", "two", "three"}


@pytest.fixture
def sent(monkeypatch, tmp_path):
    """Runs a command up to its operation, and returns the arguments that would go over the wire."""
    calls = []

    def record(_box, _operation, **given):
        calls.append({name: value for name, value in given.items() if value is not None})
        raise MailError("usage", "This is as far as it goes.")

    def run(name, words):
        assert cli.main([name, *words.split()]) == 2
        return calls.pop()

    monkeypatch.setattr("os.environ", {"AGENT_MAIL_DB": str(tmp_path / "mail.db")})
    monkeypatch.setattr(Mailbox, "call", record)
    return run


@pytest.mark.parametrize("name", PLAIN_CALLS)
def test_a_new_flag_needs_no_handler_and_is_passed_on_only_when_given(name, sent, monkeypatch):
    new = (Arg("--new-size", "count", "N", default=5), Arg("--loud", "switch", "a switch"))
    monkeypatch.setattr(COMMANDS[name], "args", COMMANDS[name].args + new)
    words, plain = PLAIN_CALLS[name]
    assert set(sent(name, words)) == plain
    assert sent(name, f"{words} --new-size 7 --loud") == {**sent(name, words), "new_size": 7, "loud": True}
