"""The names that the ODCS reader and the ODCS exporter share."""

import re

# An ODCS document can hold keys of our own format under this custom property or quality engine.
OWN_PROPERTY = "validator"
# A field keeps its `defaultTimezone` under this extension key, so that `check` sees it change.
DEFAULT_TIMEZONE = "x-default-timezone"

# These `logicalTypeOptions` are our constraints under another name.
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
    """Returns whether a query has a `passed` column, and so already has the form of a `custom_sql` check."""
    return re.search(r'\bas\s+"?passed\b', query, re.IGNORECASE) is not None
