"""Which seeds each batch of an epoch has, and the loader that goes through them."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray


class Order(NamedTuple):
    """One batch. Its draws follow from its `stream` alone: the seed, the epoch and its number."""

    stream: tuple[int, int, int]
    inputs: NDArray[np.int64]


@dataclass
class Schedule:
    """Every rank has as many batches, so that none waits for a step that another never takes."""

    count: int
    batch_size: int
    shuffle: bool
    drop_last: bool
    seed: int
    rank: int
    world_size: int
    sampler: Any
    epoch: int = 0

    def __len__(self) -> int:
        count = self.count if self.sampler is None else len(self.sampler)
        whole, rest = divmod(count, self.batch_size * self.world_size)
        return whole + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[Order]:
        if self.sampler is not None:
            inputs = np.fromiter(self.sampler, np.int64)
        elif self.shuffle:
            inputs = np.random.default_rng([self.seed, self.epoch]).permutation(self.count)
        else:
            inputs = np.arange(self.count)
        return self._deal(inputs, self.epoch)

    def _deal(self, inputs: NDArray[np.int64], epoch: int) -> Iterator[Order]:
        size, ranks = self.batch_size * self.world_size, self.world_size
        for step in range(len(self)):
            shared = inputs[step * size : (step + 1) * size]
            if len(shared) < ranks:
                shared = np.resize(shared, ranks)
            first, end = (rank * len(shared) // ranks for rank in (self.rank, self.rank + 1))
            yield Order((self.seed, epoch, step * ranks + self.rank), shared[first:end])


def unchanged(batch: object) -> object:
    return batch


class Loader(torch.utils.data.DataLoader):  # type: ignore[misc,unused-ignore]
    """Its dataset makes a whole batch of an `Order`. Each pass over it is a new epoch."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        shuffle: bool | None = False,
        drop_last: bool = False,
        sampler: Iterable[int] | None = None,
        seed: int | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        threads: int = 1,
        **options: Any,
    ) -> None:
        # A sampler of the caller's may be a distributed one already.
        ddp = torch.distributed
        shares = sampler is None and ddp.is_available() and ddp.is_initialized()
        if shares and world_size is None and ddp.get_world_size() > 1 and dataset.is_listed:
            advice = "pass world_size=1 if each rank has its own, or the number of ranks if not"
            warnings.warn(f"the seeds are shared out among the ranks: {advice}", stacklevel=3)
        world_size = world_size or (ddp.get_world_size() if shares else 1)
        if rank is None and world_size > 1 and not shares:
            raise ValueError("expected a rank with the world_size")
        if rank is None:
            rank = ddp.get_rank() if shares and world_size > 1 else 0
        if batch_size < 1 or not 0 <= rank < world_size or threads < 1:
            raise ValueError(
                "expected a batch_size and threads from 1, and a rank below world_size"
            )
        if threads > 1 and options.get("num_workers"):
            raise ValueError("expected `threads` or `num_workers`, and not both")
        if seed is None:  # Ranks must shuffle alike.
            generator = options.get("generator")
            seed = 0 if world_size > 1 else int(torch.randint(1 << 62, (), generator=generator))
        self._threads = threads
        self._next_epoch = 0
        self._schedule = Schedule(
            len(dataset),
            batch_size,
            bool(shuffle),
            drop_last,
            seed % (1 << 64),
            rank,
            world_size,
            sampler,
        )
        options |= {"batch_size": None, "sampler": self._schedule, "collate_fn": unchanged}
        super().__init__(dataset, **options)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass this `epoch`, as when training resumes."""
        self._next_epoch = epoch

    def __iter__(self) -> Any:
        self._schedule.epoch = self._next_epoch
        self._next_epoch += 1
        return self._on_threads(iter(self._schedule)) if self._threads > 1 else super().__iter__()

    def _on_threads(self, orders: Iterator[Order]) -> Iterator[Any]:
        def make(order: Order) -> Any:
            batch = self.dataset[order]
            return batch.pin_memory() if self.pin_memory and torch.cuda.is_available() else batch

        with ThreadPoolExecutor(self._threads) as pool:
            ahead: deque[Future[Any]] = deque()
            for order in orders:
                ahead.append(pool.submit(make, order))
                if len(ahead) > 2 * self._threads:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
