"""Runs each target under atheris, one after another, with caps on time and memory."""

import argparse
import gc
import os
import re
import subprocess
import sys
from types import FunctionType

from tests.fuzz.target import COMPILED, NAMES, load
from tests.support.paths import CACHE

WORK = CACHE / "fuzz"
CAPS = ("-timeout=10", "-max_len=4096", "-len_control=10")
# The sanitizer takes much memory of its own, since it holds freed blocks back to see a late use of them.
MEGABYTES, SANITIZED_MEGABYTES = 1024, 2048
# An input ends at this mark. A parser is likeliest to overrun an input that stops in the middle of a token, and
# libFuzzer seldom cuts one short, but it often inserts a word.
END = b"<END>"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    known = f"{', '.join(NAMES)}. Default: all, or for `make fuzz-asan` the first {len(COMPILED)}"
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=known)
    parser.add_argument("--seconds", type=int, default=90, help="for each target (default: 90)")
    # `make fuzz-asan` gives this, after it has set up the build and the sanitizer.
    parser.add_argument("--asan", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.targets) - set(NAMES):
        parser.error(f"there is no target {min(unknown)}")
    if options.here:
        fuzz(options.targets[0], options.seconds, SANITIZED_MEGABYTES if options.asan else MEGABYTES)
    if options.asan:
        print(f"Under AddressSanitizer, guided by {sanitized_guidance()}", flush=True)
    names = options.targets or (COMPILED if options.asan else NAMES)
    outcomes = [survives(name, options.seconds, asan=options.asan) for name in names]
    return 0 if all(outcomes) else 1


def sanitized_guidance() -> str:
    """Says which code guides the search. It exits unless the sanitizer watches the modules that the targets load."""
    from validator import _speedups

    modules = [_speedups.compiled_file(it).read_bytes() for it in _speedups.SOURCES] if _speedups.load("checks") else []
    if not modules or not all(b"__asan_init" in module for module in modules):
        sys.exit("The compiled modules are missing, turned off or built without the sanitizer.")
    has_counters = all(b"__sanitizer_cov_8bit_counters_init" in module for module in modules)
    return "the C and Python code" if has_counters else "the Python code alone, since the compiler is not clang"


def survives(name: str, seconds: int, *, asan: bool) -> bool:
    """libFuzzer ends the process that it runs in, so each target gets its own."""
    (WORK / name / "corpus").mkdir(parents=True, exist_ok=True)
    log = WORK / name / "log"
    with log.open("wb") as output:
        command = [sys.executable, "-m", "tests.fuzz", name, "--seconds", str(seconds), "--here"]
        command += ["--asan"] if asan else []
        failed = subprocess.run(command, stdout=output, stderr=output).returncode
    counted = re.search(rb"number_of_executed_units: *(\d+)", log.read_bytes())
    outcome = f"FAILED, see {os.path.relpath(log)}" if failed else "nothing found"
    print(f"{name:11} {int(counted[1]) if counted else 0:>11,} executions  {outcome}", flush=True)
    return not failed


def fuzz(name: str, seconds: int, megabytes: int) -> None:
    import atheris

    with atheris.instrument_imports(include=["validator"]):
        target = load(name)
    # The Avro and Protobuf decoders are generated, so no import brought them in.
    for function in gc.get_objects():
        if type(function) is FunctionType and re.match(r"<(avro|protobuf)", function.__code__.co_filename, re.I):
            atheris.instrument_func(function)
    folder = WORK / name
    for number, seed in enumerate(target.seeds):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    words = (b"\xff" * 9, *target.words, END, *sorted({word[:1] + END for word in target.words}))
    lines = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words)
    (folder / "words").write_text("".join(lines))
    flags = (f"-max_total_time={seconds}", f"-dict={folder}/words", f"-artifact_prefix={folder}/", *CAPS)
    arguments = [name, str(folder / "corpus"), "-print_final_stats=1", f"-rss_limit_mb={megabytes}", *flags]
    atheris.Setup(arguments, lambda data: target.run(data.partition(END)[0]))
    atheris.Fuzz()


if __name__ == "__main__":
    sys.exit(main())
