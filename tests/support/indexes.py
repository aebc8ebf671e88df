"""Helpers for the tests of the console's index."""

from contextlib import contextmanager

from validator.console.index import open_index
from validator.settings.loading import load_settings


def settings_of(incident, **more):
    """Returns the settings that the incident's flags give."""
    flags = {name[2:].replace("-", "_"): value for name, value in zip(*[iter(incident.flags)] * 2, strict=True)}
    return load_settings(flags | more, (), {})


def current(index):
    assert index.refresh(60), index.status()
    return index


@contextmanager
def indexed(incident, path=None, **settings):
    with open_index(settings_of(incident, **settings), path) as index:
        yield current(index)


def counts_of(index, name):
    row = current(index).stream(name)
    return row.open, row.replayed, row.discarded
