"""Any headers are called foreign or read as a quarantine block, and a block that was read can be written again."""

from tests.fuzz.target import Target
from validator.gate.quarantine_headers import Evidence, ForeignRecord, Origin, Part, read_evidence, write_evidence
from validator.verdict import Code, Severity, Violation

_VIOLATIONS = (Violation(Code.REQUIRED, "/a", "absent"), Violation(Code.RULE, "", "é", Severity.WARNING, "r"))
_SAMPLE = Evidence(Origin("orders", 0, 12, 1700), "orders", "1.0.0", "checkout", _VIOLATIONS, 2, (Part.KEY,))


def run(data: bytes) -> bool:
    """A line is `name=value`, or a name alone for a null value."""
    lines = (line.partition(b"=") for line in data.split(b"\n"))
    headers = [(name.decode(errors="replace"), value if sign else None) for name, sign, value in lines]
    try:
        own, evidence = read_evidence(headers)
    except ForeignRecord:
        return False
    assert own == headers[: len(own)]
    # The input, block and all, now stands for what a producer sent.
    kept, again = read_evidence(write_evidence(headers, evidence))
    assert (kept, again.origin, again.total) == (headers, evidence.origin, evidence.total)
    assert read_evidence(write_evidence(None, again))[1] == again
    return True


TARGET = Target(
    run,
    [b"\n".join(name.encode() + b"=" + value for name, value in write_evidence([("trace", b"1")], _SAMPLE))],
    [b"validator.format=1\n", b"\\ud800", b"1e999", b"null", b"[[[["],
)
