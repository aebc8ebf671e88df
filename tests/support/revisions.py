"""Two versions of a contract written in place, and git repositories that hold them."""

import json
import os
import subprocess
from dataclasses import replace

from typer.testing import CliRunner

from tests.support.contracts import contract_from
from validator import compare
from validator.cli.main import app
from validator.contract.version import Version

NOW = "2026-06-01"


def version(number, body, files=None):
    return replace(contract_from(body, files), version=str(number), number=Version.parse(str(number)))


def revise(old, new, *, to=2, **options):
    """Each is a contract, or the keys of one other than its name and version."""
    old, new = (version(number, it) if isinstance(it, str) else it for number, it in ((1, old), (to, new)))
    return compare(old, new, **{"now": NOW, **options})


def findings_of(report):
    return [(finding.change, finding.field, finding.status) for finding in report.findings]


def field(keys, more=""):
    """A contract body whose first field is `a`, with those keys."""
    return f"fields: [{{name: a, {keys}}}, {{name: id, type: string, required: true}}]\n{more}"


def json_schema(number, schema, more=""):
    return version(number, f"schema: s.json\n{more}", {"s.json": json.dumps(schema)})


def avro(number, *fields, more="", framing="confluent", **record):
    schema = {"type": "record", "name": "Sample", "fields": fields, **record}
    return version(number, f"schema: s.avsc\nframing: {framing}\n{more}", {"s.avsc": json.dumps(schema)})


def proto(number, members, more=""):
    return version(
        number, f"schema: s.proto\n{more}", {"s.proto": f'syntax = "proto3"; message Sample {{ {members} }}'}
    )


def run_check(*arguments):
    """In this process. An error that `main` would print is raised."""
    variables = {"COLUMNS": "120", "FORCE_COLOR": None, "VALIDATOR_BOOTSTRAP_SERVERS": None, "VALIDATOR_CONFIG": None}
    return CliRunner().invoke(app, ["check", *arguments], env=variables, catch_exceptions=False)


def summarised(run):
    """One line for each table of a JSON report: its findings, and after ">" what they affect. "?" marks unknown."""

    def line(table):
        keys = ("change", "field", "status", "severity")
        findings = ", ".join(" ".join(filter(None, map(it.get, keys))) for it in table["findings"])
        affected = " ".join(it["name"] + "?" * (it["status"] == "unknown") for it in table["affected"])
        return f"{table['name']}: {findings}{affected and f' > {affected}'}".strip()

    return set(map(line, json.loads(run.stdout)["contracts"]))


class Repo:
    def __init__(self, root):
        self.root = root
        root.mkdir(exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        command = ("git", *identity, *map(str, arguments))
        return subprocess.run(
            command, cwd=self.root, env=environment, check=True, capture_output=True, text=True
        ).stdout

    def write(self, files):
        """None deletes a file."""
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.unlink()
            else:
                path.write_text(text, encoding="utf-8", newline="")

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Change")


def orders(number, fields="{name: id, type: string}", more="", name="orders"):
    return f"name: {name}\nversion: {number}\nfields: [{fields}]\n{more}"
