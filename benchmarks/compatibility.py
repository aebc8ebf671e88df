"""Check Apicurio's cases and Wikimedia's releases with `compare` and with jsoncompat, and count the answers."""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.environments import python_with
from tests.support.corpora import corpora_folder
from tests.support.schema_pairs import apicurio_pairs, wikimedia_steps
from tests.support.tools import Missing, run_tool
from validator import compare, load_contract
from validator.compatibility.prover.oracle import as_json
from validator.contract.json_schema import JsonSchema, Subschema

PEER = "jsoncompat==0.5.0"
SECONDS_FOR_A_STEP = 1.0
_WAYS = ("backward", "forward")
_DECIDED = ("compatible", "incompatible")


@dataclass(frozen=True)
class Result:
    backward: str
    forward: str
    seconds: float


def ours(old: Path, new: Path) -> Result:
    """All of a strict check: loading both files, both proofs, and the findings."""
    start = time.process_time()
    report = compare(load_contract(old), load_contract(new), strict=True)
    return Result(report.backward.status, report.forward.status, time.process_time() - start)


def theirs(python: Path, pairs: Sequence[tuple[Path, Path]], folder: Path) -> list[Result]:
    """jsoncompat refuses every draft but 2020-12, so it is given our translation into that."""
    cases = _written(folder / "pairs.json", [[_as_2020(path) for path in pair] for pair in pairs])
    output = run_tool(python, Path(__file__).parent / "programs" / "jsoncompat_verdicts.py", cases)
    return [Result(**each) for each in json.loads(output)]


def _as_2020(path: Path) -> Subschema:
    schema = load_contract(path).schema
    assert isinstance(schema, JsonSchema)
    return schema.linked


def _written(path: Path, value: Any) -> Path:
    path.write_bytes(as_json(value))
    return path


def counts(results: Sequence[Result], labels: Sequence[tuple[bool, bool]] = ()) -> dict[str, object]:
    answers = [answer for each in results for answer in (each.backward, each.forward)]
    counts = Counter(answers)
    rows: dict[str, object] = {
        "Decided in both directions": sum(it.backward in _DECIDED and it.forward in _DECIDED for it in results),
        **{f"Directions: {answer}": counts[answer] for answer in (*_DECIDED, "unknown", "refused")},
    }
    if labels:
        labelled = zip(answers, (label for both in labels for label in both), strict=True)
        rows["Directions decided against the label"] = sum(answer == _DECIDED[label] for answer, label in labelled)
    return rows | {"Slowest pair, CPU seconds": f"{max(each.seconds for each in results):.3f}"}


def table(title: str, results: dict[str, list[Result]], labels: Sequence[tuple[bool, bool]] = ()) -> Iterator[str]:
    columns = [counts(each, labels) for each in results.values()]
    yield f"| {title} | {' | '.join(results)} |"
    yield "|---" * (1 + len(columns)) + "|"
    for row in columns[0]:
        yield f"| {row} | {' | '.join(str(column[row]) for column in columns)} |"
    if len(results) > 1:
        both = [{getattr(each, way) for each in pair} for pair in zip(*results.values(), strict=True) for way in _WAYS]
        yield f"\nDirections that the two decide differently: {both.count(set(_DECIDED))}"
    yield ""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compatibility", description=__doc__)
    parser.add_argument("--peer-python", metavar="PATH", help="a Python of 3.12 or later (default: this one)")
    parser.add_argument("--no-peer", action="store_true", help="leave jsoncompat out")
    options = parser.parse_args()
    if not (options.no_peer or options.peer_python or sys.version_info >= (3, 12)):
        parser.error("jsoncompat needs Python 3.12 or later: give --peer-python PATH, or --no-peer")
    try:
        cases, steps = apicurio_pairs(corpora_folder()), wikimedia_steps(corpora_folder())
    except Missing as error:
        parser.error(f"needs {error}")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Wikimedia goes first, so that its first step bears the cost of starting up.
        wikimedia = {"validator": [ours(*step) for step in steps]}
        files = [
            (_written(folder / f"{number}-old.json", case.old), _written(folder / f"{number}-new.json", case.new))
            for number, case in enumerate(cases)
        ]
        apicurio = {"validator": [ours(*pair) for pair in files]}
        if not options.no_peer:
            python = python_with(PEER, python=options.peer_python or sys.executable)
            apicurio[PEER], wikimedia[PEER] = theirs(python, files, folder), theirs(python, steps, folder)
    print(*table(f"Apicurio, {len(cases)} pairs", apicurio, [(it.backward, it.forward) for it in cases]), sep="\n")
    print(*table(f"Wikimedia, {len(steps)} pairs", wikimedia), sep="\n")
    if max(each.seconds for each in wikimedia["validator"]) >= SECONDS_FOR_A_STEP:
        print(f"A Wikimedia step took {SECONDS_FOR_A_STEP:g} s or more.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
