"""Runs CPU-bound work in worker processes. That work holds the GIL, so threads would not help."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, Literal, cast
lazy from concurrent.futures.process import ProcessPoolExecutor
lazy from multiprocessing import get_context, parent_process
lazy from multiprocessing.connection import Connection

_MAX_PROCESSES = 8
_BACKGROUND_NICENESS = 5  # A third of the usual share of a busy core. A lower one could stall the waiting parent.
_MIN_MESSAGES_PER_PROCESS = frozendict(fork=300, spawn=1000)  # By start method. A spawned process repeats the imports.

type _MapFunction = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

_shared_map: ContextVar[_MapFunction | None] = ContextVar("shared_map", default=None)


def map_in_processes[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], message_count: int
) -> Iterator[Result]:
    """Like `map`, but parallel if `message_count`, the size of all the tasks, justifies starting processes.

    Only a few tasks are submitted ahead of the consumer, which bounds memory.
    """
    shared_map = _shared_map.get()
    with nullcontext(shared_map) if shared_map else _open_process_pool(message_count) as map_tasks:
        yield from map_tasks(function, tasks)


@contextmanager
def share_process_pool(message_count: int) -> Iterator[None]:
    """Let every map in the block use one pool, so that each worker loads its modules and tables only once."""
    with _open_process_pool(message_count) as map_tasks, _shared_map.set(map_tasks):
        yield


@contextmanager
def compute_in_background[Result](function: Callable[[], Result], message_count: int) -> Iterator[Callable[[], Result]]:
    """Yield a function that returns the result of `function`, which meanwhile runs on cores that the block leaves idle.

    If no process is justified, or the process fails, the yielded function calls `function` itself.
    """
    if _choose_process_count(message_count) < 2:
        yield function
        return
    context = get_context(_choose_start_method())
    receiver, sender = context.Pipe(duplex=False)
    # An executor would start a thread, after which the block could not fork.
    process = context.Process(target=_send_result, args=(function, sender), daemon=True)  # type: ignore[attr-defined]
    with sender:
        process.start()

    def receive_result() -> Result:
        with suppress(EOFError, OSError):
            return cast("Result", receiver.recv())
        return function()

    try:
        yield receive_result
    finally:
        process.kill()
        process.join()
        receiver.close()


def _send_result(function: Callable[[], object], sender: Connection) -> None:
    _initialize_worker()
    if sys.platform != "win32":
        os.nice(_BACKGROUND_NICENESS)
    with suppress(Exception):  # The parent repeats the call, and reports the error without any text from mail.
        sender.send(function())


@contextmanager
def _open_process_pool(message_count: int) -> Iterator[_MapFunction]:
    process_count = _choose_process_count(message_count)
    if process_count < 2:
        yield map
        return
    executor = ProcessPoolExecutor(process_count, get_context(_choose_start_method()), initializer=_initialize_worker)
    try:
        yield partial(executor.map, buffersize=4 * process_count)
    finally:
        executor.shutdown(cancel_futures=True)


def _choose_start_method() -> Literal["fork", "spawn"]:
    """Forking is safe only on Linux, and with no other thread."""
    return "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"


def _choose_process_count(message_count: int) -> int:
    if threading.current_thread() is not threading.main_thread():  # The service's threads keep its load low.
        return 1
    useful_count = message_count // _MIN_MESSAGES_PER_PROCESS[_choose_start_method()]
    return min(os.process_cpu_count() or 1, _MAX_PROCESSES, useful_count)


def _initialize_worker() -> None:
    _shared_map.set(map)  # A worker starts no pool of its own.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A worker that outlived a killed parent would keep the account locked."""
    if parent := parent_process():
        parent.join()
        os._exit(1)
