"""AWS Signature Version 4, by botocore and with credentials from its usual chain."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from msgspec import structs

from searchproof.core.errors import InputError, TargetError
from searchproof.core.imports import import_extra
from searchproof.core.secrets import remember
from searchproof.targets.http.messages import Request

# A worker opens its target again for each stage, and must not assume a role, or ask for an MFA code, each time.
_renewing: dict[frozenset[tuple[str, str]], Any] = {}  # by the environment's AWS variables


class AwsSigner:
    def __init__(self, service: str, region: str | None) -> None:
        self._auth, self._requests, sessions, errors = (
            import_extra(f"botocore.{name}", "aws") for name in ("auth", "awsrequest", "session", "exceptions")
        )
        self._errors = (errors.BotoCoreError, errors.ClientError, RuntimeError)
        try:
            session = sessions.get_session()
            self._service = service
            self._region = region or os.environ.get("AWS_REGION") or session.get_config_variable("region")
            self._credentials = _credentials(session)
        except self._errors as error:
            raise InputError(f"the AWS credentials cannot be used: {error}", "Check them with the aws CLI.") from None
        if self._credentials is None:
            raise InputError(
                "the target has aws_service, but no AWS credentials were found.",
                "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
            )
        if not self._region:
            raise InputError("the target has aws_service, but no region.", 'Add one, as in aws_region = "eu-west-1".')
        self._remembered: Any = None

    def sign(self, request: Request, headers: Mapping[str, str]) -> tuple[Request, dict[str, str]]:
        """Returns the request and the headers to send now. AWS accepts them for a few minutes."""
        # botocore signs a query as it is written, and AWS checks it in its canonical spelling.
        address, _, query = request.url.partition("?")
        query = urlencode(parse_qsl(query, keep_blank_values=True), quote_via=quote)
        url, body = f"{address}?{query}" if query else address, request.body or b""
        hashed = {"X-Amz-Content-SHA256": hashlib.sha256(body).hexdigest()}  # Serverless requires it
        signed = self._requests.AWSRequest(request.method, url, {**headers, **hashed}, body)
        self._auth.SigV4Auth(self._current(), self._service, self._region).add_auth(signed)
        return structs.replace(request, url=url), dict(signed.headers)

    def _current(self) -> Any:
        """botocore renews a role's credentials before they expire. A refusal from AWS quotes the session token."""
        try:
            current = self._credentials.get_frozen_credentials()
        except self._errors as error:
            raise TargetError("denied", f"AWS gave no credentials: {error}", outage=True, fatal=True) from None
        if current != self._remembered:
            for secret in (current.access_key, current.secret_key, current.token):
                remember(secret or "")
            self._remembered = current
        return current


def _credentials(session: Any) -> Any:
    """Only those that renew themselves are kept. Any others are cheap to read again, and may have been replaced."""
    chosen_by = frozenset(pair for pair in os.environ.items() if pair[0].startswith("AWS_"))
    credentials = _renewing.get(chosen_by) or session.get_credentials()
    if hasattr(credentials, "refresh_needed"):
        _renewing[chosen_by] = credentials
    return credentials


def aws_signer(service: str | None, region: str | None, headers: Mapping[str, str]) -> AwsSigner | None:
    """Returns the signer that a target's table asks for, if any."""
    if service is None:
        if region:
            raise InputError(
                "a target's aws_region has no effect without aws_service.",
                'Add aws_service = "es" for managed OpenSearch, or "aoss" for Serverless.',
            )
        return None
    if "authorization" in map(str.lower, headers):
        raise InputError(
            "a target has aws_service, whose signature would replace its login, API key or Authorization header.",
            "Remove one of the two. An engine's key may come from KIND_API_KEY.",
        )
    return AwsSigner(service, region)
