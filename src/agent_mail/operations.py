"""The old names of the operations, for callers that do not yet import the functions."""

from typing import Any

from agent_mail import operation

_RENAMED = {"NOTIFY_ENTRY": "alert_entry", "NOTIFY_DONE": "alert_done"}


def __getattr__(name: str) -> Any:
    found = operation.find(_RENAMED.get(name, name.lower()))
    if found is None:
        raise AttributeError(name)
    return found.function
