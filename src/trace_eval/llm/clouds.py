"""Finds the addresses and credentials of the clouds that host models: Azure, Amazon Bedrock and Vertex AI."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from trace_eval.base.errors import TraceEvalError

_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")
_AWS_ARGUMENTS = {
    "AWS_ACCESS_KEY_ID": "aws_access_key",
    "AWS_SECRET_ACCESS_KEY": "aws_secret_key",
    "AWS_SESSION_TOKEN": "aws_session_token",
}
_GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


@dataclass(frozen=True)
class Account:
    """Holds what a cloud's SDK would read from the environment. The SDK does not read `.env`."""

    url: str
    region: str
    project: str = ""
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)


def azure_url(endpoint: str) -> str:
    """Return the address of Azure's v1 API, given a resource's endpoint or a deployment's URL from the portal."""
    return endpoint if endpoint.endswith("/v1") else re.sub(r"(?<!/)/openai([/?].*)?$", "", endpoint) + "/openai/v1"


def is_azure(url: str) -> bool:
    return url.startswith("https://") and (urlsplit(url).hostname or "").endswith(_AZURE_HOSTS)


def bedrock_account(settings: Mapping[str, str]) -> Account:
    region = _name(settings, "bedrock", "AWS_REGION", "AWS_DEFAULT_REGION")
    credentials = {argument: settings[name] for name, argument in _AWS_ARGUMENTS.items() if name in settings}
    if not credentials and "AWS_PROFILE" in settings:
        credentials = {"aws_profile": settings["AWS_PROFILE"]}
    return Account(f"https://bedrock-runtime.{region}.amazonaws.com", region, credentials=credentials)


def vertex_account(settings: Mapping[str, str]) -> Account:
    project = _name(settings, "vertex", "ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT")
    region = _name(
        {"GOOGLE_CLOUD_LOCATION": "global", **settings}, "vertex", "CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"
    )
    hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    url = f"https://{hosts.get(region, f'{region}-aiplatform')}.googleapis.com/v1"
    return Account(url, region, project, {"file": settings.get("GOOGLE_APPLICATION_CREDENTIALS", "")})


def check_aws_credentials(account: Account) -> None:
    """Fail now if there are none. The SDK would fail within each call, which would look like a server's fault."""
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

    if "aws_access_key" in account.credentials and "aws_secret_key" in account.credentials:
        return
    try:
        if not (found := boto3.Session(profile_name=account.credentials.get("aws_profile")).get_credentials()):
            raise NoCredentialsError
        found.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise TraceEvalError(f"Cannot sign in to AWS: {error}. Log in, or set AWS_BEARER_TOKEN_BEDROCK.") from error


def google_credentials(account: Account) -> Any:
    """Return the application's default credentials, with a valid token."""
    import google.auth
    from google.auth.exceptions import GoogleAuthError

    try:
        if file := account.credentials["file"]:
            credentials, _ = google.auth.load_credentials_from_file(file, _GOOGLE_SCOPES)
        else:
            credentials, _ = google.auth.default(_GOOGLE_SCOPES)
        google_token(credentials)
    except GoogleAuthError as error:
        how = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
        raise TraceEvalError(f"Cannot sign in to Google Cloud: {str(error).rstrip('.')}. {how}") from error
    return credentials


def google_token(credentials: Any) -> str:
    from google.auth.transport.requests import Request

    if not credentials.valid:
        credentials.refresh(Request())
    return str(credentials.token)


def _name(settings: Mapping[str, str], provider: str, *variables: str) -> str:
    """Return the first of these settings. It becomes part of an address, so it must be a plain name."""
    variable = next((name for name in variables if name in settings), None)
    if not variable:
        raise TraceEvalError(f"The provider {provider} needs {' or '.join(variables)}, in the environment or in .env.")
    if not re.fullmatch(r"([a-z0-9.-]+:)?[a-z0-9-]+", settings[variable]):
        raise TraceEvalError(f"{variable} may hold only lower-case letters, digits and hyphens.")
    return settings[variable]
