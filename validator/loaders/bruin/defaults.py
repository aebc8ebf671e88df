"""Applies the `default` section of a pipeline.yml to the definition of one of its assets."""

from dataclasses import replace

from validator.errors import ContractError
from validator.files.documents.nodes import ListNode, MapNode, Node, ScalarNode, is_null
from validator.loaders.native.section import peek
from validator.loaders.sources import Sources

# These say which asset it is, so Bruin takes no default for them.
_OWN_KEYS = ("name", "uri")


def with_defaults(definition: Node, pipeline: str | None, sources: Sources) -> Node:
    """Fills in what the asset leaves out. Its lists, such as `tags` and `columns`, gain the entries that they lack."""
    try:
        root = sources.read_nodes(pipeline) if pipeline else None
    except ContractError:
        # A pipeline.yml that is broken in a commit cannot be corrected there, and the asset must still be compared.
        if sources.is_history:
            return definition
        raise
    defaults = root.entries.get("default") if isinstance(root, MapNode) else None
    if not isinstance(defaults, MapNode):
        return definition
    shared = {key: it for key, it in defaults.entries.items() if key not in _OWN_KEYS}
    return _merged(definition, replace(defaults, entries=shared))


def _merged(own: Node | None, default: Node) -> Node:
    if own is None or is_null(own):
        return default
    if isinstance(own, MapNode) and isinstance(default, MapNode):
        filled = {key: _merged(own.entries.get(key), it) for key, it in default.entries.items()}
        return MapNode(own.place, own.entries | filled, default.key_places | own.key_places)
    if isinstance(own, ListNode) and isinstance(default, ListNode):
        by_name = {name: it for it in default.items if (name := _name_of(it))}
        items = [_merged(it, by_name[name]) if (name := _name_of(it)) in by_name else it for it in own.items]
        names = set(map(_name_of, own.items))
        return ListNode(own.place, [*items, *(it for name, it in by_name.items() if name not in names)])
    return own


def _name_of(entry: Node) -> str:
    """Returns what tells one entry of a list from the others."""
    if isinstance(entry, ScalarNode):
        return entry.text
    return next(filter(None, (peek(entry, key) for key in ("name", "asset", "uri", "extends", "query"))), "")
