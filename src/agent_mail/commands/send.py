from __future__ import annotations

from argparse import Namespace

from agent_mail import validate
from agent_mail.errors import Problems
from agent_mail.mailbox import Mailbox
from agent_mail.posting import Draft, Posting


def draft(args: Namespace, sender: str, problems: Problems) -> Draft:
    """The flags that `send` and `reply` share."""
    result = Draft(sender, args.body or "", args.subject)
    result.key = args.key
    result.refs = args.ref or getattr(args, "refs", None)
    with problems:
        validate.check_ref_count(result.refs or [])
    if args.blocks:
        from agent_mail import asking

        result.terms = (args.blocks, args.default_action, args.delegate)
        with problems:
            result.interval = asking.interval(args.blocks)
    elif "--blocks" not in args.given:
        for flag in sorted({"--default-action", "--delegate"} & args.given):
            problems.add("invalid_question", f"{flag} belongs to a question. Add --blocks halted|degraded|none.")
    source = "-" if args.body == "-" else args.body_file
    # A call that has failed already must not wait on stdin.
    if source is not None and not (problems.found and source in ("-", "/dev/stdin")):
        from agent_mail import body

        with problems:
            result.body = body.read(source)
    return result


def check(args: Namespace, problems: Problems) -> None:
    if "*" in args.to and len(set(args.to)) > 1:
        problems.add("conflict", "--to '*' already reaches everyone. Give it alone, or list the recipients.")
    if args.blocks and args.to:
        from agent_mail import asking

        with problems:
            asking.check_parties(args.sender, args.to, args.delegate)
    args.draft = draft(args, args.sender, problems)
    args.draft.to, args.draft.reply_to = args.to, args.reply_to


def run(args: Namespace) -> None:
    with Mailbox() as box:
        posting = Posting(box, args.draft)
        posting.send()
        posting.print_receipt()
