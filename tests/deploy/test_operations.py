"""The manual's permissions on a broker that enforces them, and its settings for hosted Kafka services."""

import gc
import re
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AclBindingFilter, AclOperation, AclPermissionType, ResourcePatternType, ResourceType

from tests.support.acls import set_acl
from tests.support.cluster import local_cluster
from tests.support.manual import page
from tests.support.patterns import Family, paused_for, wait_for
from tests.support.topics import Kafka
from validator.settings.loading import load_settings

pytestmark = pytest.mark.slow

SERVICES = dict(re.findall(r"(?s)## ([^\n]+)(?:(?!## ).)*?```yaml\n(.*?)```", page("reference/kafka-services.md")))
PERMISSIONS = page("guides/production.md")
HEADING, _, *ROWS = (
    [cell.strip() for cell in line.split("|")[1:-1]]
    for line in re.search(r"^\| For \|.*?\n\n", PERMISSIONS, re.DOTALL | re.MULTILINE)[0].strip().splitlines()
)
OPERATIONS = [re.sub(r"(?<=.)([A-Z])", r"_\1", name).upper() for name in HEADING[1:]]
CONTRACT = "name: counts\nversion: {}\nfields: [{{name: n, type: integer, required: true}}]\n"
CHECK = "quality: [{type: row_count, min: 1}]\n"

STREAM = "--contracts=1.yaml --source={source} --valid={valid} --quarantine={quarantine}"
RUN = f"run {STREAM} --exit-at-end --create-topics"
DISCARD = f"quarantine discard {STREAM} --all --reason=test"
REGISTER = "register 1.yaml 2.yaml --registry=kafka:{registry}"
# For each row in turn: what an administrator has done, and what the row's user then does.
STORIES = [
    ([RUN], [f"reset {STREAM} --to=earliest", f"run {STREAM} --exit-at-end"]),
    ([], [RUN, f"{RUN.replace('--source', '--pattern')} --group={{group}}"]),
    ([], ["run --contracts=1.yaml --source={source} --mode=observe --exit-at-end"]),
    ([RUN, DISCARD], [f"quarantine summary {STREAM}", f"quarantine show {STREAM}"]),
    ([RUN], [DISCARD]),
    ([RUN], [f"quarantine replay {STREAM} --set=n=2"]),
    ([RUN, DISCARD], [f"quarantine purge {STREAM}"]),
    ([], [REGISTER, "withdraw counts 2 --reason=test --registry=kafka:{registry}"]),
    ([REGISTER], ["versions --registry=kafka:{registry}"]),
    (
        [RUN, DISCARD],
        [f"move-consumer {{consumer group}} {STREAM}", f"move-consumer {{consumer group}} {STREAM} --back"],
    ),
    (
        [],
        [
            "audit audited.yaml kafka:{source}",
            "init kafka:{source}",
            "check 1.yaml 2.yaml --traffic=kafka:{source}",
            "scan --contracts=1.yaml --pattern={source}",
        ],
    ),
]


@pytest.fixture(scope="module")
def broker():
    # The operator serves all rows, since each has topics of its own.
    with local_cluster(users=["operator", "gate"]) as broker:
        yield broker
        # A client that outlived the broker would go on complaining of it.
        gc.collect()


def grant(kafka, row, names):
    for operation, cell in zip(OPERATIONS, row[1:], strict=True):
        for cell_entry in filter(None, cell.split(", ")):
            whose, _, lesser = cell_entry.removesuffix(")").partition(" (only ")
            kind = {"group": "GROUP", "id": "TRANSACTIONAL_ID"}.get(whose.split()[-1], "TOPIC")
            pattern = ResourcePatternType.PREFIXED if whose == "gate id" else ResourcePatternType.LITERAL
            set_acl(kafka, "operator", kind, names[whose], lesser.upper() or operation, pattern=pattern)


@pytest.mark.kafka
@pytest.mark.parametrize(("row", "story"), list(zip(ROWS, STORIES, strict=True)), ids=[row[0] for row in ROWS])
def test_a_rows_permissions_are_enough(row, story, broker, validator, tmp_path):
    for file, text in {"1": CONTRACT.format(1), "2": CONTRACT.format(2), "audited": CONTRACT.format(1) + CHECK}.items():
        (tmp_path / f"{file}.yaml").write_text(text)
    with closing(Kafka(broker.bootstrap_servers, broker.client_settings())) as kafka:
        source, quarantine = kafka.topic("source"), kafka.name("quarantine")
        names = {"source": source, "valid": kafka.name("valid"), "quarantine": quarantine}
        names |= {"registry": kafka.name("registry"), "ledger": f"{quarantine}.ledger"}
        names |= {"checkpoints": f"{names['valid']}.checkpoints"}
        names |= {"group": f"validator.{source}", "observer group": f"validator.{source}.observe"}
        names |= {"gate id": f"validator.{source}.", "ledger id": f"validator.{quarantine}.ledger"}
        kafka.produce(source, [b'{"n": 1}', b"{}"])
        names["consumer group"] = kafka.name("billing")
        with closing(kafka.consumer({"group.id": names["consumer group"]})) as consumer:
            consumer.commit(offsets=[TopicPartition(source, 0, 1)], asynchronous=False)
        grant(kafka, row, names)

        for user, commands in zip(("admin", "operator"), story, strict=True):
            login = [f"-X{name}={value}" for name, value in broker.client_settings(user).items()]
            for command in commands:
                done = validator(
                    *command.format(**names).split(), f"--bootstrap-servers={broker.bootstrap_servers}", *login
                )
                # A scan finds the invalid record.
                assert done.code == command.startswith("scan"), f"{command}\n{done.out}{done.err}"
                assert "denied" not in done.err


@pytest.mark.kafka
def test_a_withdrawn_permission_pauses_only_its_topic_of_a_pattern_until_it_is_back(broker, tmp_path, start_validator):
    with closing(Kafka(broker.bootstrap_servers, broker.client_settings())) as kafka:
        for kind in ("TOPIC", "GROUP", "TRANSACTIONAL_ID"):
            set_acl(kafka, "gate", kind, "*", "ALL")
        family = Family(kafka, tmp_path, start_validator, kafka_properties=broker.client_settings("gate"))
        streams = healthy, unreadable, unwritable = [family.add(name, 7) for name in ("healthy", "read", "write")]
        gate = family.start()
        wait_for(gate, *streams)

        set_acl(kafka, "gate", "TOPIC", unreadable.source, "READ", AclPermissionType.DENY)
        set_acl(kafka, "gate", "TOPIC", unwritable.valid, "WRITE", AclPermissionType.DENY)
        for stream in streams:
            stream.send(7)
        paused_for(gate, unreadable, f"Read on topic '{unreadable.source}'")
        paused_for(gate, unwritable, f"Write on topic '{unwritable.valid}'")
        healthy.send(7)
        wait_for(gate, healthy)

        denials = (ResourceType.TOPIC, None, ResourcePatternType.ANY, None, None, AclOperation.ANY)
        (deletion,) = kafka.admin.delete_acls([AclBindingFilter(*denials, AclPermissionType.DENY)]).values()
        deletion.result(30)
        wait_for(gate, *streams)
        assert gate.stop() == 0
        for stream in streams:
            stream.assert_exactly_once()


@pytest.mark.parametrize("service", ["Confluent Cloud", "Amazon MSK", "Azure Event Hubs"])
def test_a_services_settings_are_accepted(service, tmp_path):
    (file := tmp_path / "gate.yaml").write_text(SERVICES[service])
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", SERVICES[service]), "made-up")
    flags = {"config": str(file), "contracts": "contracts", "source": "orders", "mode": "observe"}

    assert load_settings(flags, [], variables).kafka["sasl.mechanism"]
