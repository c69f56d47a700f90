"""What runs on the nodes.

Ray gives a task a card, or a node's one turn, and retries it elsewhere if the node is lost. The task hands its work to
the warm actor of that card or node. An actor that held the card itself could not restart while all others are taken.
"""

import os
import pickle
import platform
import threading
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...contract.errors import SplatweenError
from ...contract.version import VERSION
from ...pipelines.job import Job, Maker
from ..failures import explained
from .parcels import Parcel
from .pieces import Delivery, Order, Ordering, ResumedJob

_IDLE_SECONDS = 180  # then an actor lets its video model go


class Answer(NamedTuple):
    machine: str
    value: Any  # a result's files, an order for pieces, a piece or an error


class Worker:
    def __init__(self, card: str) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = card
        if "OMP_NUM_THREADS" not in _node_environment():  # Ray has set it to one
            os.environ.pop("OMP_NUM_THREADS", None)
        import_module("...pipelines.scene.instant.pipeline", __package__)  # only now, since torch reads both settings
        self._maker: Maker | None = None
        self._idle: threading.Timer | None = None
        self._caller = 0

    def answer(self, caller: int, method: str, parcel: Parcel, *arguments: Any) -> Any:
        self._caller = caller
        if self._idle:
            self._idle.cancel()
            self._idle.join()
        try:
            return getattr(self, method)(parcel, *arguments)
        except Exception as error:
            return explained(error)
        finally:
            self._idle = threading.Timer(_IDLE_SECONDS, self._hold, [None])
            self._idle.start()

    def job(self, parcel: Parcel, *deliveries: Delivery) -> dict[str, bytes] | Order:
        from ...pipelines.run import run

        self._hold(None)
        with parcel.unpacked() as request:
            try:
                run(request, ResumedJob(deliveries, self._is_unwanted))
            except Ordering as stop:
                return stop.order
            return parcel.result_in(Path(request.output))

    def piece(self, parcel: Parcel, pickled: bytes, item: bytes) -> bytes:
        (maker, brief), job = pickle.loads(pickled), Job(cancelled=self._is_unwanted)
        self._hold(maker)
        assert self._maker
        with parcel.unpacked():
            return pickle.dumps(self._maker.make(brief, pickle.loads(item), job, job.advance))

    def _is_unwanted(self) -> bool:
        """When a sender ends, Ray ends its tasks' processes, and cancels nothing."""
        return ray.get_runtime_context().is_canceled() or not psutil.pid_exists(self._caller)

    def _hold(self, maker: Maker | None) -> None:
        """An equal maker keeps its models."""
        if maker != self._maker:
            from ...pipelines.models.diffusion import borrowing_the_card

            with borrowing_the_card():  # which gives back what the last one held
                self._maker = maker


def take_turn(version: str, method: str, *arguments: Any) -> Answer:
    node = ray.get_runtime_context().get_node_id()
    card = str((ray.get_gpu_ids() or _cards_in(_node_environment(), 1))[0])
    machine = f"{platform.node()} (node {node[:6]}{f', card {card}' * bool(ray.get_gpu_ids())})"
    if version != VERSION:
        return Answer(
            machine, SplatweenError(f"It has Splatween {VERSION}, not {version}.", "Install one version everywhere.")
        )
    return Answer(machine, ray.get(_worker(node, card).answer.remote(os.getpid(), method, *arguments)))


def warm_up(node: str) -> None:
    """Starts the actors of a node that this process started, so that its first job need not."""
    (count,) = (int(each["Resources"].get("GPU", 1)) for each in ray.nodes() if each["NodeID"] == node)
    ray.get([_worker(node, card).__ray_ready__.remote() for card in _cards_in(os.environ, count)])


def _worker(node: str, card: str) -> Any:
    kind: Any = ray.remote(Worker).options(
        name=f"{VERSION} {node} {card}",
        get_if_exists=True,
        lifetime="detached",
        num_cpus=0,
        scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
    )
    return kind.remote(card)


def _cards_in(environment: Mapping[str, str], count: int) -> list[str]:
    """The first so many, as Ray names them."""
    return environment.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[:count]


def _node_environment() -> dict[str, str]:
    """As the node was started, before Ray changed it for this process."""
    return psutil.Process(os.getppid()).environ()
