"""Run a job on each part of a table, in this process or on a Dask cluster, and merge the results.

A job has two steps, `use(part, load(part))`, so that one process can load ahead while it computes.
"""

from __future__ import annotations

import logging
import operator
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import numpy as np

from robustda.core.threads import one_blas_thread
from robustda.errors import InputError
from robustda.progress import track

Part = TypeVar("Part")
Loaded = TypeVar("Loaded")
Result = TypeVar("Result")

_AHEAD = 2  # Parts loaded while one is used. Each costs memory, and Polars has its own threads.
# More tasks even out the work and lose less when a worker dies; fewer spare the scheduler.
_TASKS_PER_THREAD = 16
# Encoded cells in memory at once, however many levels the text columns have.
_SLICE_CELLS = 2_000_000
CONNECT_SECONDS = 10


def slices(n_rows: int, width: int, most_rows: int = _SLICE_CELLS) -> list[slice]:
    """Split a part so that columns with many levels cannot swell it beyond bounds."""
    step = max(min(_SLICE_CELLS // width, most_rows), 1)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


@np.errstate(all="ignore")  # As in `fit`, whose setting does not reach a worker.
def add(left: Any, right: Any) -> Any:
    with one_blas_thread():
        return left + right


def in_tree(items: Iterable[Result], merge: Callable[[Result, Result], Result] = add) -> Result:
    """Merge neighbours in pairs, so that rounding depends on neither timing nor the workers."""
    waiting: list[Result] = []
    for count, item in enumerate(items, 1):
        while count % 2 == 0:
            item, count = merge(waiting.pop(), item), count // 2
        waiting.append(item)
    return reduce(lambda right, left: merge(left, right), reversed(waiting))


def _ahead(futures: Iterable[Any], count: int) -> Iterator[Any]:
    """The results in order, with that many more under way."""
    waiting: deque[Any] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) > count:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


class Workers:
    """The threads of this process. Memory stays bounded however many parts there are."""

    remote = False

    def connect(self) -> None:
        """Fail now if the work could not be done later."""

    def close(self) -> None:
        """Let go of whatever `connect` took."""

    def total(
        self,
        load: Callable[[Part], Loaded],
        use: Callable[[Part, Loaded], Result],
        parts: Sequence[Part],
        name: str,
    ) -> Result:
        """The sum of the results of one or more parts. `name` is for showing progress."""
        return in_tree(map(use, parts, self._loaded(load, parts, name, _AHEAD)))

    def chain(
        self,
        load: Callable[[Part], Loaded],
        use: Callable[[Part, Loaded], Iterable[Result]],
        parts: Sequence[Part],
        name: str,
    ) -> Iterator[Result]:
        """All that the parts yield, in order."""
        # The caller takes longer over a part's results than loading takes, so one ahead is enough.
        for results in map(use, parts, self._loaded(load, parts, name, 1)):
            yield from results

    @staticmethod
    def _loaded(
        load: Callable[[Part], Loaded], parts: Sequence[Part], name: str, ahead: int
    ) -> Iterator[Loaded]:
        if len(parts) < 2:
            yield from map(load, parts)
            return
        with ThreadPoolExecutor(ahead) as pool:
            yield from _ahead((pool.submit(load, part) for part in track(parts, name)), ahead)


class Cluster(Workers):
    """The workers of a running Dask scheduler, which repeats the tasks of any that it loses."""

    remote = True

    def __init__(self, address: str) -> None:
        self.address = address

    @cached_property
    def _client(self) -> Any:
        try:
            from distributed import Client
            from distributed.comm import get_address_host_port
        except ImportError:
            raise InputError("--scheduler needs Dask. Install the extra robustda[dask].") from None
        remedy = "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        if not self.address.strip():  # Dask would start a cluster of its own.
            raise InputError(f"--scheduler is empty. {remedy}")
        # Faults are raised, and told in a line. Dask would also log each with a traceback.
        for name in ("distributed.client", "distributed.utils"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            get_address_host_port(self.address)  # A client with a malformed one cannot be closed.
            return Client(self.address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"No Dask scheduler answers at {self.address} ({error}). {remedy}"
            ) from None

    def connect(self) -> None:
        from importlib.metadata import version

        from robustda.version import __version__

        found = self._client.run(version, "robustda", on_error="return")
        if not found:
            warnings.warn(f"{self.address} has no workers yet. Waiting for one.", stacklevel=1)
        for worker, answer in found.items():
            # A worker that cannot be reached is the scheduler's to deal with.
            if answer != __version__ and not isinstance(answer, OSError):
                raise InputError(
                    f"The worker at {worker} has robustda "
                    f"{answer if isinstance(answer, str) else 'missing'}. Install version "
                    f"{__version__} on the scheduler and on every worker."
                )

    def close(self) -> None:
        if "_client" in vars(self):
            vars(self).pop("_client").close()

    def total(
        self,
        load: Callable[[Part], Loaded],
        use: Callable[[Part, Loaded], Result],
        parts: Sequence[Part],
        name: str,
    ) -> Result:
        with self._explaining():
            # Runs of a power of two are branches of the tree that one process would have made.
            run = 2 ** (len(parts) // (_TASKS_PER_THREAD * self._threads())).bit_length()
            runs = (parts[start : start + run] for start in range(0, len(parts), run))
            tasks = [partial(_total, load, use, some) for some in runs]
            branches = self._client.map(operator.call, tasks, pure=False)
            root = in_tree(branches, partial(self._client.submit, add, pure=False))
            for branch in track(branches, name):
                # The first fault in the table's order, as one process would give it.
                if (error := branch.exception()) is not None:
                    raise error
            return root.result()

    def chain(
        self,
        load: Callable[[Part], Loaded],
        use: Callable[[Part, Loaded], Iterable[Result]],
        parts: Sequence[Part],
        name: str,
    ) -> Iterator[Result]:
        with self._explaining():
            tasks = (partial(_listed, load, use, part) for part in track(parts, name))
            futures = (self._client.submit(operator.call, task, pure=False) for task in tasks)
            for results in _ahead(futures, 2 * self._threads()):
                yield from results

    def _threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            yield
        except KilledWorker:
            raise InputError(
                f"Workers of {self.address} kept dying on one part of the data. See their logs, "
                "and allow each of their threads 1 GB."
            ) from None
        except (CancelledError, CommClosedError):
            raise InputError(f"The scheduler at {self.address} was lost. Try again.") from None


def _total(load: Callable[..., Any], use: Callable[..., Any], parts: Sequence[Any]) -> Any:
    with one_blas_thread(), np.errstate(all="ignore"):
        return in_tree(use(part, load(part)) for part in parts)


def _listed(load: Callable[..., Any], use: Callable[..., Any], part: Any) -> list[Any]:
    return list(use(part, load(part)))
