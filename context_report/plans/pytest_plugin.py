"""A pytest plugin that writes down how each test ended, and which of the workspace's code had a say in that.

It is copied to where a check's own Python finds it, so it imports nothing of ours. That Python may be old.
It has no assertions, so pytest need not spend time on rewriting them: PYTEST_DONT_REWRITE
"""

import json
import os
import sys
from typing import Any

import pytest

_VARIABLE = "CONTEXT_REPORT_WITNESS"
_ORDERS = json.loads(os.environ.get(_VARIABLE, "{}"))
_ROOT = os.path.join(os.path.realpath(_ORDERS.get("workspace", ".")), "")
_FILE = os.path.join(_ORDERS.get("reports", ""), os.urandom(8).hex() + ".json")
_RUNNER_PACKAGES = ("pytest", "_pytest", "pluggy", "unittest")

_counts = {"passed": 0, "failed": 0, "finished": 0}
_tests: "dict[str, str]" = {}
_skipped_by: "dict[str, str]" = {}
_expected_failures: "list[str]" = []
_plugins: "set[str]" = set()
_runner_functions: "list[tuple[Any, str, Any]]" = []


def pytest_configure(config: Any) -> None:
    """At the seal, go on after any failure, so that every test is recorded."""
    if _ORDERS.get("sealing"):
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True


def pytest_plugin_registered(plugin: Any) -> None:
    """Note the file of a plugin, or of a conftest.py, that lies in the workspace."""
    _plugins.add(_in_workspace(_source_file(plugin)))


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart() -> None:
    """Leave a report that is not finished, in case the process ends early."""
    _write({})


@pytest.hookimpl(tryfirst=True)
def pytest_collection() -> None:
    """Put back the variables that loaded this, and note the runner's functions before any test is imported.

    By now pytest-xdist's workers have inherited the variables. A pytest that a test starts must not.
    """
    os.environ.pop(_VARIABLE, None)
    for name, value in _ORDERS.get("earlier", {}).items():
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in _RUNNER_PACKAGES:
            classes = [each for each in vars(module).values() if isinstance(each, type) and each.__module__ == name]
            for owner in (module, *classes):
                _runner_functions.extend((owner, key, each) for key, each in vars(owner).items() if callable(each))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: Any) -> Any:
    """Note on the report the last file of the workspace that an exception came through."""
    source = ""
    traceback = call.excinfo.tb if call.excinfo else None
    while traceback:
        source = _in_workspace(traceback.tb_frame.f_code.co_filename) or source
        traceback = traceback.tb_next
    outcome = yield
    outcome.get_result().context_report_source = source


def pytest_runtest_logreport(report: Any) -> None:
    """Record one phase of one test."""
    _counts["passed"] += report.passed and report.when == "call"
    _counts["failed"] += report.failed
    _counts["finished"] += report.when == "teardown"
    is_subtest = hasattr(report, "context")
    if report.failed or (not is_subtest and (report.skipped or report.when == "call")):
        if _tests.get(report.nodeid) != "failed":
            _tests[report.nodeid] = report.outcome
        if report.skipped and hasattr(report, "wasxfail"):
            _expected_failures.append(report.nodeid)
        if report.skipped and "xfail" not in report.keywords:
            _skipped_by[report.nodeid] = getattr(report, "context_report_source", "")


def pytest_collectreport(report: Any) -> None:
    """Record a file that could not be collected, or that was skipped whole."""
    _counts["failed"] += report.failed
    if report.failed:
        _tests[report.nodeid] = "error"
    elif report.skipped:
        _tests[report.nodeid] = "skipped"
        _skipped_by[report.nodeid] = _in_workspace(report.longrepr[0]) if isinstance(report.longrepr, tuple) else ""


def pytest_sessionfinish(session: Any) -> None:
    """Write the report. A worker of pytest-xdist leaves the tests to its controller."""
    modules = {_in_workspace(_source_file(module)) for module in list(sys.modules.values())}
    invocation = getattr(session.config, "invocation_params", None)
    report = {
        "arguments": [str(word) for word in invocation.args] if invocation else [],
        "expected_failures": _expected_failures,
        "plugins": sorted(_plugins - {""}),
        "modules": sorted(modules - {""}),
        "patches": _patches(),
        "selection": _selection(session.config),
    }
    if hasattr(session.config, "workerinput"):
        _write({**report, "counts": {}, "tests": {}, "skipped_by": {}})
    else:
        counts = {**_counts, "collected": session.testscollected}
        _write({**report, "counts": counts, "tests": _tests, "skipped_by": _skipped_by})


def _selection(config: Any) -> "list[str]":
    """Return the settings by which pytest picks some tests of a file, and leaves out others."""
    options = {name: config.getoption(name, None) for name in ("keyword", "markexpr", "deselect", "lf")}
    options.update({name: config.getini(name) for name in ("python_classes", "python_functions")})
    named = [os.path.basename(str(word)) for word in config.args if "::" in str(word)]
    return [f"{name}={value}" for name, value in options.items() if value] + named


def _patches() -> "dict[str, str]":
    """Return each function of the runner that was replaced, with the file of the workspace that did it, or ""."""
    patches = {} if __debug__ else {"assert statement, as Python ran with -O": ""}
    for owner, name, before in _runner_functions:
        now = vars(owner).get(name)
        if now is not before:
            file = _source_file(now)
            if not _is_installed(file):
                patches[f"{owner.__name__}.{name}"] = _in_workspace(file)
    return patches


def _source_file(thing: Any) -> str:
    """Return the file that defines a module, a function, a class, or the class of an object."""
    kind = type(thing)
    if kind is type(_source_file):
        return str(thing.__code__.co_filename)
    if not issubclass(kind, type(sys)):
        thing = sys.modules.get((thing if issubclass(kind, type) else kind).__module__)
    # Asking a lazy module for an attribute in the usual way would import it.
    names = object.__getattribute__(thing, "__dict__") if issubclass(type(thing), type(sys)) else {}
    return str(names.get("__file__") or "")


def _is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def _in_workspace(file: str) -> str:
    """Return a file's path in the workspace, or "" if it lies outside or belongs to an installed package."""
    if not file or file.startswith("<") or _is_installed(file):
        return ""
    path = os.path.abspath(file)
    return path[len(_ROOT) :].replace(os.sep, "/") if path.startswith(_ROOT) else ""


def _write(report: "dict[str, Any]") -> None:
    if _ORDERS:
        with open(_FILE, "w", encoding="utf-8") as file:
            json.dump(report, file)
