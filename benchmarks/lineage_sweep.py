"""Holds the impact report against real dbt: for each field of the example project, drop it, and see what breaks.

python -m benchmarks.lineage_sweep [FIELD...] [--save-manifest]
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from benchmarks.environments import python_with
from tests.support.paths import ROOT
from tests.support.tools import run_tool
from validator import load_contract
from validator.check import RevisionChecker
from validator.clock import present
from validator.contract.shape import EACH, FieldPath
from validator.lineage.assets import Kind

PROJECT = ROOT / "tests" / "lineage" / "shop"
# From 1.12 on, installing dbt downloads a parser from outside the package index.
_DBT = ("dbt-core==1.10.13", "dbt-duckdb==1.9.6")
_QUIET = ("env", "DO_NOT_TRACK=1", "DBT_SEND_ANONYMOUS_USAGE_STATS=false", "DBT_VERSION_CHECK=false")
_RUNS = Path(__file__).parent / "programs" / "dbt_runs.py"


@dataclass(frozen=True)
class Trial:
    field: str
    flagged: set[str]
    # Without the field: the models that failed, and those that were built with other columns.
    broken: set[str]
    reshaped: set[str]
    # With other values in the field: the models whose rows differ.
    moved: set[str]

    @property
    def missed(self) -> set[str]:
        return (self.broken | self.reshaped) - self.flagged

    @property
    def needless(self) -> set[str]:
        return self.flagged - self.broken - self.reshaped - self.moved


def sweep(project: Path, fields: Sequence[str]) -> Iterator[Trial]:
    """`project` is a copy of the example, which this fills with dbt's output."""
    paths = load_contract(project / "contracts" / "1.yaml").shape.paths
    variants = [_events()]
    for field in fields:
        variants += [_events(paths[field], drop=True), _events(paths[field], drop=False)]
    files = [project / f"events{number}.json" for number in range(len(variants))]
    for file, events in zip(files, variants, strict=True):
        file.write_text(json.dumps(events))
    usual, *builds = json.loads(run_tool(*_QUIET, python_with(*_DBT), _RUNS, *files, cwd=project, timeout=1800))
    if failed := [name for name, model in usual.items() if model["status"] != "success"]:
        raise RuntimeError(f"the example does not build: {', '.join(failed)}")
    for field, without, altered in zip(fields, builds[::2], builds[1::2], strict=True):
        yield Trial(
            field,
            # dbt builds no ephemeral model, so it has no outcome to compare.
            flagged_models(project, field) & usual.keys(),
            {name for name, model in without.items() if model["status"] == "error"},
            {name for name, it in without.items() if it["content"] and it["content"][0] != usual[name]["content"][0]},
            {name for name, model in altered.items() if model != usual[name]},
        )


def compile_project(project: Path) -> None:
    dbt = (python_with(*_DBT), "-c", "from dbt.cli.main import cli; cli()")
    run_tool(*_QUIET, *dbt, "compile", "--no-version-check", cwd=project, timeout=600)


def flagged_models(project: Path, field: str) -> set[str]:
    old = load_contract(project / "contracts" / "1.yaml")
    new = load_contract(write_version_without(project, field))
    affected = RevisionChecker(strict=False, now=present(None)).check_pair(old, new).impact.affected
    return {it.asset.name for it in affected if it.asset.kind is Kind.MODEL}


def write_version_without(project: Path, field: str) -> Path:
    contract = YAML(typ="safe").load(project / "contracts" / "1.yaml")
    *parents, name = field.replace(EACH, "").split(".")
    holder = contract
    for parent in parents:
        holder = next(it.get("items", it) for it in holder["fields"] if it["name"] == parent)
    holder["fields"] = [it for it in holder["fields"] if it["name"] != name]
    contract["rules"] = [rule for rule in contract["rules"] if f"event.{field}" not in rule["check"]]
    path = project / "contracts" / "2.yaml"
    path.write_text(json.dumps(contract | {"version": 2}, indent=1))
    return path


def _events(path: FieldPath = (), *, drop: bool = False) -> list[dict[str, Any]]:
    """Sixty orders. The field at `path` is dropped, or else takes the values that it has in other orders."""
    orders = [_order(number) for number in range(60)]
    for number, order in enumerate(orders if path else ()):
        donor = _order((number * number + 7) % 60)
        for holder, other in zip(_holders(order, path), _holders(donor, path), strict=True):
            if drop:
                del holder[path[-1]]
            else:
                holder[path[-1]] = other[path[-1]]
    return orders


def _holders(value: Any, path: FieldPath) -> list[Any]:
    if len(path) == 1:
        return [value]
    return [
        holder for inner in (value if path[0] == EACH else [value[path[0]]]) for holder in _holders(inner, path[1:])
    ]


def _order(number: int) -> dict[str, Any]:
    return {
        "order_id": number,
        "customer_id": number % 23,
        "email": f"customer{number}@example.com",
        "status": ("paid", "paid", "created", "paid", "cancelled")[number % 5],
        "total": 30.0 + number * 37 % 90,
        "discount": float(number * 11 % 30),
        "coupon": (None, "SPRING", "WELCOME", "SPRING")[number % 4],
        "note": f"note {number}",
        "created_at": f"2026-0{1 + number % 3}-{10 + number % 7} 08:{number:02}:00",
        "address": {"city": f"city {number % 9}", "country": ("DE", "FR", "US", "JP")[number % 4]},
        "context": {"channel": ("web", "app", "shop")[number % 3], "device": f"device {number % 2}"},
        "items": [
            {"sku": f"SKU-{(number + n) % 6}", "qty": 1 + number * n % 7, "gift": number % 2 == 0} for n in (1, 2)
        ],
    }


def trimmed_manifest(project: Path) -> str:
    """Without dbt's own macros, and without what differs from run to run."""
    manifest = json.loads((project / "target" / "manifest.json").read_text())
    kept = {
        "metadata": {key: manifest["metadata"][key] for key in ("dbt_schema_version", "dbt_version", "adapter_type")}
    }
    for part in ("nodes", "sources", "exposures"):
        kept[part] = {
            key: {name: value for name, value in entry.items() if name not in ("created_at", "root_path")}
            for key, entry in sorted(manifest[part].items())
        }
    return json.dumps(kept, separators=(",", ":")).replace('},"model.', '},\n"model.').replace('},"test.', '},\n"test.')


def main() -> int:
    every = [field for field in load_contract(PROJECT / "contracts" / "1.yaml").shape.paths if not field.endswith(EACH)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lineage_sweep", description=__doc__.splitlines()[0])
    parser.add_argument("fields", nargs="*", metavar="FIELD", help=f"default: all of {', '.join(every)}")
    parser.add_argument("--save-manifest", action="store_true", help="keep the compiled manifest for the tests")
    options = parser.parse_args()
    if unknown := set(options.fields) - set(every):
        parser.error(f"the example has no field {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(PROJECT, Path(folder, "shop"), ignore=shutil.ignore_patterns("target")))
        trials = list(sweep(project, options.fields or every))
        if options.save_manifest:
            (PROJECT / "target" / "manifest.json").write_text(trimmed_manifest(project) + "\n")
    print(
        "| Field | Flagged | Failed in dbt | Lost a column | Missed | Flagged needlessly |\n|---|--:|--:|--:|---|---|"
    )
    for it in trials:
        faults = (", ".join(sorted(names)) or "none" for names in (it.missed, it.needless))
        print("|", " | ".join(map(str, (it.field, len(it.flagged), len(it.broken), len(it.reshaped), *faults))), "|")
    return int(any(it.missed or it.needless for it in trials))


if __name__ == "__main__":
    sys.exit(main())
