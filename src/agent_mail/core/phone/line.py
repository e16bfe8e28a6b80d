"""A person's topic, with what its access control allows."""

from __future__ import annotations

import re
import secrets

from agent_mail.system import ntfy

# Marks our own pushes, so that they are never taken for answers.
TAG = "agent-mail"
ANSWERS = "-answers"
# What placeholders and obvious names are made of. It adds nothing to a name's strength.
_FILLER = re.compile("long|random|name|topic|your|secret|here|example|change|replace|placeholder|agent|mail|alert|[_-]")
_SHORTEST_NAME = 16
_FEWEST_DIFFERENT = 6


def new_name() -> str:
    return f"agent-mail-{secrets.token_hex(16)}"


def is_guessable(url: str) -> bool:
    rest = _FILLER.sub("", url.rpartition("/")[2].lower())
    return len(rest) < _SHORTEST_NAME or len(set(rest)) < _FEWEST_DIFFERENT


def is_exposed(url: str, token: str | None) -> bool:
    """A stranger could guess the topic's name, and then read it."""
    return is_guessable(url) and (not token or ntfy.Topic(url, None).anyone_may_read())


class Push:
    def __init__(
        self, title: str, message: str, actions: list[dict[str, object]] | None = None, is_urgent: bool = False
    ) -> None:
        self.title = title
        self.message = message
        self.actions = actions or []
        self.is_urgent = is_urgent


class Line:
    def __init__(self, url: str, token: str | None, opted_in: bool) -> None:
        self.topic = ntfy.Topic(url, token)
        is_closed = bool(token) and not self.topic.anyone_may_write()
        # A button cannot carry the token, so a closed topic needs an open one beside it to take the taps.
        self.taps_go_to = ANSWERS if is_closed and self.topic.anyone_may_write(ANSWERS) else ""
        self.suffixes = ["", ANSWERS] if self.taps_go_to else [""]
        self.blocks_taps = is_closed and not self.taps_go_to
        self.is_exposed = is_exposed(url, token)
        has_one_writer = is_closed or (opted_in and not is_guessable(url))
        self.takes_typed = has_one_writer and not self.is_exposed

    def button(self, label: str, body: str) -> dict[str, object]:
        """A tap publishes `body`, at a priority that does not ring the phone again."""
        url = self.topic.url + self.taps_go_to
        tap = {"action": "http", "url": url, "clear": True, "headers": {"Priority": "min"}}
        return {**tap, "label": label, "body": body}

    def say(self, push: Push, **more: str) -> None:
        words = {"title": push.title, "message": push.message, "actions": push.actions}
        self.topic.publish({**words, "tags": [TAG], "priority": 4 if push.is_urgent else 3, **more})
