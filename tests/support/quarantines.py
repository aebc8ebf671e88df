"""Helpers for the tests of the quarantine commands."""

import json
from collections import Counter

from confluent_kafka import TopicPartition
from typer.testing import CliRunner

from tests.support.topics import Record
from tests.support.waiting import wait_until
from validator.cli.main import app
from validator.gate.quarantine_headers import Evidence, Origin, write_evidence
from validator.quarantine.storage.records import QuarantinedRecord
from validator.verdict import Code, Violation

PAYMENTS = """
owner: {team: billing, slack: "#billing"}
additional_fields: reject
fields:
  - {name: id, type: integer, required: true}
  - {name: amount, type: decimal, required: true, constraints: {minimum: 0}}
  - {name: fee, type: decimal}
  - {name: note, type: string, pii: false, constraints: {max_length: 5}}
  - {name: email, type: string, pii: true, constraints: {format: email}}
rules:
  - {name: fee_within_amount, check: event.fee <= event.amount}
consumers:
  - {name: revenue, reads: [amount]}
  - {name: mailer, reads: [email]}
"""
FIX = ("--set", "amount=double(raw.amount)")
NOT_A_NUMBER = Violation(Code.TYPE, "/amount", "expected a number, found a string")


def payment(number, amount=1, **more):
    return json.dumps({"id": number, "amount": amount, **more}).encode()


def quarantined(value=b"{}", *, key=None, headers=(), at=(0, 0), time=1000, violations=(NOT_A_NUMBER,)):
    """Builds a record as the commands see it, without a broker."""
    evidence = Evidence(Origin("raw", *at, time), "sample", "1.0.0", "billing", tuple(violations), len(violations))
    return QuarantinedRecord(0, 0, 5000, key, value, headers, evidence)


class Incident:
    """A stream on real Kafka, whose gate and quarantine commands are run through the command line."""

    def __init__(self, kafka, folder, partitions=1, *, contract=PAYMENTS, source=None, valid=None, quarantine=None):
        self.kafka, self.folder, self.partitions = kafka, folder, partitions
        self.source = kafka.topic("source", partitions, source)
        self.valid = kafka.topic("valid", partitions, valid)
        self.quarantine = kafka.topic("quarantine", partitions, quarantine)
        self.ledger = f"{self.quarantine}.ledger"
        self.write_contract(1, contract)
        self.flags = [
            *("--bootstrap-servers", kafka.bootstrap_servers, "--contracts", str(folder)),
            *("--source", self.source, "--valid", self.valid, "--quarantine", self.quarantine),
        ]
        self._planted = Counter()

    def write_contract(self, version, body):
        (self.folder / f"{version}.yaml").write_text(f"name: payments\nversion: {version}\n{body}")

    def send(self, records, *flags):
        """Writes the records to the source, and runs the real gate over them."""
        self.kafka.produce(self.source, records)
        quick = ("-X", "consumer.fetch.wait.max.ms=20", "-X", "consumer.heartbeat.interval.ms=100")
        result = self._invoke("run", *self.flags, "--exit-at-end", "--log-level", "error", *quick, *flags)
        assert result.exit_code == 0

    def plant(self, count, *, time=1_700_000_000_000, omitted=(), source=None):
        """Writes payments whose amount is text straight to the quarantine, which is quicker than running the gate."""
        records = []
        for _ in range(count):
            number = self._planted.total()
            partition = number % self.partitions
            origin = Origin(source or self.source, partition, self._planted[partition], time + number)
            self._planted[partition] += 1
            evidence = Evidence(origin, "payments", "1.0.0", "billing", (NOT_A_NUMBER,), 1, omitted)
            records.append(Record(payment(number, "1.5"), b"%d" % number, write_evidence((), evidence), partition))
        self.kafka.produce(self.quarantine, records)

    def reset(self, to):
        assert self._invoke("reset", *self.flags, "--to", to).exit_code == 0

    def expire(self, topic, before=None):
        """Deletes the start of partition 0, as retention does."""
        place = TopicPartition(topic, 0, self.kafka.end_offsets(topic)[0] if before is None else before)
        for answer in self.kafka.admin.delete_records([place]).values():
            answer.result()

    def delete(self, topic):
        admin = self.kafka.admin
        admin.delete_topics([topic])[topic].result()
        wait_until(lambda: topic not in admin.list_topics(timeout=10).topics)

    def command(self, name, *arguments):
        return self._invoke("quarantine", name, *self.flags, *arguments)

    def report(self, name, *arguments):
        return json.loads(self.command(name, "--format", "json", *arguments).stdout)

    def lines(self, *arguments):
        return list(map(json.loads, self.command("show", "--format", "json", *arguments).stdout.splitlines()))

    def counts(self):
        report = self.report("summary")
        return {state: report[state] for state in ("open", "replayed", "discarded")}

    def replayed(self):
        return [record for record in self.kafka.read(self.valid) if record.header("validator.replayed")]

    def replayed_ids(self):
        return sorted(json.loads(record.value)["id"] for record in self.replayed())

    def independent_counts(self):
        """Counts the records in each state from the topics alone, with none of the product's code."""
        sent = {record.header("validator.replayed").decode() for record in self.replayed()}
        entries = [json.loads(record.value) for record in self.kafka.read(self.ledger)]
        discarded = {
            f"{entry['topic']}:{entry['partition']}:{offset}"
            for entry in entries
            if entry["closure"]["state"] == "discarded"
            for offset, _ in entry["records"]
        }
        counts = dict.fromkeys(("open", "replayed", "discarded"), 0)
        for record in self.kafka.read(self.quarantine):
            parts = (record.header(f"validator.source.{part}").decode() for part in ("topic", "partition", "offset"))
            position = ":".join(parts)
            counts["replayed" if position in sent else "discarded" if position in discarded else "open"] += 1
        return counts

    def _invoke(self, *arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, env={"COLUMNS": "200"})
