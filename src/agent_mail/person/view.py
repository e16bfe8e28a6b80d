"""`view`: the dashboard, in a terminal or as a page."""

from __future__ import annotations

import os
from collections.abc import Sequence

from agent_mail.base import arguments, limits, names
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, command
from agent_mail.system import signals


@command(
    Arg(
        "--as",
        limits.person,
        "human:NAME",
        "The person who answers and resolves. By default human:operator.",
        dest="person",
    ),
    arguments.PROJECT,
    Arg("--once", limits.switch, "one frame", "Prints one frame, as does a stdout that is not a terminal."),
    Arg("--ascii", limits.switch, "ASCII only", dest="ascii_only"),
    Arg(
        "--web",
        limits.switch,
        "in a browser",
        "Serves one live page until stopped, and prints its address, which is new each time. "
        "On a terminal it opens the browser.",
    ),
    Arg(
        "--port",
        limits.between(0, 65535),
        "N",
        "With --web: the port on 127.0.0.1. By default that of the last run.",
        read=arguments.whole_number,
    ),
    Arg(
        "--keep-secret",
        limits.switch,
        "keep the address",
        "With --web: the same address at each start, for a proxy or a machine of your own.",
    ),
    Arg("--new-secret", limits.switch, "change the address", "With --web: replaces the address that is kept."),
    Arg(
        "--allow-host",
        limits.Each(limits.text, 100),
        "NAME",
        "With --web: a proxy's host name that the page also answers to. Repeats.",
    ),
    exclusive=(("web", "once"), ("web", "ascii_only")),
    manual=Manual(
        "A person's live inbox, not JSON.",
        "Who is stuck, on whom, and for how long. Looking marks nothing read.",
        "",
        ("view --once",),
    ),
)
def view(
    *,
    person: str = names.OPERATOR,
    project: str | None = None,
    once: bool = False,
    ascii_only: bool = False,
    web: bool = False,
    port: int | None = None,
    keep_secret: bool = False,
    new_secret: bool = False,
    allow_host: Sequence[str] = (),
) -> int:
    for_the_page = {
        "--port": port is not None,
        "--keep-secret": keep_secret,
        "--new-secret": new_secret,
        "--allow-host": allow_host,
    }
    for flag, is_given in for_the_page.items():
        if is_given and not web:
            raise MailError("usage", f"{flag} belongs to --web.")
    signals.unwind()
    has_terminal = os.isatty(0) and os.isatty(1) and os.environ.get("TERM") != "dumb"
    if once or not (web or has_terminal):
        from agent_mail.person.terminal import frame

        frame.print_one(person, project, ascii_only)
        return 0
    from agent_mail.mailbox import Mailbox  # It loads every operation, which one frame can do without.

    with Mailbox() as box:
        if web:
            from agent_mail.person.page import server

            server.serve(
                box, person, project, port=port, keep_secret=keep_secret, new_secret=new_secret, proxies=allow_host
            )
        else:
            from agent_mail.person.terminal import screen

            screen.show(box, person, project, ascii_only)
    return 0
