"""Drafts a contract from whatever the user has, and writes it down."""

import re
from collections.abc import Callable
from pathlib import Path, PurePath

from validator.errors import Place, Problem, UsageError
from validator.init.draft import Draft, Request
from validator.init.from_files import draft_from_file
from validator.init.yaml_text import contract_text
from validator.settings.loading import CommandSettings

_TOPIC, _SUBJECT = "kafka:", "subject:"
_SUFFIXES = re.compile(r"(\.(schema|json|jsonl|ndjson|jsonschema|ya?ml|avro|avsc|proto|gz|txt))+$", re.IGNORECASE)


def draft_contract(
    sample: str,
    settings: Callable[[], CommandSettings],
    *,
    name: str | None,
    output: str | None,
    limit: int | None,
    suggest_values: bool = False,
) -> tuple[str, Draft]:
    """The contract's text, and its draft. `settings` is called only for a topic or a subject."""
    request = Request(_default_name(sample) if name is None else _checked(name), output, limit)
    if output is not None:
        _refuse_existing(Path(output))
    if sample.startswith((_TOPIC, _SUBJECT)):
        from validator.init.from_cluster import draft_from_subject, draft_from_topic

        draft_from = draft_from_topic if sample.startswith(_TOPIC) else draft_from_subject
        draft = draft_from(sample.partition(":")[2], settings(), request)
    else:
        draft = draft_from_file(sample, request)
    if draft.seen_values and not suggest_values:
        draft.seen_values = {}
        draft.notes.append("Some fields have only a few different values. --suggest-values lists them.")
    return contract_text(request.name, draft), draft


def save(text: str, draft: Draft, output: str) -> list[str]:
    """Gives the paths written. Nothing is ever overwritten, and a schema that is already there is shared."""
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
        stem = re.sub(r"(?<=.)(-value|[._-]raw)+$", "", sample.partition(":")[2])
    else:
        file, _, part = sample.partition("#")
        stem = part.rpartition("/")[2] if part.startswith("/") else _SUFFIXES.sub("", PurePath(file).name)
    return re.sub(r"[^\w.-]+", "_", stem).strip("._-")[:100] or "events"


def _checked(name: str) -> str:
    if not re.fullmatch(r"[^./\\\s][^/\\]{0,199}", name) or not name.isprintable():
        raise UsageError(Problem(Place("--name"), "a contract cannot have this name", "Write it like shop.orders."))
    return name
