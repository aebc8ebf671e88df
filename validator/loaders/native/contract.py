"""Reads a whole contract, and refuses a bad one with all its problems at once."""

from dataclasses import replace

from validator.contract.model import Compatibility, Contract, Envelope, Format, Framing
from validator.contract.version import Version
from validator.errors import ContractError, Place, Problem
from validator.files.documents.nodes import MapNode, Node, is_null
from validator.loaders.native import values
from validator.loaders.native.event import Event, read_event
from validator.loaders.native.parties import (
    read_acknowledgements,
    read_consumers,
    read_owner,
    read_schedule,
    read_upstream,
)
from validator.loaders.native.quality import read_quality
from validator.loaders.native.rules import read_rules
from validator.loaders.native.section import Section, SectionSpec
from validator.loaders.sources import SourceFile

CONTRACT = SectionSpec(
    (
        *("name", "dataset", "version", "description", "grain", "owner", "effective_from", "min_version"),
        *("compatibility", "format", "framing", "envelope", "fields", "schema", "additional_fields", "primary_key"),
        *("rules", "quality", "schedule", "consumers", "upstream", "acknowledge", "refs", "draft"),
    ),
    "{name: orders, version: 1, fields: [{name: order_id, type: string}]}",
    synonyms={
        **dict.fromkeys(("columns", "properties"), "fields"),
        **dict.fromkeys(("checks", "tests", "sla"), "quality"),
        **dict.fromkeys(("key", "keys", "pk"), "primary_key"),
        **dict.fromkeys(("additionalproperties", "strict"), "additional_fields"),
        "contract": "name",
        "team": "owner",
        "doc": "description",
        "downstream": "consumers",
    },
    advice={
        "topic": "Topics belong in the gate's settings. Keep it as 'x-topic' if it helps readers.",
        "required": "Put 'required: true' on each field.",
    },
)
_TELLTALE_KEYS = ("name", "dataset", "version", "fields", "schema")


def resembles_contract(root: Node, *, keys: int = 1) -> bool:
    """Whether it has that many of the keys that a contract needs."""
    return isinstance(root, MapNode) and sum(key.lower() in _TELLTALE_KEYS for key in root.entries) >= keys


def read_native(file: SourceFile, root: Node | None = None) -> Contract:
    """`root` is given by a dialect that has rewritten the file in this format."""
    root = root or file.root
    if not resembles_contract(root):
        what = "is empty" if is_null(root) else "is not a contract"
        hint = "A contract has 'name', 'version' and 'fields' at its top level."
        raise ContractError(Problem(Place(file.path, root.place.line), f"the file {what}", hint))
    section = Section(root, "", CONTRACT, [])
    contract = _read(section, file)
    if section.problems:
        raise ContractError(*in_reading_order(section.problems, file.path))
    return contract


def in_reading_order(problems: list[Problem], path: str) -> list[Problem]:
    """Each problem once, since an alias repeats its anchor's mistakes; those of the file at `path` first."""

    def position(problem: Problem) -> tuple[bool, str, int]:
        place = problem.place or Place(path)
        return place.file != path, place.file, place.line or 0

    return sorted(dict.fromkeys(problems), key=position)


def _read(section: Section, file: SourceFile) -> Contract:
    name = _read_name(section)
    number = section.require("version", values.version, "Add 'version: 1'.")
    event = read_event(section, file)
    contract = Contract(
        name=name or "",
        version=section.text("version"),
        number=number or Version(0),
        shape=event.shape,
        declared=event.declared,
        schema_shape=event.schema.shape if event.schema else None,
        schema=event.schema.source if event.schema else None,
        format=event.format,
        framing=_read_framing(section, event),
        envelope=section.get("envelope", values.member(Envelope)) or Envelope.NONE,
        primary_key=event.primary_key,
        rules=read_rules(section, event.shape),
        quality=read_quality(section, event.shape, event.primary_key),
        schedule=read_schedule(section),
        description=section.get("description", values.prose),
        grain=section.get("grain", values.prose),
        owner=read_owner(section),
        consumers=tuple(read_consumers(section, event.shape)),
        upstream=tuple(read_upstream(section, name)),
        effective_from=section.get("effective_from", values.timestamp),
        min_version=_read_min_version(section, number),
        compatibility=section.get("compatibility", values.member(Compatibility)) or Compatibility.BACKWARD,
        acknowledge=tuple(read_acknowledgements(section)),
        extensions=section.extensions(),
        place=section.place,
    )
    return replace(contract, unenforced=event.unenforced(contract))


def _read_name(section: Section) -> str | None:
    dataset = section.get("dataset", _contract_name)
    if section.mentions("dataset") and not section.mentions("name"):
        return dataset
    name = section.require("name", _contract_name, "Add one, such as 'name: orders'.")
    if name and dataset and name != dataset:
        section.report("dataset", "'name' and 'dataset' mean the same, but differ", "Keep one of them.")
    return name


def _contract_name(node: Node) -> str:
    # The name is also a folder's, where versions are stored.
    name = values.label(node)
    if name.startswith(".") or "/" in name or "\\" in name:
        raise values.InvalidValue("cannot hold a slash or start with a dot", "Write it like orders or shop.orders.")
    return name


def _read_min_version(section: Section, number: Version | None) -> Version | None:
    oldest = section.get("min_version", values.version)
    if oldest is not None and number is not None and oldest > number:
        message = f"'min_version' {oldest} is above this contract's version, {number}"
        section.report("min_version", message, "Name the oldest version that may still judge a record.")
    return oldest


def _read_framing(section: Section, event: Event) -> Framing:
    framing = section.get("framing", values.member(Framing, {"schemaregistry": "confluent", "raw": "none"}))
    unframed = framing is Framing.NONE or not section.mentions("framing")
    if unframed and event.format is not Format.JSON and not section.mentions("schema"):
        message = f"unframed {event.format} cannot be read without the schema that wrote it"
        section.report("format", message, "Add 'schema' with the path of that file.")
    return framing or Framing.NONE
