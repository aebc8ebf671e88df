"""`validator init`: drafts a first contract from sample events, a topic, a schema or a Schema Registry subject.

Start at `command.py`. It has `from_files.py` or `from_cluster.py` read the sample, and they pass it to `from_events.py`
or `from_schemas.py`. The result is a `Draft`, which `draft.py` writes as YAML.
"""
