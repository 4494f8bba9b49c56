import os
import shutil
import signal
import subprocess
import sys
from collections import defaultdict

import pytest

from support import machine
from support.subprocesses import run_pytest


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run all that CI runs")
    parser.addoption("--all", action="store_true", help="run those, and the slow tests too")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.add_cleanup(machine.make_locks().cleanup)
    # Tests send these to their children, which would inherit deafness from nohup or `&`.
    for number in signal.SIGINT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    os.environ["MRCLAB_DEFAULT_RATE"] = "usual"  # so that labs are the same on every machine
    if "MRCLAB_TRANSPORT" not in os.environ:
        compiling = os.environ | {"MRCLAB_TRANSPORT": "compiled"}
        subprocess.run(
            [sys.executable, "-c", "import mrclab.host_agent"], env=compiling, check=True
        )
        # A test that gives a child a cache of its own must not start a build in it.
        os.environ["MRCLAB_TRANSPORT"] = "cached"


@pytest.hookimpl(wrapper=True, tryfirst=True)  # so that a wait is no part of a test's timeout
def pytest_runtest_protocol(item):
    if item.get_closest_marker("live"):
        return (yield)
    with machine.shared():
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if not pyfuncitem.get_closest_marker("interpreted"):
        return None
    if os.environ["MRCLAB_TRANSPORT"] == "interpreted":
        return None
    run_pytest([pyfuncitem.nodeid], MRCLAB_TRANSPORT="interpreted")
    return True


def beyond_the_sample(items):
    """The cases of each `thorough` test, but for a few that are spread evenly over them."""
    cases = defaultdict(list)
    for item in items:
        if marker := item.get_closest_marker("thorough"):
            cases[item.function, marker.kwargs.get("sample", 0)].append(item)
    for (_, sample), each in cases.items():
        kept = {position * len(each) // sample for position in range(sample)}
        yield from (item for position, item in enumerate(each) if position not in kept)


def left_out(config, items):
    if config.getoption("--all"):
        return set()
    slow = {item for item in items if item.get_closest_marker("slow")}
    if config.getoption("--thorough"):
        return slow
    return slow.union(beyond_the_sample(item for item in items if item not in slow))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    unwanted = left_out(config, items)
    config.hook.pytest_deselected(items=list(unwanted))
    items[:] = [item for item in items if item not in unwanted]
    for item in items:
        if item.get_closest_marker("live"):
            # One lab at a time, while the other worker gets on with the rest.
            item.add_marker(pytest.mark.xdist_group("live"))
        for marker in item.iter_markers("needs"):
            for program in marker.args:
                if not shutil.which(program):
                    item.add_marker(pytest.mark.skip(reason=f"{program} is not on PATH"))
