from msgspec import Raw
from msgspec.msgpack import Ext, encode

# A serialiser that had decoded these would write them differently.
KEPT = {"wide": Raw(b"\xd3" + bytes(8)), "single": Raw(b"\xca\x3d\xcc\xcc\xcd"), "ext": Ext(5, b"a"), 7: float("nan")}


def test_records_are_gated_shown_repaired_and_replayed(new_incident):
    fields = "[{name: id, type: integer}, {name: amount, type: number, constraints: {minimum: 0}}]"
    incident = new_incident(contract=f"format: msgpack\nfields: {fields}")
    good, bad, fixed = (encode({"id": 1, "amount": amount, **KEPT}) for amount in (1.5, -2.5, 2.5))
    incident.send([good, bad, b"\xc1"])
    assert [line["event"]["amount"] for line in incident.lines("--unmask", "--where", "raw.amount < 0")] == [-2.5]

    incident.command("replay", "--set", "amount=-raw.amount")

    assert [record.value for record in incident.kafka.read(incident.valid)] == [good, fixed]
    assert incident.counts() == {"open": 1, "replayed": 1, "discarded": 0}
