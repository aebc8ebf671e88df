"""Sends a message by SMTP."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from urllib.parse import SplitResult, unquote, urlsplit

from validator.http_client import tls_context
from validator.notify.message import TIMEOUT_SECONDS, Message, Sender, Unconfigured, Undelivered, cause_of, one_line
from validator.settings.notify import NotifySettings


def email(address: str, settings: NotifySettings) -> Sender:
    url, sender = settings.get("smtp_url"), settings.get("email_from")
    if not (url and sender):
        raise Unconfigured("email is not set up: give notify.smtp_url and notify.email_from")
    return lambda message: _send(urlsplit(url), _compose(message, sender, address))


def _compose(message: Message, sender: str, address: str) -> EmailMessage:
    mail = EmailMessage()
    mail["From"], mail["To"] = sender, one_line(address)
    # Break up MIME encoded words, which a mail reader would decode into any text at all.
    mail["Subject"] = one_line(message.title).replace("=?", "= ?")
    mail["Date"] = formatdate(usegmt=True)
    mail["Message-ID"] = make_msgid(domain=parseaddr(sender)[1].rpartition("@")[2] or "invalid")
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content("\n".join(map(one_line, message.lines)), cte="quoted-printable")
    return mail


def _send(server: SplitResult, mail: EmailMessage) -> None:
    try:
        with closing(_connect(server)) as connection:
            connection.ehlo()
            if server.scheme == "smtp" and connection.has_extn("starttls"):
                connection.starttls(context=tls_context())
            if server.username:
                if not isinstance(connection.sock, ssl.SSLSocket):
                    raise Undelivered("the mail server offers no TLS, so the password was not sent", transient=False)
                connection.login(unquote(server.username), unquote(server.password or ""))
            connection.send_message(mail)
            # The server has accepted the mail, so a failure now must not send it again.
            with suppress(OSError):
                connection.quit()
    except smtplib.SMTPRecipientsRefused as refusal:
        raise _refused(max((code for code, _ in refusal.recipients.values()), default=550)) from None
    except smtplib.SMTPResponseException as refusal:
        raise _refused(refusal.smtp_code) from None
    except (OSError, UnicodeError) as error:
        raise Undelivered(f"the mail server cannot be used ({cause_of(error)})", transient=True) from None


def _connect(server: SplitResult) -> smtplib.SMTP:
    host = server.hostname or ""
    if server.scheme == "smtps":
        context = tls_context()
        return smtplib.SMTP_SSL(host, server.port or 465, timeout=TIMEOUT_SECONDS, context=context)
    return smtplib.SMTP(host, server.port or (587 if server.username else 25), timeout=TIMEOUT_SECONDS)


def _refused(code: int) -> Undelivered:
    return Undelivered(f"the mail server answered {code}", transient=code < 500)
