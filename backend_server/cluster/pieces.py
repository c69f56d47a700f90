"""Lets one job's independent pieces go to several machines.

A job that comes to such pieces stops and hands them back, so that it holds no card while they are made. It then runs
again from its start, on any machine, and is given them in the order in which it asks.
"""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...pipelines.job import Job, Maker


class Order(NamedTuple):
    """Pickled, so that the sender need not import what they are made of."""

    brief: bytes  # with the maker
    items: list[bytes]


class Delivery(NamedTuple):
    pieces: list[bytes]
    seconds: float


class Ordering(Exception):
    def __init__(self, order: Order) -> None:
        self.order = order


class ResumedJob(Job):
    def __init__(self, deliveries: Sequence[Delivery], cancelled: Callable[[], bool]) -> None:
        super().__init__(cancelled=cancelled)
        self._deliveries = iter(deliveries)

    def spread(self, maker: Maker, brief: Any, items: Sequence[Any], advance: Callable[[float], None]) -> list[Any]:
        if (delivery := next(self._deliveries, None)) is None:
            unloaded = replace(maker)  # type: ignore[type-var]
            raise Ordering(Order(pickle.dumps((unloaded, brief)), [pickle.dumps(each) for each in items]))
        self.seconds[self._stage] = self.seconds.get(self._stage, 0) + delivery.seconds
        return [pickle.loads(each) for each in delivery.pieces]
