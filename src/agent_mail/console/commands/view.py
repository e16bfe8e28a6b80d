from __future__ import annotations

from agent_mail.console import output
from agent_mail.console.call import Call
from agent_mail.model.text import render
from agent_mail.system import signals


def run(call: Call) -> None:
    args = call.args
    for_the_page = {
        "--port": args.port is not None,
        "--keep-secret": args.keep_secret,
        "--new-secret": args.new_secret,
        "--allow-host": args.allow_host,
    }
    for flag, is_given in for_the_page.items():
        if is_given and not args.web:
            call.problems.add("usage", f"{flag} belongs to --web.")
    box = call.box
    signals.unwind()
    if args.web:
        from agent_mail.dashboard.web import server

        server.serve(
            box,
            args.person,
            args.project,
            lambda started: output.write(render(started) + "\n"),
            port=args.port,
            keep_secret=args.keep_secret,
            new_secret=args.new_secret,
            allowed_hosts=args.allow_host or (),
        )
    else:
        from agent_mail.dashboard.terminal import screen

        screen.show(box, args.person, args.project, args.once, args.ascii, output.write)
