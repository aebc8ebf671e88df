"""Contracts written in place, for tests that are about what a contract does."""

import tempfile
from pathlib import Path

from validator import load_contract
from validator.files.documents.nodes import to_data
from validator.files.documents.parsing import parse_nodes

ORDERS = Path(__file__).parents[2] / "contracts" / "orders" / "1.yaml"
ORDER = (
    b'{"event_id":"6f9619ff-8b86-d011-b42d-00c04fc964ff","customer_id":7,"email":"a@example.com","status":"paid",'
    b'"currency":"EUR","total":20,"discount":1.5,"created_at":"2025-03-01T08:00:00Z","coupon":null,'
    b'"updated_at":"2025-03-01T08:00:01Z","address":{"street":"1 Elm","city":"Lyon","zip":"69001","country":"FR"},'
    b'"items":[{"sku":"SKU-00001","qty":2,"price":10.0}]}'
)


def contract_from(body, files=None):
    """Loads version 1 of a contract whose other keys are `body`; `files` maps names to text beside it."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {"contract.yaml": f"name: sample\nversion: 1\n{body}", **(files or {})}.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        return load_contract(Path(folder, "contract.yaml"))


def faults(verdict):
    return [(violation.code, violation.path) for violation in verdict.violations]


def parse_data(text, file):
    return to_data(parse_nodes(text, file))
