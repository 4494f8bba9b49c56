import shutil
import signal

import pytest


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow tests too")


def pytest_configure():
    # Tests send these to their children, which would inherit deafness from nohup or `&`.
    for number in signal.SIGINT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    slow = [] if config.getoption("--all") else [i for i in items if i.get_closest_marker("slow")]
    config.hook.pytest_deselected(items=slow)
    items[:] = [item for item in items if item not in slow]
    for item in items:
        if item.get_closest_marker("live"):
            # One lab at a time, while the other worker gets on with the rest.
            item.add_marker(pytest.mark.xdist_group("live"))
        for marker in item.iter_markers("needs"):
            for program in marker.args:
                if not shutil.which(program):
                    item.add_marker(pytest.mark.skip(reason=f"{program} is not on PATH"))
