"""Names the principal that a producer authenticates as. Kafka has no request for that, so the properties tell."""

from importlib.util import find_spec
from pathlib import Path

from validator.settings.model import Connection


def principal_of(connection: Connection) -> str:
    """Returns a name such as `User:alice`. Where the properties do not show one, it names the kind of credential."""
    given = {**connection.kafka, **connection.producer}
    protocol = given.get("security.protocol", "plaintext").lower()
    if protocol.startswith("sasl"):
        mechanism = (given.get("sasl.mechanism") or given.get("sasl.mechanisms") or "GSSAPI").upper()
        holders = {"GSSAPI": "sasl.kerberos.principal", "OAUTHBEARER": "sasl.oauthbearer.client.id"}
        uses_password = mechanism == "PLAIN" or mechanism.startswith("SCRAM")
        name = given.get("sasl.username" if uses_password else holders.get(mechanism, ""))
        return f"User:{name}" if name else f"(unnamed, by {mechanism})"
    certificates = ("ssl.certificate.pem", "ssl.certificate.location", "ssl.keystore.location")
    if protocol == "ssl" and any(map(given.get, certificates)):
        subject = _subject(given.get(certificates[0]), given.get(certificates[1]))
        return f"User:{subject}" if subject else "(unnamed, by a TLS certificate)"
    return "User:ANONYMOUS"


def _subject(pem: str | None, path: str | None) -> str | None:
    """Returns a certificate's subject as Kafka writes it. Reading one takes the optional package `cryptography`."""
    if find_spec("cryptography") is None:
        return None
    from cryptography import x509

    try:
        content = pem.encode() if pem else Path(path or "").read_bytes()
        return x509.load_pem_x509_certificate(content).subject.rfc4514_string()
    except (OSError, ValueError):
        return None
