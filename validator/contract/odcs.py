"""What the ODCS reader and writer must agree on."""

import re

# The custom property, and the quality engine, under which an ODCS document speaks our own format.
OWN_PROPERTY = "validator"
# The extension key under which a field keeps its `defaultTimezone`, so that `check` sees it change.
DEFAULT_TIMEZONE = "x-default-timezone"

# The `logicalTypeOptions` that are constraints of ours under another name.
OPTION_CONSTRAINTS = {
    "minimum": "minimum",
    "maximum": "maximum",
    "exclusiveMinimum": "exclusive_minimum",
    "exclusiveMaximum": "exclusive_maximum",
    "multipleOf": "multiple_of",
    "minLength": "min_length",
    "maxLength": "max_length",
    "pattern": "pattern",
    "minItems": "min_items",
    "maxItems": "max_items",
    "uniqueItems": "unique_items",
    "minProperties": "min_items",
    "maxProperties": "max_items",
}


def answers_as_passed(query: str) -> bool:
    """Whether a query that must be true already has the form of a `custom_sql` check."""
    return re.search(r'\bas\s+"?passed\b', query, re.IGNORECASE) is not None
