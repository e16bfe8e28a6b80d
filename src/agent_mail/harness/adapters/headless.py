"""What `run` and an adapter tell each other about one headless turn."""

from __future__ import annotations

import re
import time
from collections import deque

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from agent_mail.base.records import HookFailure
    from agent_mail.harness.setup.plan import Plan

    # Why a turn has failed:
    # - limit, bill, login: the account is at a rate or usage limit, has no money, or is refused.
    # - open_elsewhere: another process has the conversation.
    # - cap: the turn has spent its `Headless.cap`.
    # - own_cap: it has reached a limit in the user's flags that is not in dollars.
    FailureKind = Literal["limit", "bill", "login", "open_elsewhere", "cap", "own_cap", "error"]

_KIND_OF_STATUS: dict[object, FailureKind] = {401: "login", 402: "bill", 403: "login", 429: "limit"}
# An empty account comes with status 400 from Anthropic, and with 429 or none from OpenAI.
_BILL = "credit balance|API usage limits|insufficient_quota|Quota exceeded. Check your plan|out of credits|spend cap"
_LIMIT = "usage.limit|rate.limit"
_LOGIN = "authentication_error|API key not valid|not logged in|(log|sign) in again"
# A larger figure is no measurement.
_LARGEST = 10**15


class Headless:
    """A turn that is about to start. Its prompt comes on stdin.

    `words` are the user's further flags. It continues the conversation `resumed`, or else begins one, which may take
    `new_id`. The adapter may add `files`, by path, that must exist during the turn; `folder` is a private place for
    them.
    """

    def __init__(self, plan: Plan, words: list[str], resumed: str | None, new_id: str, folder: str) -> None:
        self.plan = plan
        self.words = words
        self.resumed = resumed
        self.new_id = new_id
        self.folder = folder
        self.files: dict[str, str] = {}
        self.variables: dict[str, str] = {}  # To add to its environment.
        # One of `files`, with the user's standing orders. The prompt has them too, but a compaction may drop that.
        self.instructions: str | None = None
        self.check: str | None = None  # A command line that it may run, though never outside a sandbox.
        self.cap: float | None = None  # The dollars that this turn may spend. The user's own cap is reckoned in.
        self.cost_so_far: float | None = None  # What the conversation had cost before this turn, if that is known.

    def session_flag(self) -> str:
        """As several harnesses spell it."""
        return f"--resume={self.resumed}" if self.resumed else f"--session-id={self.new_id}"


def figure(value: object) -> float | None:
    """A number from a harness's output, unless it is negative, infinite or no number at all."""
    if isinstance(value, (int, float)) and 0 <= value < _LARGEST:
        return value
    return None


class Reading:
    """What a turn's output has said so far. A figure stays None unless the harness reports it."""

    def __init__(self, asked_for: str = "") -> None:
        self.asked_for = asked_for  # The conversation's id, if the harness takes ours.
        self.began = time.time()
        self.conversation: str | None = None  # Its id, once the harness has opened it.
        self.has_prompt = False  # The conversation's history holds this turn's prompt.
        self.has_answer = False  # The model has answered a request, so the account is at no limit.
        self.has_stopped = False  # Its latest answer called no tool, for a harness that has no result of its own.
        self.good_results = 0
        self.final_text = ""  # What the model said last.
        self.error: str | None = None
        self.failure: FailureKind = "error"
        self.resets_at: float | None = None  # When a limit lifts, in seconds since 1970.
        self.tokens: int | None = None
        self.cost: float | None = None
        self.tokens_so_far: int | None = None  # From a harness that counts the whole conversation.
        self.cost_so_far: float | None = None  # The same.
        self.is_notional = False  # A subscription pays, so the dollars are never billed.
        self.cost_gap = ""  # A sentence on what the cost leaves out.
        self.calls: dict[str, str] = {}  # Tool calls by their id, for a harness whose refusal names only that.
        self.steps: deque[str] = deque(maxlen=20)  # The last tool calls.
        self.denied: list[str] = []
        self.last_words = ""  # The last line that is not an event.

    def succeed(self) -> None:
        """The harness has said that the turn went well. Its mail is settled now, whatever follows."""
        self.good_results += 1
        self.error = None
        self.has_prompt = self.has_answer = True

    def fail(self, message: object, http_status: object = None, kind: FailureKind | None = None) -> None:
        """Without a `kind`, the message and the status of the request that failed decide."""
        self.error = str(message)
        self.failure = kind or kind_of_failure(self.error, http_status)

    def say(self, text: object) -> None:
        self.final_text = text if isinstance(text, str) else ""
        self.has_prompt = self.has_answer = True

    def add_step(self, line: str, call_id: str = "") -> None:
        self.calls[call_id] = line
        self.steps.append(line)
        self.has_prompt = self.has_answer = True
        if not self.good_results:  # After one, a sub-agent may still be at work.
            self.final_text = ""  # What came before a tool call is no answer.

    def add_tokens(self, *counts: object) -> None:
        for count in map(figure, counts):
            if count is not None:
                self.tokens = (self.tokens or 0) + int(count)

    def add_cost(self, dollars: object) -> None:
        if (more := figure(dollars)) is not None:
            self.cost = (self.cost or 0) + more

    def add_request(self, tokens: object, dollars: object, model: object) -> None:
        """For a harness that gives a model with no price the price of 0."""
        self.add_tokens(tokens)
        if figure(dollars):
            self.add_cost(dollars)
        elif figure(tokens):
            self.cost_gap = f"No cost is reported for {model}."


def tool_call(name: object, arguments: object) -> str:
    """A tool with its command or its file, for a person."""
    if not isinstance(arguments, dict):
        return str(name)
    keys = ("command", "file_path", "filePath", "path", "url", "pattern", "query")
    return " ".join([str(name), *(str(arguments[key]) for key in keys if key in arguments)])


def _status_in(message: str) -> int | None:
    """Only where it is called one. Providers' messages are full of other numbers."""
    found = re.search(r'(?i)(?:^|error: |status:? |"code": ?)(4\d\d)\b', message)
    return int(found[1]) if found else None


def kind_of_failure(message: str, http_status: object = None) -> FailureKind:
    if re.search(_BILL, message, re.IGNORECASE):
        return "bill"
    if kind := _KIND_OF_STATUS.get(figure(http_status) or _status_in(message)):
        return kind
    if re.search(_LIMIT, message, re.IGNORECASE):
        return "limit"
    return "login" if re.search(_LOGIN, message, re.IGNORECASE) else "error"


def hook_failure(message: str = "", http_status: object = None) -> HookFailure:
    """The same, in the fewer kinds that a hook tells apart."""
    kind = kind_of_failure(message, http_status)
    if kind == "limit":
        return "rate_limited"
    return "unauthorized" if kind in ("bill", "login") else "failed"
