"""Faults that keep a contract or a writer's schema from the gates for a while."""

import re
import signal

from tests.chaos.faults.moments import halt
from tests.chaos.launcher import Step
from tests.chaos.rig import Rig
from tests.support.schema_registry import error

_PAUSED = re.compile("stream paused.*registry", re.IGNORECASE)


def reload(rig: Rig, *, records_first: bool) -> str:
    """With `records_first`, records name the new version before any gate has it."""
    version = rig.load.version + 1
    marks = {gate: gate.log.stat().st_size for gate in rig.gates}

    def all_logged(text: str) -> bool:
        return all(text in gate.log_since(mark) for gate, mark in marks.items())

    if records_first:
        rig.load.version = version
        rig.until(lambda: all_logged("stream paused"), "the gates to wait for the version")
    rig.write_contract(version)
    rig.load.version = version
    rig.until(lambda: all_logged(f'"{version}"]'), "the gates to reload")
    return f"every gate {'waited for, and ' if records_first else ''}took up version {version}, which records now need"


def registry_outage(rig: Rig, *, refuses_connections: bool) -> str:
    """Records of a new schema arrive while the registry is down, or answers 503. One gate also loses its cache."""
    registry, schema_id = rig.registry, rig.register_schema()
    victim, _ = halt(rig, Step.READY)
    marks = {gate: gate.log.stat().st_size for gate in rig.gates}
    if refuses_connections:
        registry.stop()
    else:
        registry.interfere = lambda _: error(503, 50003)
    try:
        assert victim.kill() == -signal.SIGKILL
        rig.load.schema_id = schema_id
        rig.start(victim)
        rig.until(lambda: all(_PAUSED.search(it.log_since(at)) for it, at in marks.items()), "the gates to pause")
        ends = [(rig.source, *end) for end in rig.until(lambda: rig.brokers.ends(rig.source), "offsets").items()]
        assert not rig.until(lambda: [rig.has_committed(ends)], "offsets")[0]
    finally:
        registry.interfere = lambda _: None
        if refuses_connections:
            registry.start()
    return f"every gate paused for the registry, {victim.name} after a SIGKILL, and schema {schema_id}'s records waited"
