"""Says in CEL what Bruin's policy.yml says: its built-in rules, its selectors and its simpler custom rules."""

import json
import re

# For each of Bruin's rules that one of ours matches, the name of ours and a hint. These apply to every contract.
SAME_AS = {
    "asset-has-owner": ("has-owner", "Add 'owner'."),
    "asset-has-description": ("has-description", "Add 'description'."),
    "asset-has-columns": ("has-fields", "Add 'columns'."),
    "asset-has-primary-key": ("has-primary-key", "Give a column 'primary_key: true'."),
    "asset-has-checks": ("has-checks", "Add 'checks' to a column, or 'custom_checks'."),
}
IS_ASSET = "'x-bruin' in contract.extensions"

# These rules apply only to Bruin assets. Each has a CEL check, a message for when that fails, and a hint.
FOR_ASSETS = {
    "asset-has-tags": ("size(contract.tags) > 0", "it has no tag", "Add 'tags'."),
    "asset-name-is-lowercase": (r"!contract.name.matches('\\p{Lu}')", "its name has a capital letter", "Rename it."),
    "asset-name-is-schema-dot-table": (
        "contract.name.matches('^[^.]+[.][^.]+$')",
        "its name is not schema.table",
        "Rename it.",
    ),
    "column-has-description": (
        "contract.fields.all(f, f.description != '')",
        "a column has no description",
        "Give each column a 'description'.",
    ),
}
# These rules are about the pipeline, the warehouse or Bruin's own idea of a good name, so only Bruin can run them.
LEFT_TO_BRUIN = (
    *("column-has-type", "column-name-is-snake-case", "column-name-is-camel-case", "column-type-is-valid-for-platform"),
    *("description-must-not-be-placeholder", "asset-has-no-cross-pipeline-dependencies", "query-matches-columns"),
    *("pipeline-has-notifications", "pipeline-has-retries", "pipeline-has-start-date", "pipeline-has-metadata-push"),
)
SELECTORS = ("path", "pipeline", "asset", "tag")

_WORDS = {
    "asset.Name": "contract.name",
    "asset.Description": "contract.description",
    "asset.Tags": "contract.tags",
    "asset.Owner": "contract.owner.team",
    "asset.Columns": "contract.fields",
    "pipeline.Name": "contract.pipeline",
    "len": "size",
    "and": "&&",
    "or": "||",
}
_TEXT = r""""[^"\\]*"|'[^'\\]*'"""
_TOKEN = re.compile(rf"\s+(startsWith|endsWith|contains|matches)\s+({_TEXT})|{_TEXT}|[\w.]+")


def selector_in_cel(key: str, pattern: str) -> str:
    """A tag may match in part. Any other pattern must match the whole path or name."""
    if key == "tag":
        return f"contract.tags.exists(t, t.matches({json.dumps(pattern, ensure_ascii=False)}))"
    whole = json.dumps(f"^{pattern.removeprefix('^').removesuffix('$')}$", ensure_ascii=False)
    return f"contract.{'name' if key == 'asset' else key}.matches({whole})"


def criteria_in_cel(criteria: str) -> str:
    """Rewrites the words in which Bruin's expression language differs from CEL. The result may not be valid CEL."""
    return _TOKEN.sub(lambda it: f".{it[1]}({it[2]})" if it[1] else _WORDS.get(it[0], it[0]), criteria)
