"""`phone`: setting, testing and removing a person's ntfy topic."""

from __future__ import annotations

import contextlib
from urllib.parse import urlsplit

from agent_mail.base import arguments, limits, times
from agent_mail.base.errors import MailError
from agent_mail.base.operation import Arg, Manual, operation
from agent_mail.base.records import Notice, Phone
from agent_mail.base.session import Session, Step
from agent_mail.mail import channels, notices
from agent_mail.person.phone import line, ntfy, wording
from agent_mail.person.phone.line import ANSWERS, PhoneLine, Push

_LEAVES_MACHINE = (
    "The text of questions, tasks and your mail now leaves this machine. "
    "A topic that needs no token is only as private as its name."
)
_BUTTONS_BLOCKED = f"Buttons carry no token. For them to work, let everyone write to the topic's name plus {ANSWERS}."
_NO_ALARM = "This server is older than ntfy 2.16, so the phone will not ring when the whole team has gone silent."


def _store(session: Session, person: str, url: str | None, typed: bool, now: int) -> None:
    before = channels.phones(session.db).get(person)
    if before and before["url"] == url:
        channels.update_phone(session.db, person, typed=typed)
    else:
        channels.set_phone(session.db, person, url, typed, str(now // times.SECOND))
        channels.forget_alerts(session.db, person)


def _leave(session: Session, old: channels.PhoneRow, now: int) -> list[Notice]:
    try:
        opened = PhoneLine(old["url"], line.token_for(session, old["url"]), opted_in=False)
        if old["alarm"] and channels.has_alarm(old, now):
            opened.topic.cancel(old["alarm"])
        gone = f"Questions for {old['person']} no longer come here. If you did not change that, check the mailbox."
        opened.say(Push("agent-mail: this topic was replaced", gone))
    except ntfy.NtfyError as error:
        return [notices.notice("push_failed", f"The old topic could not be told of the change: {error}.")]
    return []


def _token_elsewhere(session: Session, url: str) -> list[str]:
    server = line.token_server(session)
    if server in (None, ntfy.server_of(url)):
        return []
    return [f"The token goes only to {server}. If this server needs one, it takes a new token."]


def _try_line(session: Session, stored: channels.PhoneRow, result: Phone, test: bool) -> None:
    failure = None
    try:
        opened = PhoneLine(stored["url"], line.token_for(session, stored["url"]), bool(stored["typed"]))
        result["typed_answers"] = opened.takes_typed
        if opened.is_exposed:
            result["notices"].append(notices.notice("weak_topic", wording.exposed(session, stored["person"], opened)))
        if opened.blocks_taps:
            result["notices"].append(notices.notice("buttons_blocked", _BUTTONS_BLOCKED))
        if test:
            opened.say(Push("agent-mail: a test", f"What needs {stored['person']} will come here."))
            if not opened.topic.replaces_scheduled():
                result["notices"].append(notices.notice("no_alarm", _NO_ALARM))
    except ntfy.NtfyError as error:
        failure = str(error)
    if test:
        with session.writing():
            channels.update_phone(session.db, stored["person"], failure=failure)
        if failure:
            message = f"The topic is stored, but the test push failed: {failure}."
            made = {"url": result["url"]} if "url" in result else {}
            raise MailError("push_failed", " ".join([message, *_token_elsewhere(session, stored["url"])]), **made)


def _topic(session: Session, phones: dict[str, channels.PhoneRow], person: str, given: str) -> str:
    """The topic that was named, if it is safe. For a server alone, the person's safe one there or else a new one."""
    server = given.removesuffix("/")
    if ntfy.is_topic(made := f"{server}/{line.new_name()}") and not urlsplit(server).path:
        own = phones[person]["url"] if person in phones else made
        return own if ntfy.server_of(own) == server and not line.is_guessable(own) else made
    if not ntfy.is_topic(given):
        message = "The URL must be https://HOST or https://HOST/TOPIC, with no password or query in it."
        raise MailError("invalid_value", message)
    fix = session.word(Step("phone", person, ntfy.server_of(given)))
    if any(phone["url"] == given for owner, phone in phones.items() if owner != person):
        raise MailError("conflict", f"That topic is another person's. For one of their own: {fix}")
    try:
        is_unsafe = line.is_exposed(given, session.push_token())
    except ntfy.NtfyError as error:
        message = f"That topic's name is easy to guess, and whether it needs a token is unknown: {error}."
        raise MailError("push_failed", f"Nothing was stored. {message}") from None
    if is_unsafe:
        message = f"That topic's name is easy to guess, and it is used with no token. For a safe one: {fix}"
        raise MailError("invalid_value", message)
    return given


def _change(
    session: Session, person: str, url: str | None, off: bool, test: bool, typed: bool
) -> channels.PhoneRow | None:
    """Returns the phone as it is now."""
    with session.writing() as now:
        if url or off:
            _store(session, person, url, typed, now)
        elif typed:
            channels.update_phone(session.db, person, typed=1)
        if url or typed or test:
            # A new relay takes over, which learns anew what the server allows.
            channels.update_phone(session.db, person, courier=None, claimed_until=0)
            session.wake("*")
        stored = channels.phones(session.db).get(person)
    session.rest()
    if stored and (url or test):
        with contextlib.suppress(ntfy.NtfyError):  # The relay reports that, and `doctor` then gives the fix.
            line.set_up_token(session, stored["url"])
    return stored


@operation(
    Arg("person", limits.person, "human:NAME", "The person."),
    Arg(
        "url",
        limits.word,
        "URL",
        "A server, such as https://ntfy.sh, on which a topic is made. Or a topic, "
        "which must be hard to guess unless it needs a token.",
        read=arguments.trimmed,
    ),
    Arg("--off", limits.switch, "remove the topic"),
    Arg("--test", limits.switch, "send a push now"),
    Arg("--typed", limits.switch, "take typed answers", "Takes typed answers even on a topic that needs no token."),
    retry="safe",
    callers=(),
    exclusive=(("off", "test"),),
    manual=Manual(
        "Push what needs a person to an ntfy topic.",
        "Its text then leaves this machine, and an open topic is only as private as its name.",
        "person phone typed_answers notices",
        ("phone human:operator --off",),
        sometimes={"url": "If only a server was given: the topic to subscribe to."},
        mutating=True,
        terse=True,
    ),
)
def phone(
    session: Session, person: str, url: str | None = None, *, off: bool = False, test: bool = False, typed: bool = False
) -> Phone:
    if off and url:
        raise MailError("conflict", "--off removes the topic. Give it without a URL.")
    with session.reading() as now:
        phones = channels.phones(session.db)
    session.rest()
    given = url
    if given is not None:
        url = _topic(session, phones, person, given)
    line.adopt_token(session)
    before, stored = phones.get(person), _change(session, person, url, off=off, test=test, typed=typed)
    facts = []
    if before and (stored is None or stored["url"] != before["url"]):
        facts += _leave(session, before, now)
    if url:
        facts.append(notices.notice("leaves_machine", _LEAVES_MACHINE))
        facts += [notices.notice("token_elsewhere", message) for message in _token_elsewhere(session, url)]
    takes_typed = bool(stored and stored["typed"])
    result: Phone = {"person": person, "phone": bool(stored), "typed_answers": takes_typed, "notices": facts}
    if url and url != given:
        result["url"] = url
    if test and stored is None:
        fix = session.word(Step("phone", person, "URL"))
        raise MailError("not_found", f"{person} has no phone. To give it one: {fix}")
    if stored:
        _try_line(session, stored, result, test)
    return result
