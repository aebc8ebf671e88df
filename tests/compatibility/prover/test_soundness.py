"""No generated event contradicts `compatible`. Set PROOF_SEEDS for a longer run."""

import json
import os
from collections import Counter
from contextlib import suppress
from functools import cache
from random import Random

import pytest

from tests.support.contract_pairs import DIALECTS, pair
from tests.support.field_edits import FORMATS, draw, edited
from validator import ContractError
from validator.compatibility.prover import prove
from validator.contract.model import Format

pytestmark = pytest.mark.slow

SEEDS = int(os.environ.get("PROOF_SEEDS", "40"))
EVENTS = 150
EDITS = 5


def accepted(dialect, writer, reader, seed, strict):
    """Records that the writer accepts. For JSON, some are drawn for the reader, and so have its fields."""
    random, accepts = Random(seed), dialect.acceptor(writer.contract, writer.contract)
    sources = (writer, writer, reader) if writer.contract.format is Format.JSON else (writer,)
    for _ in range(EVENTS):
        event = dialect.event(random.choice(sources).spec, random)
        data = dialect.serialise(
            writer.contract, writer.spec, event if strict else dialect.declared(writer.spec, event)
        )
        if accepts(data):
            yield data


def check(dialect, writer, reader, seed, strict):
    """The direction's status, and the number of events that put it to the test."""
    direction = prove(writer.contract, reader.contract, strict=strict)
    reads = dialect.acceptor(reader.contract, writer.contract)
    context = json.dumps({"seed": seed, "strict": strict, "writer": writer.spec, "reader": reader.spec})
    if direction.status == "compatible":
        records = set(accepted(dialect, writer, reader, seed, strict))
        assert sorted(data for data in records if not reads(data))[:1] == [], context
        # A proof that no event has put to the test does not count towards the share.
        return direction.status if records else "untested", len(records)
    # Some drawn contracts contradict themselves, and are meant to be unknown.
    if any("no valid event" in gap.reason for gap in direction.gaps):
        assert not any(accepted(dialect, writer, reader, seed, strict))
        return "untested", 0
    if direction.status == "incompatible" and writer.contract.format is Format.JSON:
        assert dialect.acceptor(writer.contract, writer.contract)(direction.counterexample), context
        assert not reads(direction.counterexample), context
    return direction.status, 0


@pytest.mark.timeout(5 * SEEDS)
@pytest.mark.parametrize("name", DIALECTS)
def test_no_event_contradicts_a_proof(name):
    dialect, statuses, tried = DIALECTS[name], {True: Counter(), False: Counter()}, 0
    for seed in range(SEEDS):
        pairing = pair(dialect, seed)
        for strict in (True, False):
            for writer, reader in (pairing, pairing[::-1]):
                status, events = check(dialect, writer, reader, seed, strict)
                statuses[strict][str(status)] += 1
                tried += events
    print(f"{name}: strict {dict(statuses[True])}, default {dict(statuses[False])}, {tried} events")
    for counts in statuses.values():
        assert counts["compatible"] >= 0.3 * counts.total()
        assert counts["unknown"] <= 0.1 * counts.total()
    assert tried >= 20 * SEEDS


def edit_pairs(edits, load):
    """For each seed a contract and a few edits of it, as writer and reader both ways round. Some do not load."""
    for seed in range(SEEDS):
        random = Random(seed)
        old = draw(edits, random)
        for new in dict.fromkeys(edited(edits, old, random) for _ in range(EDITS)):
            if new != old and load(old) and load(new):
                yield from ((old, new), (new, old))


@pytest.mark.timeout(5 * SEEDS)
@pytest.mark.parametrize("name", FORMATS)
def test_no_boundary_value_contradicts_the_proof_of_an_edit(name):
    edits, acceptor, statuses, refuted = FORMATS[name], DIALECTS[name].acceptor, Counter(), []

    @cache
    def load(spec):
        with suppress(ContractError):
            return edits.load(spec)

    @cache
    def valid_records(spec):
        return list(filter(acceptor(load(spec), load(spec)), edits.records(spec, load(spec))))

    for writer, reader in edit_pairs(edits, load):
        status = str(prove(load(writer), load(reader), strict=False).status)
        if status == "compatible":
            reads = acceptor(load(reader), load(writer))
            refuted += [(writer, reader, data) for data in valid_records(writer) if not reads(data)][:1]
            status = status if valid_records(writer) else "untested"
        statuses[status] += 1
    print(f"{name}: {dict(statuses)}", *refuted, sep="\n")
    assert refuted == []
    assert statuses["compatible"] >= 0.25 * statuses.total()
    assert statuses["unknown"] <= 0.1 * statuses.total()
