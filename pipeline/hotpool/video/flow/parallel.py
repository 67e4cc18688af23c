"""Spread a stream of calls over threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import starmap
from threading import Semaphore
from typing import Any, TypeVar

T = TypeVar("T")

# Calls queued for each thread, so that one slow call does not leave the others idle.
AHEAD = 4


def threaded_starmap(
    function: Callable[..., T], arguments: Iterable[tuple[Any, ...]], threads: int
) -> Iterator[T]:
    """`itertools.starmap`, reading a bounded way ahead, with at most `threads` threads busy.

    The caller counts as one of them except while it waits, since it decodes and stores.
    """
    if threads == 1:
        yield from starmap(function, arguments)
        return
    cores = Semaphore(threads)

    def work(*values: Any) -> T:
        with cores:
            return function(*values)

    def result(future: Future[T]) -> T:
        if not future.done():
            cores.release()
            wait([future])
            cores.acquire()
        return future.result()

    pending: deque[Future[T]] = deque()
    with ThreadPoolExecutor(threads) as pool, cores:
        for values in arguments:
            pending.append(pool.submit(work, *values))
            if len(pending) >= AHEAD * threads:
                yield result(pending.popleft())
        while pending:
            yield result(pending.popleft())
