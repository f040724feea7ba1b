"""Fixtures and the skip policy for every Python test."""
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")


def open_directory():
    """A temporary directory that an ordinary user can write too."""
    path = Path(tempfile.mkdtemp(prefix="profkeep-test-"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def work(monkeypatch):
    """A fresh working directory for one test."""
    for path in open_directory():
        monkeypatch.chdir(path)
        yield path


@pytest.fixture(scope="session")
def common_dir():
    """A directory for what several tests share, such as compiled programs."""
    yield from open_directory()


@pytest.fixture(scope="session")
def shop(common_dir):
    from support.runs import Workshop
    return Workshop(common_dir)


@pytest.fixture
def sudo(request, shop, work):
    """For tests marked with `every_sudo`."""
    from support.sudo import Sudo
    return Sudo(request.param, shop.profkeep)


@pytest.fixture(scope="session", autouse=True)
def plain_environment():
    for name in list(os.environ):
        if name.startswith(("SUDO_", "LLVM_PROFILE", "GCOV_", "PROFKEEP_AGENT", "MAKE", "MFLAGS")):
            del os.environ[name]
    # A shell starts a background job with these ignored, and every program would inherit that.
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr}"
