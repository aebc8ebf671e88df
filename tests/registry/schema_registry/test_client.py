import ssl
import threading
from base64 import b64encode
from uuid import uuid4

import pytest

from tests.support.contracts import contract_from, faults
from tests.support.framed import record
from tests.support.ports import LOOPBACK
from tests.support.schema_registry import RegistryProxy, client, error, frame
from tests.support.security import Security
from tests.support.tools import need_program, run_tool
from validator import ContractError, InfrastructureError, Validator
from validator.clock import note_read
from validator.errors import UsageError
from validator.registry.schema_registry.transport import MAX_RESPONSE_BYTES, Forbidden

ORDER = record("Order", qty="int")
MONEY = "fields: [{name: total, type: object, fields: [{name: cents, type: integer, constraints: {minimum: 2}}]}]"


pytestmark = pytest.mark.usefixtures("no_schema_waits")


def reference(name, subject):
    return [{"name": name, "subject": subject, "version": 1}]


def test_a_schema_and_a_miss_are_not_asked_for_again_in_a_batch(registry):
    note_read()
    schemas, number = client(registry.url), registry.add(ORDER)
    for _ in range(3):
        assert schemas.get(number).source.definition == ORDER
        assert schemas.get(99) is None
        assert schemas.get(2**31) is None
    assert [request.path for request in registry.requests] == [f"/schemas/ids/{it}" for it in (1, 99, 1)]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (error(500, 50001), "HTTP 500"),
        (error(429, 429), "HTTP 429"),
        (error(401, 401), "schema_registry_password"),
        (error(403, 40301), "right to read"),
        (error(404, 404), "not as a registry does"),
        ((404, b"<html>SECRET</html>"), "not as a registry does"),
        ((200, b"<html>SECRET</html>"), "not as a registry does"),
        ((200, {"schema": 7}), "not a schema"),
        ((200, {"schema": "", "schemaType": "XML"}), "neither Avro"),
        ((200, b'{"schema"', {"Content-Length": 100}), "no complete HTTP answer"),
        ((200, b" " * (MAX_RESPONSE_BYTES + 1)), "more than 8,388,608 bytes"),
        ((307, b"", {"Location": "/schemas/ids/1"}), "redirect"),
        ((200, {"schema": "{}", "references": reference("Gone", "gone")}), "lacks version 1 of 'gone'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_answer_but_no_such_schema_is_an_outage(registry, answer, said):
    registry.add(ORDER)
    contract = contract_from("format: avro\nframing: confluent\nfields: [{name: qty, type: integer}]")
    validate = Validator(contract, registry.url.replace("//", "//user:SECRET@")).validate
    registry.interfere = lambda path: answer if path == "/schemas/ids/1" else None
    with pytest.raises(InfrastructureError, match=said) as raised:
        validate(frame(1, b"\x02"))
    assert registry.url in str(raised.value)
    assert "SECRET" not in str(raised.value)
    registry.interfere = lambda path: None
    assert validate(frame(1, b"\x02")).valid


def test_known_schemas_outlast_an_outage(registry):
    schemas, known, new = client(registry.url), registry.add(ORDER), registry.add(record("Other"))
    schemas.get(known)
    registry.stop()
    assert schemas.get(known).source.definition == ORDER
    with pytest.raises(InfrastructureError, match="cannot be reached"):
        schemas.get(new)
    registry.start()
    assert schemas.get(new) is not None


def test_a_transient_failure_is_retried(registry):
    answers = [error(503, 50301), error(500, 50001)]
    registry.interfere = lambda path: answers.pop() if answers else None
    assert client(registry.url).get(registry.add(ORDER)) is not None
    assert len(registry.requests) == 3


def test_a_silent_registry_times_out(registry):
    released = threading.Event()
    registry.interfere = lambda path: released.wait(60) and None
    with pytest.raises(InfrastructureError, match="did not answer within 1s"):
        client(registry.url, timeout="1s").get(1)
    released.set()


def test_the_server_that_answered_is_asked_first_next_time(registry):
    with RegistryProxy() as broken:
        broken.interfere = lambda path: error(503, 50301)
        schemas = client(f"{broken.url}, {registry.url}/")
        assert all(schemas.get(registry.add(record(name))) for name in "AB")
        assert len(broken.requests) == 1


@pytest.mark.parametrize("no_route", [error(404, 404), (404, b"")])
def test_a_registry_from_before_guids_knows_none(registry, no_route):
    registry.interfere = lambda path: no_route if "guids" in path else None
    assert client(registry.url).get(uuid4()) is None
    registry.interfere = lambda path: no_route
    with pytest.raises(InfrastructureError):
        client(registry.url).get(uuid4())


@pytest.mark.parametrize(
    ("in_url", "settings", "sent"),
    [
        ("", {}, None),
        ("key:p%2Fw%40@", {}, "Basic " + b64encode(b"key:p/w@").decode()),
        ("", {"user": "key", "password": "pé"}, "Basic " + b64encode("key:pé".encode()).decode()),
        ("", {"token": "abc.def"}, "Bearer abc.def"),
    ],
)
def test_credentials(registry, in_url, settings, sent):
    client(registry.url.replace("//", f"//{in_url}"), **settings).get(registry.add(ORDER))
    assert registry.requests[0].headers["Authorization"] == sent


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"token": "a", "user": "b"}, "both a token and a user"),
        ({"token": "a", "oauth_url": "http://127.0.0.1/token"}, "both a token and OAuth"),
        ({"oauth_client_id": "a"}, "Set schema_registry_oauth_url and schema_registry_oauth_client_secret"),
        ({"password": "a"}, "no user"),
        ({"key": "key.pem"}, "no certificate"),
        ({"ca": "absent.pem"}, "absent.pem: schema_registry_ca cannot be used"),
        ({"certificate": __file__}, "Give PEM files"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_request(registry, settings, said):
    with pytest.raises(UsageError, match=said):
        client(registry.url, **settings)


def test_the_api_does_not_quote_a_bad_url():
    with pytest.raises(ContractError, match="neither an http") as raised:
        Validator(contract_from(MONEY), "user:SECRET@registry")
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_the_environments_proxy_is_used_with_its_credentials(registry, monkeypatch, scheme):
    number = registry.add(ORDER)
    with RegistryProxy() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("http://", f"{scheme}me:p%40ss@"))
        monkeypatch.setenv("no_proxy", "example.com")
        proxy.interfere = lambda path: (200, {"schema": '"string"'})
        assert client(registry.url).get(number).source.definition == "string"
        monkeypatch.setenv("no_proxy", LOOPBACK)
        assert client(registry.url).get(number) is not None
    sent = {(it.path, it.headers["Authorization"], it.headers["Proxy-Authorization"]) for it in proxy.requests}
    assert sent == {(f"{registry.url}/schemas/ids/1", None, "Basic " + b64encode(b"me:p@ss").decode())}


@pytest.mark.slow
def test_tls_in_both_directions(registry, tmp_path):
    certificate, with_key = Security(tmp_path, ()).certificate, tmp_path / "keystore.pem"
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(with_key)
    context.verify_mode = ssl.CERT_REQUIRED
    with RegistryProxy(registry.upstream, context) as registry:
        number = registry.add(ORDER)
        with pytest.raises(InfrastructureError, match=r"not trusted.*schema_registry_ca"):
            client(registry.url).get(number)
        with pytest.raises(InfrastructureError):
            client(registry.url, ca=certificate).get(number)
        assert registry.requests == []
        assert client(registry.url, ca=certificate, certificate=certificate, key=with_key).get(number) is not None


def test_a_private_authority_made_with_openssls_defaults_is_trusted(tmp_path):
    """Its certificate has no key usage, which Python demands from 3.13 on. The quick run covers that version."""
    openssl, key = need_program("openssl", "install OpenSSL"), ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
    (tmp_path / "names").write_text(f"subjectAltName=IP:{LOOPBACK}")
    for arguments in (
        ("req", "-new", "-x509", *key, "-nodes", "-subj", "/CN=ca", "-keyout", "ca.key", "-out", "ca.pem"),
        ("req", "-new", *key, "-nodes", "-subj", "/CN=registry", "-keyout", "key.pem", "-out", "request.pem"),
        ("x509", "-req", "-in", "request.pem", "-CA", "ca.pem", "-CAkey", "ca.key", "-extfile", "names", "-out", "pem"),
    ):
        run_tool(openssl, *arguments, cwd=tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "pem", tmp_path / "key.pem")
    with RegistryProxy(tls=context) as server:
        assert client(server.url, ca=tmp_path / "ca.pem").get(1) is None
        with pytest.raises(InfrastructureError, match="not trusted"):
            client(server.url).get(1)


def test_avro_references_that_share_a_type(registry):
    registry.add(record("Money", cents="int"), subject="money")
    for name in ("Tax", "Tip"):
        registry.add(record(name, sum="Money"), subject=name, references=reference("Money", "money"))
    references = reference("Tax", "Tax") + reference("Tip", "Tip")
    number = registry.add(record("Order", tax="Tax", tip="Tip", total="Money"), references=references)
    validate = Validator(contract_from(f"format: avro\nframing: confluent\n{MONEY}"), registry.url).validate
    assert faults(validate(frame(number, b"\x04\x04\x02"))) == [("range", "/total/cents")]
    assert [request.path for request in registry.requests].count("/subjects/money/versions/1?deleted=true") == 1


def test_protobuf_references(registry):
    registry.add('syntax = "proto3"; message Money { int32 cents = 1; }', "PROTOBUF", "money")
    order = 'syntax = "proto3"; import "common/money.proto"; message Order { Money total = 1; }'
    number = registry.add(order, "PROTOBUF", references=reference("common/money.proto", "money"))
    validate = Validator(contract_from(f"format: protobuf\nframing: confluent\n{MONEY}"), registry.url).validate
    assert faults(validate(frame(number, b"\x0a\x02\x08\x01", b"\0"))) == [("range", "/total/cents")]


def test_a_version_of_a_subject_comes_with_all_that_was_registered(registry):
    rule = {"name": "positive", "kind": "CONDITION", "type": "CEL", "mode": "WRITE", "expr": "message.qty > 0"}
    first = registry.add(record("Money", cents="int"), subject="orders")
    more = {"ruleSet": {"domainRules": [rule]}, "metadata": {"tags": {"Order.total": ["PII"]}}}
    second = registry.add(
        record("Order", total="Money"), "AVRO", "orders", references=reference("Money", "orders"), **more
    )
    schemas = client(registry.url).registry
    latest = schemas.version("orders")
    assert (latest.version, latest.id, latest.guid) == (2, second, registry.guid(second))
    assert ([it.expr for it in latest.rules], latest.rule_set) == ([rule["expr"]], more["ruleSet"])
    assert (latest.metadata["tags"], list(latest.schema.references)) == ({"Order.total": ["PII"]}, ["Money"])
    assert (schemas.versions("orders"), schemas.version("orders", 1).id) == ([1, 2], first)
    assert schemas.versions_of(second, "orders") == [("orders", 2)]


def test_what_is_absent_is_told_from_what_is_refused_or_down(registry):
    registry.add(ORDER, subject="orders")
    schemas = client(registry.url).registry
    assert (schemas.versions("absent"), schemas.version("absent"), schemas.version("orders", 2)) == (None, None, None)
    assert schemas.versions_of(99, "orders") == []
    for answer, is_refusal in ((error(403, 40301), True), (error(500, 50001), False)):
        registry.interfere = lambda path, answer=answer: answer
        with pytest.raises(InfrastructureError) as raised:
            schemas.versions("orders")
        assert isinstance(raised.value, Forbidden) == is_refusal
