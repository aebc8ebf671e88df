"""The names that the ODCS reader and the ODCS exporter share."""

import re

from validator.contract.json_schema import CONSTRAINT_KEYWORDS

# An ODCS document can hold keys of our own format under this custom property or quality engine.
OWN_PROPERTY = "validator"
# A field keeps its `defaultTimezone` under this extension key, so that `check` sees it change.
DEFAULT_TIMEZONE = "x-default-timezone"
# A field whose logical type is left to the Avro writer lists the Avro types that it may have under this key.
AVRO_TYPES = "x-avro-types"

# These `logicalTypeOptions` are our constraints under another name.
OPTION_CONSTRAINTS = {
    keyword: name for names in CONSTRAINT_KEYWORDS.values() for keyword, name in names.items() if name != "format"
}


def answers_as_passed(query: str) -> bool:
    """Returns whether a query has a `passed` column, and so already has the form of a `custom_sql` check."""
    return re.search(r'\bas\s+"?passed\b', query, re.IGNORECASE) is not None
