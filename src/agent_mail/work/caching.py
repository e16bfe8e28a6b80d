"""Results that an object works out only once."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from typing_extensions import TypeVarTuple, Unpack

    Arguments = TypeVarTuple("Arguments")
    Result = TypeVar("Result")


def remembered(method: Callable[[Any, Unpack[Arguments]], Result]) -> Callable[[Any, Unpack[Arguments]], Result]:
    """The results go with their object, at once. With `functools.cache` both would linger, and `run` would grow."""

    def recall(self: Any, *arguments: Unpack[Arguments]) -> Result:
        known: dict[object, Result] = vars(self).setdefault(f"_results_of_{method.__name__}", {})
        if arguments not in known:
            known[arguments] = method(self, *arguments)
        return known[arguments]

    return recall
