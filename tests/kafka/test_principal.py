import datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

from validator.kafka.principal import principal_of
from validator.settings.model import Connection

SASL = {"security.protocol": "SASL_SSL", "sasl.username": "ann", "sasl.password": "secret"}


@pytest.mark.parametrize(
    ("shared", "producer", "principal"),
    [
        ({}, {}, "User:ANONYMOUS"),
        # A name that the brokers never check is no principal.
        ({"sasl.mechanism": "PLAIN", "sasl.username": "the-ceo"}, {}, "User:ANONYMOUS"),
        (SASL | {"sasl.mechanism": "OAUTHBEARER"}, {}, "(unnamed, by OAUTHBEARER)"),
        (SASL | {"sasl.mechanisms": "SCRAM-SHA-512"}, {}, "User:ann"),
        (SASL | {"sasl.mechanism": "PLAIN"}, {"sasl.username": "bob"}, "User:bob"),
        (SASL | {"sasl.kerberos.principal": "cy@EXAMPLE.COM"}, {}, "User:cy@EXAMPLE.COM"),
        ({"security.protocol": "ssl", "ssl.keystore.location": "a.p12"}, {}, "(unnamed, by a TLS certificate)"),
    ],
)
def test_the_principal_is_the_one_that_the_producer_signs_in_as(shared, producer, principal):
    assert principal_of(Connection(bootstrap_servers="localhost:9092", kafka=shared, producer=producer)) == principal


def test_a_certificate_gives_its_subject(tmp_path):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=ann,O=Shop")
    day = datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, day, day).sign(key, None)
    (tmp_path / "ann.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    given = {"security.protocol": "ssl", "ssl.certificate.location": str(tmp_path / "ann.pem")}

    assert principal_of(Connection(bootstrap_servers="localhost:9092", kafka=given)) == "User:CN=ann,O=Shop"
