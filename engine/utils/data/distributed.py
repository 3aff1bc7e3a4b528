"""Sharing a dataset out among several runs of a script."""

from collections.abc import Iterator, Sized
from itertools import cycle, islice

from engine.ops.random import randperm
from engine.random import Generator
from engine.utils.data.sampler import Sampler

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Yields one of `num_replicas` equal shares of the indices of `dataset`.

    Args:
        num_replicas, rank: The number of shares, and which this is. Both must be given.
        shuffle: Whether to shuffle first, in an order that depends on `seed` and `set_epoch`.
        drop_last: Whether to make the shares equal by leaving samples out, not by repeating some.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None or rank is None or not 0 <= rank < num_replicas:
            raise ValueError(
                "The engine has no process group, so DistributedSampler needs num_replicas and a "
                f"rank below it, but got {num_replicas} and {rank}."
            )
        self.dataset, self.num_replicas, self.rank = dataset, num_replicas, rank
        self.shuffle, self.seed, self.drop_last, self.epoch = shuffle, seed, drop_last, 0

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle for the next pass."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        size, generator = len(self.dataset), Generator().manual_seed(self.seed + self.epoch)
        order = randperm(size, generator=generator).tolist() if self.shuffle else range(size)
        return islice(cycle(order), self.rank, len(self) * self.num_replicas, self.num_replicas)

    def __len__(self) -> int:
        share, rest = divmod(len(self.dataset), self.num_replicas)
        return share + 1 if rest and not self.drop_last else share
