"""`validator export`: writes contracts as the files that other tools read.

Start at `command.py`, which has a subcommand for each kind. Each kind has a module or package of its name, except that
the alerts and the Grafana dashboard are in `monitoring/`.
"""

from validator.export.catalogue.index import Entry, Field, Guarantee
from validator.export.catalogue.pages import template_environment
from validator.export.catalogue.site import describe_history
from validator.export.output import json_text as catalogue_json

# The console builds on this package's templates and styles.
CATALOGUE_PACKAGE = "validator.export.catalogue"

__all__ = [
    "CATALOGUE_PACKAGE",
    "Entry",
    "Field",
    "Guarantee",
    "catalogue_json",
    "describe_history",
    "template_environment",
]
