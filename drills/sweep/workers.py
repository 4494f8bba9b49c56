"""Where a sweep's runs are done: here, on local processes, or on a Dask cluster."""

import asyncio
import importlib
import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from types import ModuleType

from mrclab.common.errors import BadInput, MachineCannot, MrclabError
from mrclab.drills.result import Result
from mrclab.drills.spec.plan import Plan
from mrclab.drills.sweep.dependencies import CODE_DIGEST
from mrclab.drills.sweep.watch import Files, run_watched
from mrclab.lab.live.namespaces import die_with_parent

CONNECT_TIMEOUT = 10

_run = partial(run_watched, code=CODE_DIGEST)

Finished = Generator[tuple[str, Result, Files], None, None]
"""Each plan's key, result and plug-ins' files, as they come. Closing it abandons the rest."""


def choose(
    simulated: bool, processes: int | None, scheduler: str | None
) -> Callable[[Mapping[str, Plan]], Finished]:
    """The function that runs a sweep's plans where the flags say."""
    if not simulated and (scheduler or (processes or 1) > 1):
        raise BadInput("live runs go one at a time, or they would measure each other", "add --sim")
    if scheduler and processes:
        raise BadInput("a Dask cluster has workers of its own", "leave out --processes")
    if scheduler:
        return partial(_on_dask, scheduler)
    processes = processes or len(os.sched_getaffinity(0))
    return partial(_on_processes, processes) if simulated and processes > 1 else _here


def _here(plans: Mapping[str, Plan]) -> Finished:
    for key, plan in plans.items():
        yield key, *_run(plan)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    die_with_parent()


def _on_processes(count: int, plans: Mapping[str, Plan]) -> Finished:
    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(count, len(plans)), context, _prepare_worker) as pool:
        try:
            keys = {pool.submit(_run, plan): key for key, plan in plans.items()}
            for future in as_completed(keys):
                yield keys.pop(future), *future.result()
        except BrokenProcessPool:
            remedy = "run it again with fewer --processes"
            raise MachineCannot("a worker died, perhaps for lack of memory", remedy) from None
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()


def _greet(distributed: ModuleType, address: str) -> None:
    """A Client's timeout leaves out the handshake, which a stopped scheduler never answers."""

    async def shake_hands() -> None:
        security = distributed.Security().get_connection_args("client")
        connecting = distributed.comm.connect(address, CONNECT_TIMEOUT, **security)
        await (await asyncio.wait_for(connecting, CONNECT_TIMEOUT)).close()

    with ThreadPoolExecutor(1) as thread:  # the caller's may have an event loop already
        thread.submit(asyncio.run, shake_hands()).result()


def _on_dask(address: str, plans: Mapping[str, Plan]) -> Finished:
    try:
        distributed = importlib.import_module("distributed")
    except ImportError:
        raise MachineCannot("--scheduler needs Dask", "run `pip install 'mrclab[dask]'`") from None
    try:
        distributed.comm.resolve_address(address)  # a Client is slow to give up on a bad address
        _greet(distributed, address)
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError, asyncio.TimeoutError):
        remedy = "check it, or start one with `dask scheduler`"
        raise BadInput(f"no Dask scheduler answers at {address}", remedy) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT)
        except (TimeoutError, asyncio.TimeoutError):  # two classes before Python 3.11
            remedy = f"run `dask worker {address}`"
            raise MachineCannot("the cluster has no worker", remedy) from None
        try:
            keys = {client.submit(_run, plan, pure=False): key for key, plan in plans.items()}
            for future in distributed.as_completed(list(keys), loop=client.loop):
                result, files = future.result()
                yield keys.pop(future), result, files
        except MrclabError:
            raise
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            remedy = "check that its scheduler and workers have this mrclab, and run it again"
            raise MachineCannot(f"the cluster failed ({cause:.200})", remedy) from None
