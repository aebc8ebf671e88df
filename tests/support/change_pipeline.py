"""Copies a PostgreSQL table through Debezium, the gate and a JDBC sink into a second table."""

import json

import psycopg
from psycopg.rows import dict_row

from tests.support.connect import AVRO_CONVERTER, JSON_CONVERTER
from tests.support.ports import LOOPBACK
from tests.support.postgres import PASSWORD


def json_converters():
    return {f"{part}.converter": JSON_CONVERTER for part in ("key", "value")}


def avro_converters(apicurio):
    """Apicurio's converter, set to write Confluent's framing with the ids of its Confluent API."""
    options = {
        "": AVRO_CONVERTER,
        ".apicurio.registry.url": f"{apicurio}/apis/registry/v2",
        ".apicurio.registry.auto-register": "true",
        ".apicurio.registry.as-confluent": "true",
        ".apicurio.registry.use-id": "contentId",
        ".apicurio.registry.headers.enabled": "false",
    }
    return {f"{part}.converter{name}": value for part in ("key", "value") for name, value in options.items()}


class ChangePipeline:
    """The table `orders` is the source, and `copy` the sink's. Each pipeline has a database and topics of its own.

    `flags` go to the gate and to every quarantine command, so a test can try any stream setting.
    """

    def __init__(self, kafka, connect, postgres_port, columns, contracts, converters, flags=()):
        self.kafka, self.connect, self._port, self._converters = kafka, connect, postgres_port, converters
        self._prefix = kafka.name("shop")
        self._database = self._prefix.replace("-", "_").replace(".", "_")
        self.source, self.group = f"{self._prefix}.public.orders", kafka.name("gate")
        self.valid, self.quarantine = f"{self._prefix}.orders", f"{self._prefix}.quarantine"
        # Kafka orders records only within a partition, and a truncate has no key.
        kafka.create(self.source)
        self.flags = [
            *("--bootstrap-servers", kafka.bootstrap_servers, "--contracts", contracts, *flags),
            *("--source", self.source, "--valid", self.valid, "--quarantine", self.quarantine),
        ]
        self._connectors = []
        with self._open("postgres") as server:
            server.execute(f"CREATE DATABASE {self._database}")
        self._session = self._open(self._database)
        self.execute(f"CREATE TABLE orders ({columns})", f"CREATE TABLE copy ({columns})")

    def close(self):
        for name in self._connectors:
            self.connect.remove(name)
        self._session.close()

    def execute(self, *statements):
        for statement in statements:
            self._session.execute(statement)

    def rows(self, table):
        """Returns each row by its id, with the values as PostgreSQL writes them in JSON."""
        found = self._session.execute(f"SELECT id, to_jsonb(it)::text AS content FROM {table} it")
        return {row["id"]: json.loads(row["content"], parse_float=str) for row in found}

    def start_source(self):
        """Starts Debezium, and waits until it has sent its snapshot."""
        self._add(
            "source",
            {
                "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
                "database.hostname": LOOPBACK,
                "database.port": self._port,
                "database.user": "audit",
                "database.password": PASSWORD,
                "database.dbname": self._database,
                "plugin.name": "pgoutput",
                "slot.name": self._database,
                "topic.prefix": self._prefix,
                "table.include.list": "public.orders",
                "publication.autocreate.mode": "filtered",
                "schema.name.adjustment.mode": "avro",
                # By default Debezium leaves truncates out.
                "skipped.operations": "none",
                "poll.interval.ms": 50,
            },
        )
        self.wait_for_changes(len(self.rows("orders")))

    def stop(self, role):
        """Stops the "source" or the "sink"."""
        self._connectors.remove(name := f"{self._prefix}-{role}")
        self.connect.remove(name)

    def start_sink(self):
        self._add(
            "sink",
            {
                "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
                "topics": self.valid,
                "consumer.override.isolation.level": "read_committed",
                "connection.url": f"jdbc:postgresql://{LOOPBACK}:{self._port}/{self._database}",
                "connection.username": "audit",
                "connection.password": PASSWORD,
                "collection.name.format": "copy",
                "insert.mode": "upsert",
                "primary.key.mode": "record_key",
                "delete.enabled": "true",
                "truncate.enabled": "true",
            },
        )

    def wait_for_changes(self, count):
        """Waits until the source topic has had `count` records in all."""
        self.connect.wait_until(lambda: self.kafka.end_offsets(self.source)[0] >= count, f"{count} change events")

    def settle(self, gate):
        """Waits until the gate has read the whole source, and the sink the whole valid topic."""
        kafka, sink = self.kafka, f"{self._prefix}-sink"
        gate.wait_until(lambda: kafka.committed(self.group, self.source) == kafka.end_offsets(self.source), "the gate")
        if sink in self._connectors:
            last = kafka.read(self.valid)[-1].offset
            self.connect.wait_until(lambda: kafka.committed(f"connect-{sink}", self.valid).get(0, 0) > last, "the sink")

    def _add(self, role, config):
        self.connect.add(name := f"{self._prefix}-{role}", config | self._converters)
        self._connectors.append(name)

    def _open(self, database):
        where = {"host": LOOPBACK, "port": self._port, "user": "audit", "password": PASSWORD, "dbname": database}
        return psycopg.connect(**where, autocommit=True, row_factory=dict_row)
