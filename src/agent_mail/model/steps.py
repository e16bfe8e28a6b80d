"""A next step, as a command line that runs as it is printed."""

from __future__ import annotations


def _quoted(word: str) -> str:
    """A step holds only checked names, ids and times. Of their characters, a shell acts on these two alone."""
    return f"'{word}'" if "*" in word or " " in word else word


class Step:
    """Options are named as the library names them. A value in capitals is one for the reader to fill in."""

    def __init__(self, command: str, *arguments: str, **options: str | bool | None) -> None:
        self.command = command
        self.arguments = arguments
        self.options = options

    def line(self, program: str) -> str:
        words = [program, self.command, *map(_quoted, self.arguments)]
        for option, value in self.options.items():
            flag = "--from" if option == "sender" else f"--{option.replace('_', '-')}"
            if value is True:
                words.append(flag)
            elif isinstance(value, str):
                words += [flag, _quoted(value)]
        return " ".join(words)
