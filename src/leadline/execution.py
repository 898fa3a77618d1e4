"""The one `map` through which all parallel work goes, and its progress bars."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_pool: ContextVar[Executor | None] = ContextVar("pool", default=None)
_in_task: ContextVar[bool] = ContextVar("in_task", default=False)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Let `parallel_map` use `jobs` threads, all cores by default.

    BLAS is held to one thread: the tasks already fill the cores, and its sums would otherwise
    depend on how many there are.
    """
    from threadpoolctl import threadpool_limits

    pool = ThreadPoolExecutor(jobs or core_count())
    token = _pool.set(pool)
    try:
        with threadpool_limits(1):
            yield
    finally:
        _pool.reset(token)
        pool.shutdown(wait=False, cancel_futures=True)


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], label: str | None = None
) -> list[Result]:
    """`function` of each item, in order. A map inside a task runs in that task's thread.

    With a `label`, and on a terminal, it shows a progress bar.
    """
    items = list(items)
    if _in_task.get() or len(items) < 2:
        return [function(item) for item in items]
    task = partial(_as_task, function)
    if (pool := _pool.get()) is not None:
        return list(progress(pool.map(task, items), label, len(items)))
    with ThreadPoolExecutor(core_count()) as own:
        return list(progress(own.map(task, items), label, len(items)))


def _as_task(function: Callable[[Item], Result], item: Item) -> Result:
    token = _in_task.set(True)
    try:
        return function(item)
    finally:
        _in_task.reset(token)


def progress(items: Iterable[Item], label: str | None, total: int | None) -> Iterable[Item]:
    if label is None or _in_task.get() or not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(items, escape(label), total, console=Console(stderr=True), transient=True)


def cache_folder(part: str) -> Path | None:
    """A folder for things that can be made again, or None where none can be written."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leadline"
    folder = Path(os.environ.get("LEADLINE_CACHE") or home) / part
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None
