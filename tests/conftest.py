"""Fixtures for every test, and the summary of the tests that this machine could not run."""

import math
import os
from collections import Counter
from contextlib import ExitStack, closing, suppress

import pytest
from hypothesis import HealthCheck, settings

from tests.support import waiting
from tests.support.broker import ADDRESS_VARIABLE, provided_broker
from tests.support.corpora import FOLDER_VARIABLE, corpora_folder
from tests.support.processes import ValidatorProcess
from tests.support.real_registries import axonops_registry
from tests.support.schema_registry import RegistryProxy
from tests.support.tools import Missing
from tests.support.topics import Kafka

LEFT_OUT = "needs "

settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def bootstrap_servers():
    with provided_broker() as address:
        yield address


@pytest.fixture
def kafka(bootstrap_servers):
    with closing(Kafka(bootstrap_servers)) as client:
        yield client


@pytest.fixture
def schema_registry():
    """An empty, real Schema Registry, behind a proxy that can inject failures. It checks no compatibility."""
    with axonops_registry(compatibility={"default_level": "NONE"}) as url, RegistryProxy(url) as proxy:
        yield proxy


@pytest.fixture
def no_schema_waits(monkeypatch):
    """Believes at once that an id is unknown, where the product would wait seconds for it."""
    monkeypatch.setattr("validator.registry.schema_registry.waits.WAIT_SECONDS", -math.inf)


@pytest.fixture(scope="session")
def corpora():
    if os.environ.get(FOLDER_VARIABLE) == "none":
        pytest.skip(f"{LEFT_OUT}the public test corpora: {FOLDER_VARIABLE} is none")
    return corpora_folder()


@pytest.fixture(scope="session")
def wait_until():
    return waiting.wait_until


@pytest.fixture
def start_validator(tmp_path_factory):
    """Starts `validator ARGUMENTS...` in the background. What still runs when the test ends is killed."""
    started = []

    def start(*arguments, **options):
        started.append(ValidatorProcess(tmp_path_factory.mktemp("process"), *arguments, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        print(f"--- log of process {process.process.pid}\n{process.stderr[-5000:]}")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Starts one broker for all workers. If none can be started, each worker finds that out and says so."""
    if "not kafka" in config.option.markexpr:
        return
    stack = ExitStack()
    config.add_cleanup(stack.close)
    with suppress(Missing):
        os.environ[ADDRESS_VARIABLE] = stack.enter_context(provided_broker())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = getattr(item, "fixturenames", ())
        if "bootstrap_servers" in fixtures:
            item.add_marker(pytest.mark.kafka)
        if "corpora" in fixtures or "schema_registry" in fixtures:
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    error = call.excinfo.value if call.excinfo else None
    if isinstance(error, Missing) and os.environ.get("CI") != "true":
        report.outcome = "skipped"
        report.longrepr = (str(item.path), (item.location[1] or 0) + 1, f"{LEFT_OUT}{error}")
    return report


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    if left_out := {reason: count for reason, count in reasons.items() if reason.startswith(LEFT_OUT)}:
        terminalreporter.section("left out", yellow=True)
        for reason, count in left_out.items():
            terminalreporter.line(f"{count} left out, for want of {reason.removeprefix(LEFT_OUT)}")
