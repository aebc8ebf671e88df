"""Amazon MSK's IAM authentication, which librdkafka knows only as OAUTHBEARER with a token that AWS's library signs."""

import os
import re
import threading
import time
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from typing import Any

from validator.errors import InfrastructureError, Problem, UsageError

# This is the Java client's name for it.
_MECHANISM = "AWS_MSK_IAM"
_MECHANISM_KEYS = ("sasl.mechanism", "sasl.mechanisms")
_REGION_IN_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com\b")
_NO_CREDENTIALS = "Give the process a role, or set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."


def with_msk_iam(properties: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a client's properties as librdkafka takes them. They change only if they ask for AWS_MSK_IAM."""
    mechanisms = [value for name, value in properties.items() if name in _MECHANISM_KEYS]
    if not mechanisms or mechanisms[-1].upper() != _MECHANISM:
        return dict(properties)
    if find_spec("aws_msk_iam_sasl_signer") is None:
        hint = "Install it: pip install 'kafka-contract-validator[msk]'."
        raise UsageError(Problem(None, f"{_MECHANISM} needs AWS's signer, which is not installed", hint))
    signer = _signer(_region(properties["bootstrap.servers"]))
    # A client whose first token fails waits ten seconds, and then does not say why.
    signer.token()
    kept = {name: value for name, value in properties.items() if name not in _MECHANISM_KEYS}
    return {"security.protocol": "SASL_SSL", **kept, "sasl.mechanism": "OAUTHBEARER", "oauth_cb": signer.token}


def _region(servers: str) -> str:
    """Returns the brokers' region. The variables are only a fallback, since they name the process's region."""
    if match := _REGION_IN_HOST.search(servers.lower()):
        return match[1]
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        return region
    raise UsageError(Problem(None, f"{_MECHANISM} needs a region, and the brokers' names hold none", "Set AWS_REGION."))


class _Signer:
    def __init__(self, region: str) -> None:
        self._region = region
        self._lock = threading.Lock()
        self._credentials: Any = None
        self._last = ("", 0.0)

    def token(self, _config: str | None = None) -> tuple[str, float]:
        """Returns a token and its expiry in epoch seconds. Each client calls this from a thread of its own."""
        # AWS's libraries are an optional extra, so they are imported here and in `_sign`.
        from botocore.exceptions import BotoCoreError, ClientError

        with self._lock:
            try:
                self._last = self._sign()
            except (BotoCoreError, ClientError) as error:
                if self._last[1] <= time.time():
                    raise InfrastructureError(f"cannot get AWS credentials for MSK: {error}") from None
            return self._last

    def _sign(self) -> tuple[str, float]:
        from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token_from_credentials_provider
        from botocore.credentials import CredentialProvider
        from botocore.session import Session

        # The credentials are found once, and then renew themselves. Another search would assume a role under a new
        # session name, and a broker drops a connection whose principal changes.
        self._credentials = self._credentials or Session().get_credentials()
        if self._credentials is None:
            raise UsageError(Problem(None, f"{_MECHANISM} finds no AWS credentials", _NO_CREDENTIALS))
        provider = CredentialProvider()
        provider.load = self._credentials.get_frozen_credentials
        token, expiry_ms = generate_auth_token_from_credentials_provider(self._region, provider)
        return token, expiry_ms / 1000


_signer = cache(_Signer)
