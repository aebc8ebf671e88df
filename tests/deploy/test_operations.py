"""docs/operations.md: its permissions on a broker that enforces them, and its settings for Kafka services."""

import gc
import re
from contextlib import closing

import pytest
from confluent_kafka.admin import ResourcePatternType

from tests.support.acls import set_acl
from tests.support.cluster import local_cluster
from tests.support.paths import ROOT
from tests.support.topics import Kafka
from validator.settings.loading import load_settings

pytestmark = pytest.mark.slow

MANUAL = (ROOT / "docs" / "operations.md").read_text()
SERVICES = dict(re.findall(r"### ([^\n]+).*?```yaml\n(.*?)```", MANUAL, re.DOTALL))
HEADING, _, *ROWS = (
    [cell.strip() for cell in line.split("|")[1:-1]]
    for line in re.search(r"^\| For \|.*?\n\n", MANUAL, re.DOTALL | re.MULTILINE)[0].strip().splitlines()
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
    ([], [RUN]),
    ([], ["run --contracts=1.yaml --source={source} --mode=observe --exit-at-end"]),
    ([RUN, DISCARD], [f"quarantine summary {STREAM}", f"quarantine show {STREAM}"]),
    ([RUN], [DISCARD]),
    ([RUN], [f"quarantine replay {STREAM} --set=n=2"]),
    ([RUN, DISCARD], [f"quarantine purge {STREAM}"]),
    ([], [REGISTER, "withdraw counts 2 --reason=test --registry=kafka:{registry}"]),
    ([REGISTER], ["versions --registry=kafka:{registry}"]),
    ([], ["audit audited.yaml kafka:{source}", "init kafka:{source}", "check 1.yaml 2.yaml --traffic=kafka:{source}"]),
]


@pytest.fixture(scope="module")
def broker():
    # One user serves all rows, since each has topics of its own.
    with local_cluster(users=["operator"]) as broker:
        yield broker
        # A client that outlived the broker would go on complaining of it.
        gc.collect()


def grant(kafka, row, names):
    for operation, cell in zip(OPERATIONS, row[1:], strict=True):
        for whose in filter(None, cell.split(", ")):
            kind = {"group": "GROUP", "id": "TRANSACTIONAL_ID"}.get(whose.split()[-1], "TOPIC")
            pattern = ResourcePatternType.PREFIXED if whose == "gate id" else ResourcePatternType.LITERAL
            set_acl(kafka, "operator", kind, names[whose], operation, pattern=pattern)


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
        grant(kafka, row, names)

        for user, commands in zip(("admin", "operator"), story, strict=True):
            login = [f"-X{name}={value}" for name, value in broker.client_settings(user).items()]
            for command in commands:
                done = validator(
                    *command.format(**names).split(), f"--bootstrap-servers={broker.bootstrap_servers}", *login
                )
                assert done.code == 0, f"{command}\n{done.out}{done.err}"
                assert "denied" not in done.err


@pytest.mark.parametrize("service", ["Confluent Cloud", "Amazon MSK", "Redpanda", "Azure Event Hubs"])
def test_a_services_settings_are_accepted(service, tmp_path):
    (file := tmp_path / "gate.yaml").write_text(SERVICES[service])
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", SERVICES[service]), "made-up")
    flags = {"config": str(file), "contracts": "contracts", "source": "orders", "mode": "observe"}

    assert load_settings(flags, [], variables).kafka["sasl.mechanism"]
