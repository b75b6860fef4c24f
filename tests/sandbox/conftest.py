import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from context_report.sandbox import Command, Sandbox, isolation_problem


class Shell(Sandbox):
    def command(self, script, **options):
        return Command(("sh", "-c", script), self.root, **options)

    def sh(self, script, **options):
        return self.run(self.command(script, **options))


@pytest.fixture
def needs_isolation():
    if problem := isolation_problem():
        pytest.skip(problem)


_BACKENDS = ["bubblewrap", pytest.param("srt", marks=pytest.mark.slow)]


@pytest.fixture(params=_BACKENDS)
def backend(request, use_backend):
    use_backend(request.param)
    return request.param


@pytest.fixture(params=[*_BACKENDS, "plain"])
def isolated(request, use_backend):
    if request.param != "plain":
        use_backend(request.param)
    return request.param != "plain"


@pytest.fixture
def make_box():
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Shell(**options))


@pytest.fixture
def box(make_box, isolated):
    return make_box(isolated=isolated)


@pytest.fixture
def jail(make_box, use_backend):
    use_backend("bubblewrap")
    return make_box(isolated=True)


@pytest.fixture
def any_jail(make_box, backend):
    return make_box(isolated=True)


class Sleeper:
    """A `sleep` that can be told from every other process on the machine."""

    def __init__(self):
        self._seconds = f"120.{int.from_bytes(os.urandom(6))}"

    def __str__(self):
        return f"sleep {self._seconds}"

    def count(self):
        found = 0
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                found += path.read_bytes() == f"sleep\0{self._seconds}\0".encode()
        return found

    def reaches(self, count):
        for _ in range(1500):
            if self.count() == count:
                return True
            time.sleep(0.02)
        return False


@pytest.fixture
def sleeper():
    if not os.path.exists("/proc/self/cmdline"):
        pytest.skip("finding stray processes needs /proc")
    return Sleeper()
