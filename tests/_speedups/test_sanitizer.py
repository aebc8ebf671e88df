from tests.support.twins import UNDER_SANITIZER
from validator._speedups import SOURCES, compiled_file


def test_the_modules_are_built_with_the_sanitizer_exactly_when_the_tests_run_under_it():
    """Otherwise `make test-asan` could pass on the normal modules, and prove nothing."""
    assert {b"__asan_init" in compiled_file(source).read_bytes() for source in SOURCES} == {UNDER_SANITIZER}
