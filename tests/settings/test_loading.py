import codecs
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from validator.contract.timestamps import Instant
from validator.contract.version import Version
from validator.errors import UsageError
from validator.settings.loading import load_settings

PROCESS = "bootstrap_servers: localhost:9092\ncontracts: contracts\n"
STREAM = "source: raw\nvalid: good\nquarantine: bad\n"
TWO_STREAMS = PROCESS + "streams:\n- {source: a, valid: a1, quarantine: a2}\n- {source: b, valid: b1, quarantine: b2}\n"
SECRET = "hunter2-Zq"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, environment=None, properties=(), **flags):
        Path("s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings({"config": "s.yaml", **flags}, properties, environment or {})

    return load


@pytest.fixture
def refusal(load):
    def refusal(*arguments, **flags):
        with pytest.raises(UsageError) as raised:
            load(*arguments, **flags)
        return [str(problem) for problem in raised.value.problems]

    return refusal


@pytest.mark.parametrize(
    ("in_file", "variables", "flags", "host"),
    [
        ("", {}, {}, "0.0.0.0"),
        ("metrics_host: null\n", {}, {}, "0.0.0.0"),
        ("metrics_host: 127.0.0.1\n", {}, {}, "127.0.0.1"),
        ("", {"VALIDATOR_METRICS_HOST": "::1"}, {}, "::1"),
        ("", {}, {"metrics_host": "localhost"}, "localhost"),
    ],
)
def test_the_images_metrics_host_is_only_a_default(load, in_file, variables, flags, host):
    environment = {"VALIDATOR_DEFAULT_METRICS_HOST": "0.0.0.0", **variables}
    assert load(PROCESS + STREAM + in_file, environment, **flags).metrics_host == host


def test_format_1_reads_as_it_always_has():
    settings = load_settings({"config": str(Path(__file__).with_name("format_1.yaml"))}, [], {"PASSWORD": SECRET})

    orders, clicks = settings.streams
    process = {
        "bootstrap_servers": "one.example.com:9093,two.example.com:9093",
        "contracts": "/etc/contracts",
        "instance": "gate-0",
        "metrics_host": "0.0.0.0",
        "metrics_port": 9464,
        "log_level": "warning",
        "create_topics": True,
        "exit_at_end": True,
        "kafka": {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.password": SECRET},
        "consumer": {"fetch.min.bytes": "1024"},
        "producer": {"compression.type": "zstd"},
    }
    stream = {
        "name": "orders",
        "source": "orders.raw",
        "valid": "orders",
        "quarantine": "orders.quarantine",
        "contract": "orders",
        "group": "orders-gate",
        "delivery": "at-least-once",
        "mode": "enforce",
        "version": Version(1, 10),
        "version_header": "schema-version",
        "version_wait": timedelta(minutes=2),
        "start": Instant.of(datetime(2026, 3, 1, 8, tzinfo=UTC)),
        "skip_retention_gap": True,
        "tombstones": "quarantine",
        "stamp": True,
        "partitioning": "key",
        "max_record_bytes": 2_097_152,
        "reject_repeated_keys": True,
        "batch_records": 500,
        "batch_bytes": 1_000_000,
        "batch_time": timedelta(milliseconds=250),
        "transaction_timeout": timedelta(seconds=20),
    }
    assert {key: getattr(settings, key) for key in process} == process
    assert {key: getattr(orders, key) for key in stream} == stream
    assert (clicks.name, clicks.group, clicks.mode, clicks.valid) == ("clicks", "validator.clicks", "observe", None)
    assert (clicks.delivery, clicks.version_field) == ("exactly-once", "meta.version")
    assert settings.transactional_id(orders) == "orders-gate.gate-0"


def test_a_file_variables_and_flags_say_the_same(load):
    flags = dict(line.split(": ") for line in (PROCESS + STREAM).splitlines())
    variables = {f"VALIDATOR_{key.upper()}": text for key, text in flags.items()}

    assert load(PROCESS + STREAM) == load_settings(flags, [], {}) == load_settings({}, [], variables)


def test_flags_win_over_variables_over_a_stream_over_the_top_level(load):
    text = PROCESS + "mode: observe\nbatch_records: 1\nstreams:\n- {source: a, batch_records: 2}\n- {source: b}\n"
    variables = {"VALIDATOR_BATCH_RECORDS": "3"}

    def counts(settings):
        return [stream.batch_records for stream in settings.streams]

    assert counts(load(text)) == [2, 1]
    assert counts(load(text, variables)) == [3, 3]
    assert counts(load(text, variables, batch_records="4")) == [4, 4]


@pytest.mark.parametrize(
    ("line", "plain"),
    [
        ("log_level: WARNING", "log_level: warning"),
        ("start: Latest", "start: latest"),
        ("start: 2026-03-01", "start: 2026-03-01T00:00:00Z"),
        ("start: 2026-03-01 09:00+0100", "start: 2026-03-01T08:00:00Z"),
        ("stamp: yes", "stamp: true"),
        ("batch_bytes: 1 kib", "batch_bytes: 1024"),
    ],
)
def test_other_forms_mean_the_same(load, line, plain):
    assert load(PROCESS + STREAM + line) == load(PROCESS + STREAM + plain) != load(PROCESS + STREAM)


def test_null_undoes_a_default(load):
    (stream,) = load(PROCESS + STREAM + "version: 2\nstreams:\n- version: null\n").streams
    assert stream.version is None


def test_stream_picks_one_and_flags_then_apply_to_it(load):
    (stream,) = load(TWO_STREAMS, stream="b", group="mine").streams
    assert (stream.source, stream.group) == ("b", "mine")


def test_the_file_and_stream_can_be_chosen_by_variables(load):
    expected = load(TWO_STREAMS, stream="a")
    assert load_settings({}, [], {"VALIDATOR_CONFIG": "s.yaml", "VALIDATOR_STREAM": "a"}) == expected


def test_properties_merge_by_name_and_the_upper_layer_wins(load):
    text = PROCESS + STREAM + "kafka: {client.id: file, sasl.username: me}\nproducer: {linger.ms: 1, batch.size: 9000}"
    variables = {"VALIDATOR_KAFKA_CLIENT_ID": "variable", "VALIDATOR_CONSUMER_FETCH_MIN_BYTES": "1"}

    settings = load(text, variables, ["linger.ms=2", "consumer.fetch.min.bytes=5", "sasl.password=a=b"])

    assert settings.kafka == {"client.id": "variable", "sasl.username": "me", "linger.ms": "2", "sasl.password": "a=b"}
    assert settings.consumer == {"fetch.min.bytes": "5"}
    assert settings.producer == {"batch.size": "9000"}


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("010", "010"),
        ("1e3", "1e3"),
        ("pa$$word$A", "pa$$word$A"),
        ("${A}", "x: [y] #${B}"),
        ("<${B}|${B}>", "<b|b>"),
        ("${MISSING:-other}", "other"),
        ("${EMPTY:-other}", "other"),
        ("${MISSING:-}", None),
        ("$${A}", "${A}"),
        ("${VALIDATOR_KAFKA_PASSWORD}", "mine"),
    ],
)
def test_values_are_text_and_variables_expand_once(load, written, value):
    variables = {"A": "x: [y] #${B}", "B": "b\r\n", "EMPTY": ""}
    variables |= {"VALIDATOR_KAFKA_PASSWORD": "mine"} if "KAFKA" in written else {}
    settings = load(f"{PROCESS}{STREAM}# ${{NOT_READ}}\nkafka:\n  sasl.password: {written}\n", variables)
    assert settings.kafka.get("sasl.password") == value


def test_paths_in_the_file_are_relative_to_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "etc"
    folder.mkdir()
    (folder / "key.pem").touch()
    Path("crl.pem").touch()
    file = folder / "s.yaml"
    file.write_text(PROCESS + STREAM + "kafka: {ssl.key.location: key.pem, ssl.ca.location: probe}")

    settings = load_settings({"config": str(file)}, ["ssl.crl.location=crl.pem"], {})

    assert settings.contracts == str(folder / "contracts")
    assert settings.kafka == {
        "ssl.key.location": str(folder / "key.pem"),
        "ssl.ca.location": "probe",
        "ssl.crl.location": "crl.pem",
    }
    assert load_settings({"config": str(file), "contracts": "here"}, [], {}).contracts == "here"


def test_variables_that_others_set_are_left_alone(load):
    variables = {
        "VALIDATOR_CORPORA": "/data",
        "VALIDATOR_MODE": "",
        "VALIDATOR_PORT": "tcp://127.0.0.1:9464",
        "VALIDATOR_METRICS_PORT": "tcp://127.0.0.1:9464",
        "VALIDATOR_METRICS_PORT_9464_TCP_PORT": "9464",
        "VALIDATOR_KAFKA_SERVICE_HOST": "127.0.0.1",
    }
    assert load(PROCESS + STREAM, variables) == load(PROCESS + STREAM)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"---\nx-notes: [mine]\n\n{text.rstrip()}".encode(),
    ],
)
def test_a_file_as_people_save_it(load, save):
    assert load(save(TWO_STREAMS)) == load(TWO_STREAMS)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mode: obsreve", "Did you mean 'observe'?"),
        ("delivery: exactly_once", "Did you mean 'exactly-once'?"),
        ("metrics-port: 9464", "Did you mean 'metrics_port'?"),
        ("metrics_port: 65536", "Use 65535 or less."),
        ("batch_records: 0", "Use 1 or more."),
        ("batch_records: many", "Use a whole number."),
        ("batch_time: 100", "such as 100ms"),
        ("transaction_timeout: 1h", "from 1s to 15m"),
        ("batch_bytes: 8 bits", "such as 512KiB"),
        ("stamp: perhaps", "Use true or false."),
        ("start: 2026-03-01T09:00:00", "with its zone"),
        ("version: v1", "1.2.0"),
        ("group: [a, b]", "one value, not a list"),
        ("group: ${GROUP}", "GROUP is not set"),
        ("group: ${a.b}", "begins no variable"),
        ("security.protocol: SSL", "goes under `kafka:`"),
        ("kafka: [a]", "not a mapping"),
        ("kafka: {sasl.pasword: x}", "Did you mean 'sasl.password'?"),
        ("kafka: {linger.ms: -5}", "from 0 to 900000"),
        ("kafka: {security.protocol: TLS}", "SASL_SSL"),
        ("kafka: {sasl.jaas.config: x}", "sasl.username and sasl.password"),
        ("kafka: {ssl.ca.location: absent.pem}", "names no file that can be read"),
        ("kafka: {security.protocol: SASL_SSL}", "needs the property `sasl.mechanism`"),
        ("kafka: {oauth_cb: x}", "only be set from code"),
        ("consumer: {isolation.level: read_uncommitted}", "the gate sets `isolation.level` itself"),
        ("consumer: {topic.auto.offset.reset: latest}", "Use the setting start"),
        ("streams: [{instance: a}]", "Move it to the top level."),
        ("streams: {orders: {source: a}}", "- source: TOPIC"),
        ("streams: [{valid: raw}]", "`valid` is the same topic as `source`"),
        ("streams: [{quarantine: raw}]", "`quarantine` is the same topic as `source`"),
        ("streams: [{quarantine: good}]", "consumers would get the invalid records"),
        ("streams: [{quarantine: null}]", "needs `quarantine`"),
        ("streams: [{valid: a/b}]", "A topic's name is"),
        ("streams: [{valid: ..}]", "A topic's name is"),
        (f"streams: [{{valid: {'a' * 250}}}]", "A topic's name is"),
        ("streams: [{version_header: v, version_field: v}]", "not both"),
        ("streams: [{valid: a}, {valid: b}]", "another stream is named 'raw'"),
        ("streams: [{group: validator.b}, {source: b}]", "share a group"),
        ("streams: [{name: a}, {name: b}]", "both copy each record"),
        ("streams: [{name: a}, {name: b, valid: other}]", "would replay the other"),
        ("streams: [{name: a}, {source: b, valid: c, quarantine: good}]", "into the valid topic of 'a'"),
        ("streams: [{name: a}, {source: good, valid: raw}]", "go round for ever"),
        ("format: 2", "reads only 1"),
    ],
)
def test_a_mistake_is_named_once_with_its_line_and_a_hint(refusal, line, words):
    (problem,) = refusal(PROCESS + STREAM + line)
    assert problem.startswith("s.yaml:6: ")
    assert words in problem


def test_all_problems_come_at_once_in_reading_order(refusal):
    text = "contracts: c\nmode: obsreve\nstreams:\n- source: a\n  valid: a\n- sorce: b\n"

    problems = refusal(text, {"VALIDATOR_STAMP": "maybe", "VALIDATOR_QUARANTIN": "q"}, ["acks=0"], metrics_port="x")

    places = [problem.split(": ")[0] for problem in problems]
    assert places[:3] == ["s.yaml:2", "s.yaml:5", "s.yaml:6"]
    assert sorted(places[3:]) == ["--metrics-port", "-X", "VALIDATOR_QUARANTIN", "VALIDATOR_STAMP", "s.yaml"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"stream": "c"}, "--stream: no stream is named 'c'. Use one of: a, b."),
        ({"valid": "x"}, "--valid: `valid` cannot be the same for all 2 streams. Pick one with --stream NAME."),
        ({"stream": "a", "group": "validator.b"}, "share a group"),
        ({"config": "absent.yaml"}, "absent.yaml: the settings file cannot be read"),
        ({"bootstrap_servers": "https://broker:9092"}, "Write HOST:PORT"),
        ({"bootstrap_servers": "broker:90920"}, "Write HOST:PORT"),
        ({"instance": ""}, "--instance: "),
    ],
)
def test_a_bad_flag_is_named(refusal, flags, expected):
    (problem,) = refusal(TWO_STREAMS, **flags)
    assert expected in problem


@pytest.mark.parametrize(
    ("text", "words"),
    [("- a\n", "not a settings file"), ("name: orders\nfields: []\n", "this is a contract"), ("", "is missing")],
)
def test_another_kind_of_file_is_named(refusal, text, words):
    assert words in refusal(text)[0]


@pytest.mark.parametrize(
    "text",
    [
        f"sasl.password: {SECRET}",
        f"kafka:\n  sasl.pasword: {SECRET}",
        f"kafka:\n  sasl.password={SECRET}",
        f"kafka:\n  sasl.password={SECRET}: x",
        f"kafka: {{sasl.password:{SECRET}}}",
        f"kafka: {{sasl.password: [{SECRET}]}}",
        f"kafka:\n  sasl.password: '{SECRET}",
        f"kafka:\n  sasl.password: *{SECRET}",
        f"kafka:\n  sasl.password: a${{{SECRET}",
        "kafka:\n  security.protocol: ${SECRET}",
        "mode: ${SECRET}",
        f"sasl.password={SECRET}: x",
    ],
)
def test_no_error_quotes_a_secret(refusal, text):
    assert SECRET not in "".join(refusal(PROCESS + STREAM + text, {"SECRET": SECRET}))


def test_credentials_in_an_address_are_refused_unquoted(refusal):
    assert SECRET not in "".join(refusal(PROCESS + STREAM, bootstrap_servers=f"me:{SECRET}@broker:9092"))


def test_settings_print_without_their_secrets(load):
    settings = load(PROCESS + STREAM, properties=[f"sasl.password={SECRET}", "sasl.username=gatekeeper"])

    assert SECRET not in f"{settings} {settings!r}"
    assert settings.secrets() == {SECRET}


def test_each_pair_of_an_oauth_configuration_is_a_secret(load):
    settings = load(PROCESS + STREAM, properties=[f"sasl.oauthbearer.config=principal=gate clientSecret={SECRET}"])

    assert settings.secrets() == {"principal=gate", f"clientSecret={SECRET}"}


def test_a_mapping_can_be_written_in_a_file_or_as_a_flag(load, tmp_path):
    text = f"{PROCESS}{STREAM}type_header: t\ntypes: [a, b]\nreferences:\n  u: ~/a,b.csv\n  v: kafka:${{TOPIC}}\n"

    (written,) = load(text, {"TOPIC": "v"}).streams
    (flagged,) = load(text, {"TOPIC": "v"}, types="x.y=a, b").streams

    assert (written.types, flagged.types) == ({"a": "a", "b": "b"}, {"x.y": "a", "b": "b"})
    assert written.references == {"u": str(Path.home() / "a,b.csv"), "v": "kafka:v"}


def test_a_registrys_secrets_are_known_as_such(load):
    settings = load(f"{PROCESS}{STREAM}schema_registry: https://gate:{SECRET}@example.com\nschema_registry_token: abcd")

    assert (settings.secrets(), SECRET in repr(settings)) == ({SECRET, "abcd"}, False)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("types: a", "nothing says where a record names its type"),
        ("type_field: t", "`type_field` needs `types`"),
        ("types: a\ntype_field: t\ntype_header: t", "not both"),
        ("types: a\ntype_field: t\nversion: 1", "`version` pins one contract"),
        ("types: a=b,a=c\ntype_field: t", "each name once"),
        ("references: {users: }", "NAME=VALUE"),
        ("breaker_rate: 20%", "such as 0.2"),
        ("breaker_rate: nan", "such as 0.2"),
        ("breaker_min_records: 5", "no use without `breaker_rate`"),
        ("schema_registry_user: gate", "no use without `schema_registry`"),
        ("semantics: update", "Did you mean 'updates'?"),
    ],
)
def test_no_setting_is_taken_and_then_ignored(refusal, text, told):
    (problem,) = refusal(f"{PROCESS}{STREAM}{text}")

    assert told in problem
