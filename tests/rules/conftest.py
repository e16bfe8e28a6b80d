"""The rules, in process through the library. Time is a value that the test sets."""

import os

import pytest

from agent_mail import Mailbox
from agent_mail.base import times


class Clock:
    def __init__(self):
        self.now = times.now()

    def read(self):
        self.now += 1
        return self.now

    def passes(self, seconds):
        self.now += round(seconds * 1_000_000)


@pytest.fixture
def clock(monkeypatch):
    made = Clock()
    monkeypatch.setattr(times, "now", made.read)
    return made


@pytest.fixture
def web(mail):
    """Two workers report to a lead, who reports to a person."""
    for agent, coordinator in (("web:api", "web:lead"), ("web:db", "web:lead"), ("web:lead", "human:owner")):
        mail.join(agent, coordinator=coordinator)
    return mail


@pytest.fixture
def mail(tmp_path, monkeypatch, clock):
    for name in [name for name in os.environ if name.startswith("AGENT_MAIL_")]:
        monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with Mailbox(tmp_path / "mail.db") as box:
        yield box
