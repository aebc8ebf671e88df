"""The error of a move that cannot be exact, and the wording of its likely cause."""

from validator.errors import Problem, UsageError
from validator.kafka.admin import Topic
from validator.move_consumer.alignment import NoExactOffset

AT_A_STANDSTILL = "Pause the producers, wait until there is no lag, and set the group to the end of the other topic."


class Refusal(UsageError):
    def __init__(self, message: str, hint: str) -> None:
        super().__init__(Problem(None, message, f"{hint} Nothing was changed."))


def describe_difference(
    difference: NoExactOffset, source: Topic, valid: Topic, *, trimmed: set[str], at_least_once: bool
) -> str:
    """Says which record is missing, and why. `trimmed` names the topics whose partition has lost its first records."""
    if difference.source_offset is None:
        what = f"'{source.name}' lacks the original of offset {difference.valid_offset} of '{valid.name}'"
    else:
        what = f"'{valid.name}' lacks offset {difference.source_offset} of '{source.name}' where it belongs"
    if compacted := [topic.name for topic in (source, valid) if topic.compacted]:
        cause = f"Compaction may have removed records from {' or '.join(map(repr, compacted))}"
    elif difference.source_offset is None and source.name in trimmed:
        cause = f"Retention has removed it from '{source.name}'"
    elif difference.valid_offset is None and valid.name in trimmed:
        cause = f"Retention has removed it from '{valid.name}'"
    elif difference.valid_offset is None:
        cause = "The gate started at a later record, or retention has removed it from the quarantine"
    elif at_least_once:
        cause = "At-least-once delivery may have repeated records"
    else:
        cause = (
            "The stream was reset, retention has removed the record from the quarantine, "
            f"or another producer writes to '{valid.name}'"
        )
    return f"{what}. {cause}"
