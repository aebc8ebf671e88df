"""A console process on real Kafka, with the streams of two teams and a real OpenID Connect provider."""

import json
import re
from contextlib import ExitStack, closing, contextmanager

import httpx2

from tests.support.catalogues import MARKUP
from tests.support.inbox import running_inbox
from tests.support.login_provider import login_provider
from tests.support.processes import ValidatorProcess
from tests.support.quarantines import PAYMENTS, Incident, payment
from tests.support.topics import Kafka, Record

TOKEN = "a-token-for-the-tests"
EMAIL, KEY = "someone@example.com", "a-customers-key"
# The other team's contract derives from the first team's, so that each could show on the other's page.
PARCELS = """
name: parcels
version: 1
owner: logistics
upstream: {contract: payments}
fields: [{name: weight, type: number, required: true}]
"""
ACCESS = [
    {"group": "billing-oncall", "allow": ["view", "unmask", "replay", "discard"], "owners": ["billing"]},
    {"group": "billing-readers", "allow": ["view"], "owners": ["billing"]},
    {"group": "billing-operators", "allow": ["replay", "discard"], "owners": ["billing"]},
    {"group": "logistics-operators", "allow": ["replay", "discard"], "owners": ["logistics"]},
    {"group": "logistics-readers", "allow": ["view"], "owners": ["logistics"]},
]
# Each user is named after their only group.
USERS = [*(grant["group"] for grant in ACCESS), "visitors"]


class Site:
    """`payments` has five amounts as text and two bad emails in its quarantine.

    `parcels` keeps its keys in order, and has one bad record with a valid one held behind it.
    """

    def __init__(self, stack, kafka, folder, issuer):
        self._stack, self._folder, self.issuer = stack, folder, issuer
        (contracts := folder / "contracts").mkdir()
        self.payments = Incident(kafka, contracts, contract=f"description: {json.dumps(MARKUP)}{PAYMENTS}")
        headers = (("producer", MARKUP[:90].encode()), (MARKUP, MARKUP.encode()))
        texts = [Record(payment(n, f"{n}.50", email=EMAIL), f"{KEY}-{n}".encode(), headers) for n in range(5)]
        self.payments.send([payment(9), *texts, *(payment(n, email=MARKUP) for n in (10, 11))])
        (contracts / "parcels.yaml").write_text(PARCELS)
        kept = {"retention.ms": -1}
        self.parcels = {role: kafka.topic(f"parcels-{role}", config=kept) for role in ("source", "valid", "quarantine")}
        kafka.produce(self.parcels["source"], [Record(it, b"a") for it in (b'{"weight": "heavy"}', b'{"weight": 2}')])
        self.inbox = stack.enter_context(running_inbox())
        topics = {role: getattr(self.payments, role) for role in self.parcels}
        self.settings = {
            "bootstrap_servers": kafka.bootstrap_servers,
            "contracts": str(contracts),
            "semantics": "events",
            "streams": [
                {"name": "payments", "contract": "payments", "group": f"validator.{topics['source']}", **topics},
                {
                    "name": "parcels",
                    "contract": "parcels",
                    "group": kafka.name("group"),
                    "ordering": "key",
                    **self.parcels,
                },
            ],
            "console": {"oidc_issuer": issuer, "oidc_client_id": "console", "oidc_client_secret": "${SECRET}"},
            "access": ACCESS,
            "notify": self.inbox.settings.values,
        }
        self.config = folder / "gate.yaml"
        self.config.write_text(json.dumps(self.settings))
        gate = self._start("run", "--stream", "parcels", "--exit-at-end")
        self.process, self.url = self.start_console()
        self.api = self.client(headers={"authorization": f"Bearer {TOKEN}"})
        assert gate.wait() == 0, gate.stderr
        self.process.wait_until(lambda: self.open_counts() == {"payments": 7, "parcels": 2}, "the index", interval=0.2)

    def start_console(self, **variables):
        process = self._start("console", "--port", "0", SECRET="s3cret", VALIDATOR_CONSOLE_TOKEN=TOKEN, **variables)
        return process, process.wait_until(lambda: re.search(r"(http://\S+)/\n", process.stdout), "the link")[1]

    def open_counts(self):
        return {row["name"]: row["open"] for row in self.api.get("/api/streams").json()["streams"]}

    def client(self, url=None, **options):
        return self._stack.enter_context(
            closing(httpx2.Client(base_url=url or self.url, timeout=60, trust_env=False, **options))
        )

    def signed_in(self, user, url=None):
        """Returns a client that went through the provider's login, and sends the CSRF token with each request."""
        client = self.client(url)
        authorize = client.get("/login").headers["location"]
        home = client.post(authorize, data={"sub": user}, follow_redirects=True)
        client.headers["x-csrf-token"] = re.search(r'name="csrf" value="(.*?)"', home.text)[1]
        return client

    def _start(self, command, *arguments, **variables):
        (logs := self._folder / f"process-{len(list(self._folder.iterdir()))}").mkdir()
        process = ValidatorProcess(logs, command, "--config", self.config, *arguments, env=variables)
        self._stack.callback(process.kill)
        return process


@contextmanager
def running_site(bootstrap_servers, folder):
    users = [{"sub": name, "email": f"{name}@example.com", "groups": [name]} for name in USERS]
    with ExitStack() as stack:
        issuer = stack.enter_context(login_provider(users, folder / "provider.log"))
        kafka = stack.enter_context(closing(Kafka(bootstrap_servers)))
        yield Site(stack, kafka, folder, issuer)
