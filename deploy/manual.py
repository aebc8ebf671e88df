"""Writes the parts of the manual's reference that come from the code. `python -m deploy.generate` runs it.

A page puts a marker before each such part, and the table or code block that follows the marker is replaced.
"""

import ast
import inspect
import re
from collections.abc import Iterable, Mapping
from enum import Enum
from itertools import pairwise, product
from pathlib import Path

from validator.cli.main import COMMANDS
from validator.compatibility.rulebook import RULEBOOK, ChangeId, FindingSeverity, Status, Trait
from validator.settings.declaration import Group, Setting
from validator.settings.model import PROCESS_SETTINGS, STREAM_SETTINGS
from validator.telemetry.catalogue import Metric
from validator.verdict import Code

_DEPLOY = Path(__file__).parent
_REFERENCE = _DEPLOY.parent / "docs" / "reference"
_MARKER = "<!-- Written by `python -m deploy.generate`. -->\n\n"
_PART = re.compile(rf"{re.escape(_MARKER)}(?:```(?s:.*?)\n```\n|(?:\|.*\n)*)")
_COMMAND_PAGES = {
    "demo": "../start/install.md",
    "scan": "#scan",
    "run": "settings.md",
    "reset": "delivery.md#moving-a-stream",
    "move-consumer": "rollout.md#moving-a-consumer",
    "validate": "#validate",
    "init": "#init",
    "register": "registry.md#registering",
    "versions": "registry.md#states",
    "withdraw": "registry.md#withdrawing",
}


def _table(headings: list[str], rows: Iterable[Iterable[str]]) -> str:
    first, *rest = (f"| {' | '.join(cells)} |\n" for cells in (headings, *rows))
    return "".join([first, "|---" * len(headings) + "|\n", *rest])


def _docstrings(members: type[Enum]) -> dict[str, str]:
    """Returns the docstring of each member that has one, by its value. Python keeps them only in the source."""
    found = {}
    for statement, after in pairwise(ast.walk(ast.parse(inspect.getsource(members)))):
        match statement, after:
            case ast.Assign(targets=[ast.Name(id=name)]), ast.Expr(value=ast.Constant(value=str(text))):
                found[members[name].value] = " ".join(text.split())
    return found


def _commands() -> str:
    rows = ([f"[`{name}`]({_COMMAND_PAGES.get(name, f'{name}.md')})", does] for name, (_, does) in COMMANDS.items())
    return _table(["Command", "Use it to"], rows)


def _settings(settings: Mapping[str, Setting]) -> str:
    rows = []
    for name, setting in sorted(settings.items(), key=lambda item: list(Group).index(item[1].flag.group)):
        default = f"`{setting.default_text}`" if setting.default_text else setting.flag.default
        meaning = " ".join((setting.field.description or "").split())
        if setting.is_mapping:
            meaning += f" As a flag or variable: `{setting.flag.metavar}`."
        rows.append([f"`{name}`", "required" if setting.field.is_required() else default, meaning])
    return _table(["Setting", "Default", "Meaning"], rows)


def _metrics() -> str:
    # The page gives the rule for the type and the label `stream` once, above the table.
    rows = []
    for metric in (it.value for it in Metric):
        labels = ", ".join(label for label in metric.labels if label != "stream")
        rows.append([f"`{metric.name}{{{labels}}}`" if labels else f"`{metric.name}`", metric.meaning])
    return _table(["Metric and labels", "Meaning"], rows)


def _violation_codes() -> str:
    meanings = _docstrings(Code)
    return _table(["Code", "Meaning"], ([f"`{code}`", meanings[code]] for code in Code))


def _change_ids() -> str:
    rows = []
    for status, severity in product(Status, FindingSeverity):
        ids = [
            f"`{change}`{' †' if Trait.FINAL in row.traits else ''}"
            for change, row in RULEBOOK.items()
            if (row.status, row.severity) == (status, severity)
        ]
        if ids:
            rows.append([f"`{status}`", f"`{severity}`", ", ".join(ids)])
    return _table(["Status", "Severity", "Ids"], rows)


def _change_meanings() -> str:
    return _table(["Id", "Meaning"], ([f"`{change}`", meaning] for change, meaning in _docstrings(ChangeId).items()))


def _chart_values() -> str:
    # The file's first paragraph only points to the page.
    _, _, values = (_DEPLOY / "helm" / "values.yaml").read_text("utf-8").partition("\n\n")
    return f"```yaml\n{values}```\n"


def _with_parts(page: Path, parts: list[str]) -> str:
    first, *rest = _PART.split(page.read_text("utf-8"))
    return first + "".join(_MARKER + part + after for part, after in zip(parts, rest, strict=True))


def reference_pages() -> dict[Path, str]:
    """Returns what each page with a generated part should hold."""
    pages = {
        "commands.md": [_commands()],
        "settings.md": [_settings(PROCESS_SETTINGS), _settings(STREAM_SETTINGS)],
        "metrics.md": [_metrics()],
        "codes.md": [_violation_codes(), _change_ids(), _change_meanings()],
        "chart.md": [_chart_values()],
    }
    return {_REFERENCE / name: _with_parts(_REFERENCE / name, parts) for name, parts in pages.items()}
