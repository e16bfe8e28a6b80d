"""All that a caller meets follows from an operation's declaration, and the declaration fits its function."""

import inspect
import json
import re
import typing

import pytest
from support import rule

from agent_mail import Mailbox, cli, describe, text
from agent_mail.base import arguments, limits, operation, records
from agent_mail.base.operation import Arg, Manual
from agent_mail.run.main import Options

OPERATIONS = {each.name: each for each in operation.operations()}
DECLARED = OPERATIONS | {name: operation.find(name) for name in describe.COMMANDS if name != "hook"}


def keywords(declared):
    found = set()
    for parameter in inspect.signature(declared.function).parameters.values():
        if parameter.name == "flags":  # Those of `run`, which must tell what was typed from a default.
            found |= set(Options._field_defaults)
        elif parameter.kind is parameter.VAR_KEYWORD:
            (shared,) = typing.get_args(eval(parameter.annotation, {**vars(records), "Unpack": list}))
            found |= set(shared.__annotations__)
        else:
            found.add(parameter.name)
    return found - {"session"}


@pytest.mark.parametrize("name", DECLARED)
def test_a_declaration_has_exactly_the_parameters_of_its_function(name):
    declared = DECLARED[name]
    assert set(declared.parameters) == keywords(declared)
    assert {each for pair in declared.exclusive for each in pair} <= set(declared.parameters)


def test_each_command_is_in_the_manual_the_library_and_the_text_forms():
    commands = {name for name, each in OPERATIONS.items() if each.manual}
    assert commands <= set(describe.COMMANDS)
    assert [name for name in commands if not getattr(Mailbox, name).__doc__] == []
    assert set(text.FORMS) - {"fields"} == {name for name in describe.COMMANDS if describe.declared(name)[1].prints}
    assert all((each.retry == "keyed") == ("key" in each.parameters) for each in OPERATIONS.values())


@rule("remote 5")
def test_an_operation_must_say_who_may_call_it_and_whether_a_retry_is_safe():
    parameters = inspect.signature(operation.operation).parameters
    assert [parameters[name].default for name in ("retry", "callers")] == [inspect.Parameter.empty] * 2


def test_the_library_has_the_signatures_of_the_functions(tmp_path):
    box = Mailbox(tmp_path / "mail.db")
    assert list(inspect.signature(box.escalate).parameters) == ["agent", "id", "note"]
    with pytest.raises(TypeError):
        box.brief("a:dev", "a:lead")
    with pytest.raises(TypeError):
        box.brief("a:dev", agent="a:lead")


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
    keys = list(record.__annotations__)
    full = describe.in_full(name)
    described = [full.get(part) for part in ("output_fields", "message_fields", "conditional_fields", "field_notes")]
    assert set(keys) - set(re.findall(r"\w+", str(described))) == set()
    for arg in DECLARED[name].args:
        assert arg.name != "--fields" or arg.check("--fields", ",".join(keys)) == keys


def test_one_declaration_gives_a_flag_its_parser_its_check_its_manual_and_its_place_in_a_key(
    monkeypatch, tmp_path, capfd
):
    monkeypatch.setattr(operation, "_declared", dict(operation._declared))
    monkeypatch.setattr("os.environ", {"AGENT_MAIL_DB": str(tmp_path / "mail.db")})

    @operation.operation(
        Arg("--size", limits.count, "N", read=arguments.whole_number),
        retry="safe",
        callers=(),
        manual=Manual("Measure.", "", "size", ("status",)),
    )
    def status(session, *, size=5):
        return {"size": size}

    def printed(*words):
        return cli.main(list(words)), json.loads("".join(capfd.readouterr()))

    assert [printed("status"), printed("status", "--size", "7")] == [(0, {"size": 5}), (0, {"size": 7})]
    assert printed("status", "--size", "0")[1]["code"] == "invalid_value"
    assert printed("describe", "status")[1]["status"]["args"]["--size"]["default"] == 5
    essence = operation.of(status).essence
    assert essence({}) == essence({"size": 5}) != essence({"size": 7})
