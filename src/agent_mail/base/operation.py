"""How an operation is declared, once and beside its function, and how it is found by its name.

The command line, its help, `describe`, the checks, the library, the remote, the page, the permissions and the digest
of a `--key` all follow from the declaration. What is required, and each default, come from the function's signature.
"""

from __future__ import annotations

from agent_mail.base import limits
from agent_mail.base.errors import MailError, Problems
from agent_mail.base.text import shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping
    from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

    from agent_mail.base.connection import Connection
    from agent_mail.base.records import Json
    from agent_mail.base.session import Session

    Arguments = ParamSpec("Arguments")
    Result = TypeVar("Result")
    Function = TypeVar("Function", bound=Callable[..., Any])
    Pairs = tuple[tuple[str, str], ...]

    # What the client may do when an answer is lost:
    # - safe: a second run changes nothing more.
    # - keyed: it repeats the call under a key, which stores it once.
    # - leased: the server first gives back the mail that the lost answer held.
    # - never: a second run would do more than the first.
    Retry = Literal["safe", "keyed", "leased", "never"]
    # Who may call it, besides the owner of the mailbox:
    # - key: an ssh key that `serve --allow` limits.
    # - model: an agent in a harness, with no prompt.
    # - page: the person at `view --web`.
    Caller = Literal["key", "model", "page"]
    # How long the answer may take:
    # - quick: no longer than a wait for the lock.
    # - slow: minutes, in silence.
    # - timed: until `timeout`. If that is None, the call waits only if `wait` says so.
    # - endless: until something happens.
    # - insistent: quick, but worth trying for as long as the lease that it ends.
    Pace = Literal["quick", "slow", "timed", "endless", "insistent"]

# The module that declares each name, so that a call loads only its own, and a remote caller nothing else.
_OPERATIONS = {
    "mail.send": "send reply withdraw",
    "work.retract": "retract",
    "inbox.receive": "receive",
    "inbox.read": "read",
    "inbox.ack": "ack confirm release",
    "inbox.watch": "watch",
    "mail.search": "search",
    "work.resolve": "resolve escalate open",
    "work.assign": "assign",
    "work.report": "report",
    "work.tasks": "tasks",
    "work.pause": "pause",
    "inbox.brief": "join brief whoami",
    "work.leave": "leave",
    "person.status": "status",
    "care.doctor": "doctor storage",
    "care.backup": "backup restore",
    "care.cleanup": "cleanup",
    "person.log": "log",
    "person.snapshot": "snapshot",
    "person.inbox": "inbox mark_read pulse raise_alerts",
    "person.thread": "thread patch",
    "person.answer": "answer",
    "person.agent": "agent_view",
    "person.browse": "mail event_page board audience",
    "person.timeline": "timeline",
    "person.alerts": "alert_entry alert_done",
    "person.phone.topics": "phone",
    "harness.hook.answer": "hook_event hook_carry",
    "harness.hook.waiter": "hook_needs_watch hook_watch hook_wake_failed",
    "run.members": "run_start run_opening run_end",
    "run.upgrade": "run_adopt",
    "run.wait": "run_wait",
    "run.goal_state": "run_earlier_goal run_stuck",
    "run.turns": "run_take run_drop run_pulse run_finish",
    "run.jobs": "run_branch run_confirm run_verdict run_leftovers run_merged",
}
_COMMANDS = {
    "harness.hook.main": "hook",
    "harness.setup.command": "setup",
    "describe": "describe",
    "person.alerts": "_notify",
    "person.phone.relay": "_phone",
    "person.view": "view",
    "remote.server": "serve",
    "run.command": "run",
}
_MODULE_OF = {name: module for module, names in [*_OPERATIONS.items(), *_COMMANDS.items()] for name in names.split()}
_declared: dict[str, Command] = {}

AFTER_DASHES = "words"  # A positional of this name takes all that follows `--`, and nothing else.
_TAKES_MORE_WORDS = 0x04  # The flag of a code object whose function has `*words`.


class Arg:
    """One parameter: a flag, or a positional if `name` has no dashes. Without a `brief` it cannot be typed.

    `brief` is for the overview that every agent pays for, and `detail` takes its place in the command's own help.
    `read` turns a typed word into the value, and a switch gives the value that it `sets`. Several arguments may give
    the same parameter, their `dest`. One that is the console's `own` gives none.
    """

    def __init__(
        self,
        name: str,
        check: limits.Check,
        brief: str = "",
        detail: str = "",
        *,
        dest: str = "",
        read: Callable[[str, str], object] | None = None,
        sets: object = None,
        own: bool = False,
        is_caller: bool = False,  # If it is left out, it is the caller's own name.
        is_filter: bool = False,  # Scripts pass an unset variable to mean "no filter".
        required: bool = False,  # For a `*words` parameter, of which the signature cannot say it.
        default: object = None,  # For the manual, where the signature's default is not in the flag's terms.
        missing_code: str = "usage",
    ) -> None:
        self.name = name
        self.check = check
        self.brief = brief
        self.detail = detail
        self.dest = dest or name.lstrip("-").replace("-", "_")
        self.read = read
        self.sets = True if check is limits.switch and sets is None else sets
        self.own = own
        self.is_caller = is_caller
        self.is_filter = is_filter
        self.required = required
        self.default = default
        self.missing_code = missing_code
        self.is_switch = self.sets is not None
        self.is_positional = not name.startswith("-")
        self.is_list = isinstance(check, limits.Each)
        self.check_one = check.item if isinstance(check, limits.Each) else check
        # The word after such a flag is its value, even if it looks like a flag, and it keeps its spaces.
        self.takes_text = read is None and self.check_one in limits.FREE_TEXT


class Manual:
    """What `describe` says of a command. `prints` are the keys that its result always has, or each of its rows.

    A `terse` command is one line of the overview. One that is `for_a_person` never prints JSON.
    """

    def __init__(
        self,
        brief: str,
        detail: str,
        prints: str,
        examples: tuple[str, ...],
        *,
        sometimes: dict[str, str] | None = None,
        notes: dict[str, str] | None = None,
        item_fields: str = "",
        mutating: bool = False,
        terse: bool = False,
        for_a_person: bool = False,
    ) -> None:
        self.brief = brief
        self.detail = detail
        self.prints = prints.split()
        self.examples = examples
        self.sometimes = sometimes or {}
        self.notes = notes or {}
        self.item_fields = item_fields.split()
        self.mutating = mutating
        self.terse = terse
        self.for_a_person = for_a_person


class Command:
    """A function that runs on the caller's machine, prints for itself, and returns the exit status."""

    _skipped = 0  # How many leading parameters no caller gives.

    def __init__(
        self, function: Callable[..., Any], args: tuple[Arg, ...], manual: Manual | None, exclusive: Pairs
    ) -> None:
        self.name = function.__name__
        self.function = function
        self.manual = manual
        self.exclusive = exclusive
        self.args = [arg for arg in args if arg.brief]
        self.parameters = {arg.dest: arg for arg in reversed(args) if not arg.own}
        self._read_signature()
        _declared[self.name] = self

    def _read_signature(self) -> None:
        """From the code object, since `inspect` takes longer to import than a call takes to run."""
        code = self.function.__code__
        named = code.co_varnames[self._skipped : code.co_argcount + code.co_kwonlyargcount]
        self._positional = code.co_varnames[self._skipped : code.co_argcount]
        self._more = code.co_varnames[self._skipped + len(named)] if code.co_flags & _TAKES_MORE_WORDS else None
        self.defaults = dict(zip(reversed(self._positional), reversed(self.function.__defaults__ or ()), strict=False))
        self.defaults |= self.function.__kwdefaults__ or {}
        self.required = [name for name in named if name not in self.defaults]

    def requires(self, arg: Arg) -> bool:
        return arg.required or arg.dest in self.required

    def bind(self, words: tuple[object, ...], keywords: Mapping[str, object]) -> Json:
        """The arguments of a Python call, by their names."""
        given: Json = dict(zip(self._positional, words, strict=False))
        rest = words[len(given) :]
        if given.keys() & keywords.keys() or (rest and not self._more):
            raise TypeError(f"{self.name}() takes these by position, once each: {', '.join(self._positional)}")
        if self._more:
            given[self._more] = list(rest)
        return {**given, **keywords}

    def apply(self, values: Json, *first: object) -> Any:
        if not self._more:
            return self.function(*first, **values)
        keywords = dict(values)
        words = [keywords.pop(name) for name in self._positional] + keywords.pop(self._more, [])
        return self.function(*first, *words, **keywords)

    def require_compatible(self, used: Collection[str]) -> None:
        flags = {arg.dest: arg.name for arg in [*self.args, *self.parameters.values()]}
        for one, other in self.exclusive:
            if one in used and other in used:
                raise MailError("conflict", f"{flags[one]} and {flags[other]} cannot be used together. Keep one.")


class Operation(Command):
    """A function that runs where the mailbox is. It takes a `Session` and plain values, and returns JSON."""

    _skipped = 1
    retry: Retry
    callers: tuple[Caller, ...]
    pace: Pace
    prepare: Callable[[Connection, Json], None] | None

    @property
    def actor(self) -> str | None:
        """The parameter that names who acts. Without one, a limited key is shown only what is its own."""
        return next((name for name in ("sender", "agent", "event") if name in self.required), None)

    def changed(self, values: Json) -> Json:
        """The values that say more than leaving them out would."""
        found = {}
        for name, value in values.items():
            usual = self.defaults.get(name, False if self.parameters[name].is_switch else None)
            if value not in (usual, []):
                found[name] = value
        return found

    def essence(self, values: Json) -> object:
        """What a retry under a `--key` must repeat. An id may be cut short, and recipients come in any order."""
        said = {name: value for name, value in self.changed(values).items() if value != ""}
        for name, value in said.items():
            arg = self.parameters[name]
            if arg.check_one is limits.message_id:
                said[name] = [each[:8] for each in value] if arg.is_list else value[:8]
            elif arg.check is limits.addressed:
                said[name] = sorted(set(value))
        return [self.name, sorted(said.items())]

    def checked(self, arguments: Mapping[str, object]) -> Json:
        """Each argument through its check, with None for absent. All problems are reported together."""
        problems, values = Problems(), {}
        for name in self.required:
            if arguments.get(name) is None:
                problems.add("usage", f"Missing {name}. It is required.")
        for name, value in arguments.items():
            if name not in self.parameters:
                problems.add("usage", f"There is no argument {shown(name)}.")
            elif value is not None:
                with problems:
                    values[name] = self.parameters[name].check(name, value)
        problems.raise_any()
        if self.exclusive:
            self.require_compatible(self.changed(values))
        return values

    def run(self, session: Session, arguments: Mapping[str, object]) -> Any:
        """Run it on a local file."""
        values = self.checked(arguments)
        session.request = self, values
        return session.run(lambda: self.apply(values, session))


def operation(
    *args: Arg,
    retry: Retry,
    callers: tuple[Caller, ...],
    pace: Pace = "quick",
    exclusive: Pairs = (),
    prepare: Callable[[Connection, Json], None] | None = None,
    manual: Manual | None = None,
) -> Callable[[Function], Function]:
    """With a `manual` it is a command too. `prepare` adds, on the caller's machine, what only that machine knows."""

    def declare(function: Function) -> Function:
        declared = Operation(function, args, manual, exclusive)
        declared.retry, declared.callers, declared.pace, declared.prepare = retry, callers, pace, prepare
        return function

    return declare


def command(*args: Arg, exclusive: Pairs = (), manual: Manual | None = None) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        Command(function, args, manual, exclusive)
        return function

    return declare


def find(name: str) -> Command | None:
    if name not in _MODULE_OF:
        return None
    __import__(f"agent_mail.{_MODULE_OF[name]}")
    return _declared[name]


def find_operation(name: str) -> Operation | None:
    """For a name that comes from outside."""
    found = find(name) if _MODULE_OF.get(name) in _OPERATIONS else None
    return found if isinstance(found, Operation) else None


def operations() -> list[Operation]:
    """All of them, which loads most of the program."""
    return [found for name in _MODULE_OF if (found := find_operation(name))]


def of(function: Callable[..., Any]) -> Operation:
    found = _declared[function.__name__]
    assert isinstance(found, Operation)
    return found


def call(
    session: Session,
    function: Callable[Concatenate[Session, Arguments], Result],
    /,
    *words: Arguments.args,
    **keywords: Arguments.kwargs,
) -> Result:
    """Run an operation, with its checks, from code that has a session."""
    result: Result = of(function).run(session, of(function).bind(words, keywords))
    return result
