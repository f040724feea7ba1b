"""Runs each test in every chosen guest that has its kind of job."""
import pytest

from .machines import MACHINES, chosen


def pytest_generate_tests(metafunc):
    # With `--dist loadgroup`, one worker has all the tests of a guest, and boots it once.
    metafunc.parametrize("boot", [pytest.param(name, marks=pytest.mark.xdist_group(name))
                                  for name in chosen()])


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        machine = MACHINES.get(item.callspec.params["boot"])
        return machine and item.originalname.removeprefix("test_") in machine.jobs

    items[:] = filter(is_wanted, items)
