"""`validator init`: draft a first contract."""

import re
import sys
from pathlib import Path, PurePath
from typing import Annotated

import typer

from validator.commands.csv_flags import DateFormat, DecimalSeparator, HeaderLine, csv_options
from validator.commands.options import BootstrapServers, Config, Properties, command_settings
from validator.commands.terminal import printable
from validator.errors import Place, Problem, UsageError
from validator.init.draft import Draft, Request, contract_text
from validator.init.from_cluster import draft_from_subject, draft_from_topic
from validator.init.from_files import draft_from_file

_TOPIC, _SUBJECT = "kafka:", "subject:"
_SUFFIXES = re.compile(r"(\.(schema|jsonl?|ndjson|jsonschema|ya?ml|avro|avsc|proto|csv|tsv|gz|txt))+$", re.IGNORECASE)


def init(
    sample: Annotated[
        str,
        typer.Argument(
            metavar="SAMPLE",
            help="A file of events (- is standard input), a schema, dbt's schema.yml, kafka:TOPIC or subject:NAME.",
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="Write this new file. Default: standard output."),
    ] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Default: the sample's name.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="COUNT", min=1, help="Records to read. Default: all of JSON, 10000 of CSV or a topic."),
    ] = None,
    suggest_values: Annotated[
        bool, typer.Option("--suggest-values", help="Offer values from the sample as allowed_values, in comments.")
    ] = False,
    schema_registry: Annotated[
        str | None, typer.Option(metavar="URL", help="The Schema Registry, for a subject or a framed topic.")
    ] = None,
    bootstrap_servers: BootstrapServers = None,
    config: Config = None,
    properties: Properties = None,
    header_line: HeaderLine = None,
    decimal_separator: DecimalSeparator = None,
    date_format: DateFormat = None,
) -> None:
    """Draft a first contract. It can start from sample events, a topic, a schema or a Schema Registry subject."""

    output = None if output == "-" else output
    request = Request(_default_name(sample) if name is None else _checked(name), output, limit)
    if output is not None:
        _refuse_existing(Path(output))
    if sample.startswith((_TOPIC, _SUBJECT)):
        flags = {"config": config, "bootstrap_servers": bootstrap_servers, "schema_registry": schema_registry}
        draft_from = draft_from_topic if sample.startswith(_TOPIC) else draft_from_subject
        draft = draft_from(sample.partition(":")[2], command_settings(properties, (), **flags), request)
    else:
        draft = draft_from_file(sample, request, csv_options(header_line, decimal_separator, date_format))
    if draft.seen_values and not suggest_values:
        draft.seen_values = {}
        draft.notes.append("Some fields have only a few different values. --suggest-values lists them.")
    text = contract_text(request.name if name or not draft.name else _default_name(draft.name), draft)
    if output is None:
        # This is a file's content, so it is UTF-8 whatever the locale.
        sys.stdout.buffer.write(text.encode())
        return
    written = _save(text, draft, output)
    for line in (f"Wrote {', '.join(written)} from {draft.origin}.", *draft.notes):
        print(printable(line), file=sys.stderr)


def _save(text: str, draft: Draft, output: str) -> list[str]:
    """Writes the files and returns their paths. It overwrites nothing, and reuses an identical schema file."""
    files = {Path(output).parent / path: held.encode() for path, held in draft.files.items()}
    files = {path: data for path, data in files.items() if not (path.is_file() and path.read_bytes() == data)}
    files[Path(output)] = text.encode()
    for path in files:
        _refuse_existing(path)
    for path, data in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(data)
        except OSError as error:
            message = f"it cannot be written ({error.strerror})"
            raise UsageError(Problem(Place(str(path)), message, "Check the path and its permissions.")) from None
    return list(map(str, files))


def _refuse_existing(path: Path) -> None:
    if path.is_dir():
        raise UsageError(Problem(Place(str(path)), "this is a folder", f"Name a file, such as {path / '1.yaml'}."))
    if path.exists():
        raise UsageError(Problem(Place(str(path)), "this file exists already", "Remove it, or give another --output."))


def _default_name(sample: str) -> str:
    if sample.startswith((_TOPIC, _SUBJECT)):
        stem = re.sub(r"(?<=.)(-value|[._-]raw|@\w+|#[\w.]+)+$", "", sample.partition(":")[2])
    else:
        file, _, part = sample.partition("#")
        stem = part.rpartition("/")[2] if part.startswith("/") else _SUFFIXES.sub("", PurePath(file).name)
    return re.sub(r"[^\w.-]+", "_", stem).strip("._-")[:100] or "events"


def _checked(name: str) -> str:
    if not re.fullmatch(r"[^./\\\s][^/\\]{0,199}", name) or not name.isprintable():
        raise UsageError(Problem(Place("--name"), "a contract cannot have this name", "Write it like shop.orders."))
    return name
