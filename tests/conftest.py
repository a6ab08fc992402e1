import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from shortlist import _native

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.register_profile("brief", settings.get_profile("seeded"), max_examples=10)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that is worth running at every SIMD level is worth running on other CPUs."""
    for item in items:
        if "simd_level" in item.fixturenames:
            item.add_marker("emulated")


# Under `./dev emulate`, which sets EXPECTED_SIMD, each level has a CPU of its own.
@pytest.fixture(params=_native.simd_levels()[-1 if "EXPECTED_SIMD" in os.environ else 0 :])
def simd_level(request):
    """Run the test once at each SIMD level that the CPU has."""
    before = _native.simd_level()
    _native.limit_simd_level(request.param)
    yield request.param
    _native.limit_simd_level(before)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of third-party data sets, which may not be redistributed."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the data in ../shared")
    return folder


@pytest.fixture
def run_python():
    """Run code in a new interpreter, with the given additions to the environment."""

    def run(code, *arguments, **environment):
        command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
        return subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, timeout=120
        )

    return run
