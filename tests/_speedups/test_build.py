from tests.support.paths import ROOT
from tests.support.twins import need_compiled_code
from validator.extensions import SOURCES, extension_of

PACKAGE = ROOT / "validator"


def test_every_module_that_is_written_for_cython_is_listed():
    marked = [path for path in PACKAGE.rglob("*.py") if path.read_text("utf-8").startswith("# cython:")]
    assert sorted(marked) == sorted(PACKAGE / source for source in SOURCES)


def test_no_old_build_hides_its_source():
    need_compiled_code()
    for source in (PACKAGE / source for source in SOURCES):
        assert extension_of(source).stat().st_mtime >= source.stat().st_mtime, "run `make lint`, which compiles it"
