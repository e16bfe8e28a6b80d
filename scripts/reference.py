"""Write docs/commands.md from the declarations."""

import sys

from environments import ROOT

PAGE = ROOT / "docs" / "commands.md"
INTRODUCTION = """# Commands

Generated from the declarations by `python3 scripts/reference.py`. `agent-mail describe COMMAND` prints the
same as JSON. [Settings and errors](settings.md) apply to all commands.

Commands print JSON. With `--text` they print for a person: tables that fit the terminal, ids cut to 8 characters, times
such as "12m ago", and errors as sentences. `AGENT_MAIL_FORMAT=text` does the same, but only on a terminal and outside a
harness. `NO_COLOR` turns colour off. The text may change in any release, so programs should read the JSON. `hook` and
`serve` answer programs, and have no text form.
"""


def _table(heads, rows):
    cells = [[cell.replace("|", "\\|").replace("*", "\\*") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *cells])


def _keys(names):
    return ", ".join(f"`{name}`" for name in names)


def render():
    sys.path.insert(0, str(ROOT / "src"))
    from agent_mail import describe

    parts = [
        INTRODUCTION
        + "\n"
        + _table(["Command", "Purpose"], [[f"[{n}](#{n})", describe.declared(n)[1].brief] for n in describe.COMMANDS])
    ]
    for name in describe.COMMANDS:
        full = describe.in_full(name)
        args = [
            [f"`{flag if flag[0] == '-' else flag.upper()}`", arg["description"]] for flag, arg in full["args"].items()
        ]
        parts += [f"## {name}", full["description"], "\n".join(["```sh", *full["examples"], "```"])]
        parts.append(_table(["Argument", "Meaning"], args))
        if full["output_fields"]:
            items = f" Each listed item has {_keys(full['message_fields'])}." if "message_fields" in full else ""
            parts.append(f"Prints {_keys(full['output_fields'])}.{items}")
        notes = [[f"`{key}`", note] for key, note in full.get("field_notes", {}).items()]
        notes += [[f"`{key}` (optional)", note] for key, note in full.get("conditional_fields", {}).items()]
        if notes:
            parts.append(_table(["Key", "Meaning"], notes))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8", newline="\n")
