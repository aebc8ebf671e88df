"""The document around the one table that a contract becomes."""

from collections.abc import Mapping

from validator.contract.model import Contract, Owner
from validator.export.odcs.properties import Properties
from validator.export.odcs.quality import Quality
from validator.export.odcs.written import Element, entries, items, own_property, stated
from validator.export.output import Export, yaml_text
from validator.files.documents.nodes import ListNode, Node

_FROM_THE_MODEL = ("name", "dataset", "version", "description", "grain", "owner", "primary_key", "quality")


def as_odcs(contract: Contract, written: Node | None, schema_files: Mapping[str, str]) -> Export:
    """`written` is the contract's file, in our own format. `schema_files` holds the text of each file by its path."""
    own = entries(written, but=_FROM_THE_MODEL)
    fields = None
    if contract.schema is None:
        fields = own.pop("schema") if isinstance(own.get("schema"), ListNode) else None
        fields = own.pop("fields", None) if fields is None else fields
    else:
        # The schema governs, so the properties are only a view of it for other tools.
        files = [{"path": path, "text": text} for path, text in schema_files.items()]
        own.setdefault("fields", None)
        own["embedded"] = stated(bare=contract.bare, unenforced=contract.unenforced, files=files)

    properties = Properties(contract.primary_key)
    listed = properties.listed(contract.shape, fields)
    quality = Quality(contract, properties)
    for check, node in zip(contract.quality, items(entries(written).get("quality")), strict=True):
        quality.add(check, node)

    table = {"name": contract.name, "logicalType": "object", "physicalType": "topic"} | stated(
        description=contract.description,
        dataGranularityDescription=contract.grain,
        properties=listed,
        quality=quality.rules,
    )
    document = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": contract.name,
        "name": contract.name,
        "version": contract.version,
        "status": "active",
        **_team(contract.owner),
        "schema": [table | own_property(own | stated(quality=quality.own))],
        **stated(slaProperties=quality.service_levels),
    }
    return Export(yaml_text(document))


def _team(owner: Owner | None) -> Element:
    if owner is None:
        return {}
    channels = {"email": owner.email, "slack": owner.slack}
    support = [{"channel": channel, "tool": tool} for tool, channel in channels.items() if channel]
    return {"team": {"name": owner.team}} | stated(support=support)
