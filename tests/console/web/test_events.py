from tests.support.quarantines import quarantined
from validator.console.web.events import lines
from validator.quarantine import Masked, ShownRecord, State
from validator.verdict import Code, Violation


def laid_out(event, *violations):
    return lines(ShownRecord(quarantined(violations=violations), State.OPEN, None, event, False))


def test_failing_and_absent_fields_are_marked():
    event = {"a/b": [1, "x"], "fine": {"n": 1}, "email": Masked("***")}
    found = laid_out(event, Violation(Code.TYPE, "/a~1b/1", "no number"), Violation(Code.REQUIRED, "/id", "none"))

    assert [(it.name, it.text, *it.notes) for it in found] == [
        *(("", "{"), ('"a/b"', "["), ("", "1"), ("", '"x"', "no number"), ("", "]")),
        *(('"fine"', '{"n": 1}'), ('"email"', "***"), ('"id"', "(absent)", "none"), ("", "}")),
    ]


def test_a_long_event_is_cut_but_keeps_its_failing_field():
    found = laid_out({"items": list(range(5000))}, Violation(Code.RANGE, "/items/4000", "too large"))

    assert len(found) < 400
    assert [it.text for it in found if it.notes] == ["4000"]
