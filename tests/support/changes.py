"""Debezium changes to a table of customers, with what a uniqueness check has to say of them."""

ROWS = """
envelope: debezium
primary_key: [id]
fields:
  - {name: id, type: integer}
  - {name: email, type: string}
"""
UNCHANGED = "__debezium_unavailable_value"


def change(op, row=None, email=None):
    if op == "t":
        return {"op": op}
    return {"op": op, "before" if op == "d" else "after": {"id": row, "email": email}}


# For each case: the unique column, the changes, and which of them pass.
ROW_CASES = {
    "updates and snapshots": ("id", [change(op, 1) for op in "cuur"], [True] * 4),
    "created twice": ("id", [change(op, 1) for op in "cuc"], [True, True, False]),
    "deleted and created again": ("id", [change(op, 1) for op in "cdc"], [True] * 3),
    "truncated and created again": ("id", [change(op, 1) for op in "ctc"], [True] * 3),
    "in Connect's wrapper": ("id", [{"schema": {}, "payload": change(op, 1)} for op in "cuc"], [True, True, False]),
    "another row's value": ("email", [change("c", 1, "a"), change("u", 2, "a")], [True, False]),
    "a value given up": ("email", [change("c", 1, "a"), change("u", 1, "b"), change("c", 2, "a")], [True] * 3),
    "a value left out as unchanged": (
        "email",
        [change("c", 1, "a"), change("u", 1, UNCHANGED), change("u", 2, UNCHANGED), change("c", 3, "a")],
        [True, True, True, False],
    ),
}
