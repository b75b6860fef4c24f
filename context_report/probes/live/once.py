"""Does a piece of work only once, however many threads ask for it."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class Once:
    """A cache by key, in which later callers wait for the first one's result."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._futures: dict[Hashable, Future[Any]] = {}

    def __call__(self, key: Hashable, work: Callable[[], _Result]) -> _Result:
        """Return the result of `work`, or raise its exception, from whoever asked first under this key."""
        with self._lock:
            first = key not in self._futures
            future: Future[_Result] = self._futures.setdefault(key, Future())
        if first:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
        return future.result()

    def forget(self, key: Hashable) -> None:
        """Let the next caller do the work of this key again."""
        with self._lock:
            self._futures.pop(key, None)
