"""`audit --notify` against servers on loopback."""

import email
import email.policy
import json
import re
import shlex
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.paths import CONTRACTS
from tests.support.ports import LOOPBACK, free_port
from tests.support.security import Security

HOSTILE = "<!channel> *x* & <b>"
FAILING = f'{{type: row_count, min: 5, name: "{HOSTILE}"}}'
EVENTS = [{"id": 1}]


def telling(**targets):
    return f"schedule: {{cron: '@daily', notify: {json.dumps(targets)}}}"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("validator.notify.message.PAUSES_SECONDS", (0, 0))
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def web(validator, monkeypatch):
    """Gives its `answers` in turn, and then what Slack says when all is well."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.heard.append((self.path, self.headers["Authorization"], body))
            status, answer = server.answers.pop(0) if server.answers else (200, b'{"ok": true}')
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    with HTTPServer((LOOPBACK, 0), Handler) as server:
        server.heard, server.answers, server.url = [], [], f"http://{LOOPBACK}:{server.server_port}"
        monkeypatch.setenv("VALIDATOR_NOTIFY_SLACK_API", server.url)
        monkeypatch.setenv("VALIDATOR_NOTIFY_SLACK_TOKEN", "xoxb-SECRET")
        monkeypatch.setenv("VALIDATOR_NOTIFY_WEBHOOK_PAGER", f"{server.url}/SECRET")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class Mailbox:
    def __init__(self, *answers):
        self.answers, self.mails, self.logins = list(answers), [], []

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802 - the library's name
        if self.answers:
            return self.answers.pop(0)
        self.mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"

    def log_in(self, _server, _session, _envelope, _mechanism, given):
        self.logins.append((given.login, given.password))
        return AuthResult(success=True)

    @contextmanager
    def serving(self, monkeypatch, credentials="", **options):
        server = Controller(self, LOOPBACK, free_port(), ready_timeout=60, authenticator=self.log_in, **options)
        scheme = "smtps" if "ssl_context" in options else "smtp"
        monkeypatch.setenv("VALIDATOR_NOTIFY_SMTP_URL", f"{scheme}://{credentials}{LOOPBACK}:{server.port}")
        monkeypatch.setenv("VALIDATOR_NOTIFY_EMAIL_FROM", "audit@example.com")
        server.start()
        try:
            yield self
        finally:
            server.stop()


def test_each_target_is_told_and_text_stays_text(audit, web, monkeypatch):
    Path("settings.yaml").write_text(f"notify:\n  slack_webhook_data-alerts: {web.url}/incoming")
    targets = telling(slack=["#oncall", "#data-alerts"], email="team@example.com", webhook=["pager", f"{web.url}/open"])
    owner = '\nowner: {team: "équipe"}'
    with Mailbox("451 later").serving(monkeypatch) as mailbox:
        run = audit([FAILING], EVENTS, "--notify", "--config", "settings.yaml", more=targets + owner)
    assert (run.code, [it["delivered"] for it in run.json()["notifications"]]) == (1, [True] * 5)

    bot, incoming, pager, _ = web.heard
    assert [path for path, _, _ in web.heard] == ["/chat.postMessage", "/incoming", "/SECRET", "/open"]
    assert [authorization for _, authorization, _ in web.heard] == ["Bearer xoxb-SECRET", None, None, None]
    assert bot[2] == {"channel": "#oncall", **incoming[2]}
    assert {block["text"]["type"] for block in bot[2]["blocks"]} == {"plain_text"}
    assert bot[2]["blocks"][1]["text"]["text"].startswith(
        "&lt;!channel&gt; *x* &amp; &lt;b&gt; (error, failed): 1 event"
    )
    assert (pager[2]["status"], pager[2]["owner"], pager[2]["checks"]) == ("failed", "équipe", run.json()["checks"])

    [(recipients, mail)] = mailbox.mails
    assert (recipients, mail["Subject"]) == (["team@example.com"], "Audit of orders 1 failed")
    assert (mail.get_content_type(), mail.get_content()[: len(HOSTILE)]) == ("text/plain", HOSTILE)


@pytest.mark.parametrize(
    ("check", "flags", "told"),
    [
        ("min: 1", ["--notify"], 0),
        ("min: 5", [], 0),
        ("min: 5, severity: info", ["--notify"], 0),
        ("min: 5, severity: warning", ["--notify"], 1),
        ("min: 1, window: 1h", ["--notify"], 1),
    ],
)
def test_when_anyone_is_told(audit, web, check, flags, told):
    audit([f"{{type: row_count, {check}}}"], EVENTS, *flags, more=telling(webhook="pager"))
    assert len(web.heard) == told


@pytest.mark.parametrize(
    ("answers", "tries", "error"),
    [
        ([(503, b""), (429, b"")], 3, None),
        ([(200, b'{"ok": false, "error": "ratelimited"}')], 2, None),
        ([(500, b"SECRET")] * 3, 3, "the server answered HTTP 500, after 3 tries"),
        ([(403, b"")], 1, "the server answered HTTP 403"),
        ([(307, b"")], 1, "the server answered HTTP 307"),
        ([(200, b'{"ok": false, "error": "channel_not_found"}')], 1, "Slack answered channel_not_found"),
        ([(200, b"<html>")], 1, "Slack answered something that is not its API's"),
    ],
)
def test_a_failure_is_retried_then_reported_and_stops_no_other(audit, web, answers, tries, error):
    web.answers += answers
    run = audit([FAILING], EVENTS, "--notify", more=telling(slack="#oncall", webhook="pager"))
    assert [it["error"] for it in run.json()["notifications"]] == [error, None]
    assert (run.code, len(web.heard), "SECRET" in run.out + run.err) == (3 if error else 1, tries + 1, False)


def test_a_server_that_is_down(audit, monkeypatch):
    monkeypatch.setenv("VALIDATOR_NOTIFY_WEBHOOK_PAGER", f"http://u:SECRET@{LOOPBACK}:{free_port()}/SECRET")
    run = audit([FAILING], EVENTS, "--notify", more=telling(webhook="pager"))
    assert (run.code, "SECRET" in run.out + run.err) == (3, False)
    assert "could not tell webhook pager: the server cannot be reached (Connection refused), after 3 tries" in run.err


def test_missing_credentials_show_before_the_night_when_they_matter(audit):
    run = audit(["{type: row_count, min: 1}"], EVENTS, "--notify", more=telling(email="team@example.com"))
    assert (run.code, "give notify.smtp_url" in run.err) == (2, True)


@pytest.mark.parametrize("setting", ["slak_token: SECRET", "smtp_url: SECRET", "webhook_pager: file:///SECRET"])
def test_a_bad_setting_is_named_and_not_quoted(audit, setting):
    Path("settings.yaml").write_text(f"notify:\n  {setting}")
    run = audit([FAILING], EVENTS, "--notify", "--config", "settings.yaml")
    assert (run.code, "settings.yaml:2" in run.err, "SECRET" in run.err) == (2, True, False)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*login_data", "ignore:Requiring AUTH")
def test_a_mail_password_goes_only_over_trusted_tls(audit, monkeypatch, tmp_path):
    certificate, context = Security(tmp_path, []).certificate, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "keystore.pem")

    def logins(**options):
        with Mailbox().serving(monkeypatch, "audit:p%40ss@", auth_require_tls=False, **options) as mailbox:
            run = audit([FAILING], EVENTS, "--notify", more=telling(email="team@example.com"))
        assert (run.code, len(mailbox.mails)) == ((1, 1) if mailbox.logins else (3, 0))
        return mailbox.logins

    assert logins() == logins(tls_context=context) == []
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert logins(tls_context=context) == logins(ssl_context=context) == [(b"audit", b"p@ss")]


@pytest.mark.parametrize(
    ("rows", "code", "said"),
    [("1,2026-03-01 03:10:00", 0, None), ("1,2026-02-28 03:10:00", 1, "1d 1h 50m old"), (None, 2, "no such file")],
)
def test_the_manuals_landing_deadline(validator, web, rows, code, said):
    page = (CONTRACTS.parent / "docs/reference/audit.md").read_text().split("## Notifications")[1]
    contract, command = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:2]
    Path("settlements.yaml").write_text(contract)
    if rows:
        Path("settlements.csv").write_text(f"id,loaded_at\n{rows}")
    assert validator(*shlex.split(command)[1:], "--now", "2026-03-01T05:00:00Z").code == code
    assert [said in json.dumps(body) for _, _, body in web.heard] == ([True] if said else [])
