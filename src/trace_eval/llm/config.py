"""Chooses which model to call, at which address, and with which key."""

import os
import re
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Literal
from urllib.parse import urlsplit

from trace_eval.base.addresses import is_loopback, is_web_url
from trace_eval.base.errors import TraceEvalError
from trace_eval.llm.clouds import Account, azure_url, bedrock_account, is_azure, vertex_account
from trace_eval.mask import mask_text

HOW_TO_CONFIGURE = (
    "No model is configured. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or DEEPSEEK_API_KEY in the environment or in .env,"
    " or use a local model with --provider ollama --model NAME, or a cloud with --provider azure, bedrock or vertex."
)


@dataclass(frozen=True)
class Provider:
    api: Literal["anthropic", "openai"]
    url: str = ""
    model: str = ""
    model_names: str = "(?!)"
    key_variable: str = ""
    url_variable: str = ""
    """The SDK reads its address from this variable. Whoever sets it means the key in `key_variable` to go there."""
    is_cloud: bool = False
    """A cloud is used only when it is named, because people set its variables for other work too."""


# In order of preference, when several keys are set.
PROVIDERS = {
    "anthropic": Provider(
        "anthropic",
        "https://api.anthropic.com",
        "claude-sonnet-5-6",
        "claude-",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
    ),
    "openai": Provider(
        "openai", "https://api.openai.com/v1", "gpt-6.1-terra", r"gpt-\d|o\d\b", "OPENAI_API_KEY", "OPENAI_BASE_URL"
    ),
    "deepseek": Provider("openai", "https://api.deepseek.com", "deepseek-flash", "deepseek-[^:]*$", "DEEPSEEK_API_KEY"),
    "azure": Provider(
        "openai", key_variable="AZURE_OPENAI_API_KEY", url_variable="AZURE_OPENAI_ENDPOINT", is_cloud=True
    ),
    "bedrock": Provider(
        "anthropic",
        model="global.anthropic.claude-sonnet-5-6",
        model_names=r"([a-z-]+\.)?anthropic\.|arn:aws",
        key_variable="AWS_BEARER_TOKEN_BEDROCK",
        url_variable="ANTHROPIC_BEDROCK_BASE_URL",
        is_cloud=True,
    ),
    "vertex": Provider(
        "anthropic",
        model="claude-sonnet-5-6",
        model_names="claude-|gemini-|google/",
        url_variable="ANTHROPIC_VERTEX_BASE_URL",
        is_cloud=True,
    ),
    "ollama": Provider("openai", "http://127.0.0.1:11434/v1"),
    "compatible": Provider("openai"),
}
_MAKERS = {name: preset for name, preset in PROVIDERS.items() if preset.key_variable and not preset.is_cloud}
_ACCOUNTS = {"bedrock": bedrock_account, "vertex": vertex_account}
_OWN_VARIABLES = ("TRACE_EVAL_MODEL", "TRACE_EVAL_BASE_URL", "TRACE_EVAL_API_KEY")


@dataclass(frozen=True)
class ModelConfig:
    provider: str
    model: str
    base_url: str = field(repr=False)
    api_key: str | None = field(default=None, repr=False)
    own_endpoint: bool = False
    """The address is the one that the provider's SDK would use, so the SDK's other settings apply to it."""
    account: Account | None = None

    @property
    def api(self) -> str:
        """The SDK that reaches the model."""
        is_gemini = self.provider == "vertex" and not self.model.startswith("claude")
        return "openai" if is_gemini else PROVIDERS[self.provider].api

    @property
    def in_cloud(self) -> bool:
        return PROVIDERS[self.provider].is_cloud

    @property
    def has_batches(self) -> bool:
        return (self.run_by or self.provider) in ("anthropic", "openai")

    @property
    def has_providers_name(self) -> bool:
        """The model's name is of the kind that this provider serves."""
        return bool(re.match(PROVIDERS[self.provider].model_names, self.model))

    @property
    def missing_extra(self) -> str | None:
        """The extra that must be installed before the model can be called, if any."""
        if self.provider == "vertex" and not (find_spec("google") and find_spec("google.auth")):
            return "vertex"
        if self.provider == "bedrock" and not find_spec("boto3"):
            return "bedrock"
        return None if find_spec(self.api) else self.api

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def runs_here(self) -> bool:
        """A server on this machine may be a gateway to a paid model, so a hosted model's name does not count."""
        return is_loopback(urlsplit(self.base_url).hostname) and not (self.made_by or self.in_cloud)

    @property
    def timeout(self) -> float:
        """The seconds allowed for one call. A local model gets longer, as it is slow and serves calls in turn."""
        return 600 if self.runs_here else 300

    @property
    def run_by(self) -> str | None:
        """The provider that the address belongs to, if we know it."""
        return _owner(self.base_url)

    @property
    def made_by(self) -> str | None:
        """The provider that the model's name belongs to, if we know it."""
        return _maker(self.model)

    def __str__(self) -> str:
        return f"{self.model} at {self.host}"


def find_model(
    provider: str | None = None, model: str | None = None, base_url: str | None = None
) -> ModelConfig | None:
    """Choose from the arguments, then the environment, then `.env`, then whichever key is set.

    None means that nothing is configured. A choice that is incomplete or wrong raises TraceEvalError.
    """
    settings = _settings()
    stored = settings.get("TRACE_EVAL_PROVIDER", "").lower()
    named = (provider or stored).lower()
    if named and named not in PROVIDERS:
        raise TraceEvalError(f"Unknown provider {named!r}. Choose one of: {', '.join(PROVIDERS)}.")
    if stored and named != stored:  # the stored model, address and key belong to the stored provider
        settings = {name: value for name, value in settings.items() if name not in _OWN_VARIABLES}
    model = model or settings.get("TRACE_EVAL_MODEL", "")
    given_url = _checked(base_url or settings.get("TRACE_EVAL_BASE_URL", ""))
    name = named or _infer_provider(model, given_url, settings)
    if not name:
        if model:
            raise TraceEvalError(f"Cannot tell who serves the model {model!r}. Give --provider or --base-url.")
        return None

    return _configured(name, model, given_url, bool(named), settings)


def _configured(name: str, model: str, given_url: str, named: bool, settings: dict[str, str]) -> ModelConfig:
    preset = PROVIDERS[name]
    account = _ACCOUNTS[name](settings) if name in _ACCOUNTS else None
    usual_url = _checked(settings.get(preset.url_variable, account.url if account else preset.url))
    url = given_url or usual_url
    if not url:
        variable = preset.url_variable or "TRACE_EVAL_BASE_URL"
        raise TraceEvalError(f"The provider {name} needs an address. Give --base-url or set {variable}.")
    if not (model := model or preset.model):
        raise TraceEvalError(f"The provider {name} has no default model. Give --model or set TRACE_EVAL_MODEL.")
    is_usual = url == usual_url or (name == "azure" and is_azure(url) and "TRACE_EVAL_API_KEY" not in settings)
    key_variable = _key_variable(preset, url, is_usual, named, settings)
    if key_variable == "AZURE_OPENAI_API_KEY" and key_variable not in settings and "AZURE_OPENAI_AD_TOKEN" in settings:
        key_variable = "AZURE_OPENAI_AD_TOKEN"
    key = settings.get(key_variable)
    if not key and (_owner(url) or (name == "azure" and is_usual)):
        raise TraceEvalError(f"{key_variable} is not set. Set it in the environment or in .env.")
    if key and not re.fullmatch(r"[!-~]+", key):
        raise TraceEvalError(f"{key_variable} holds a space or another character that no key has.")
    if account and not (key or is_usual or is_loopback(urlsplit(url).hostname)):
        raise TraceEvalError(
            f"Your {name} credentials are not sent to another address. Set {preset.url_variable} to that address"
            " if they should be, or give its own key in TRACE_EVAL_API_KEY."
        )
    own_endpoint = is_usual and bool(preset.url_variable) and not preset.is_cloud
    if name == "azure":
        url = azure_url(url)
    elif name == "ollama" and not urlsplit(url).path:
        url += "/v1"
    return ModelConfig(name, model, url, key, own_endpoint, account)


def _settings() -> dict[str, str]:
    from dotenv import dotenv_values

    try:
        stored = dotenv_values(".env", encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise TraceEvalError(f"Cannot read .env as UTF-8 text: {error}") from error
    return {name: value.strip() for name, value in {**stored, **os.environ}.items() if value and value.strip()}


def _infer_provider(model: str, url: str, settings: dict[str, str]) -> str | None:
    with_key = [name for name, preset in _MAKERS.items() if preset.key_variable in settings]
    if not url:
        return _maker(model) or next(iter(with_key), None)
    if owner := _owner(url):
        return owner
    if url.endswith("/v1"):  # Anthropic's SDK adds that itself, so such an address is meant for OpenAI's
        with_key = [name for name in with_key if name != "anthropic"]
    elif _maker(model) == "anthropic":
        return "anthropic"
    return "compatible" if model else next(iter(with_key), "compatible")


def _key_variable(preset: Provider, url: str, is_usual: bool, named: bool, settings: dict[str, str]) -> str:
    """Return the name of the variable that holds the key for this address, or "" if no key may be sent.

    A provider's key goes only to that provider's address, or to this machine if the provider was named.
    """
    if is_usual and (preset.key_variable or preset.is_cloud):
        return preset.key_variable
    if owner := _owner(url):
        return PROVIDERS[owner].key_variable
    stored_url = settings.get("TRACE_EVAL_BASE_URL", url).rstrip("/")
    meant_for_this_url = stored_url.removesuffix("/v1") == url.removesuffix("/v1")
    if "TRACE_EVAL_API_KEY" in settings and meant_for_this_url:
        return "TRACE_EVAL_API_KEY"
    return preset.key_variable if named and is_loopback(urlsplit(url).hostname) else ""


def _checked(url: str) -> str:
    if url and not is_web_url(url):
        raise TraceEvalError(f"The model's base URL must look like https://host/v1, not {mask_text(url)!r}.")
    return url.rstrip("/")


def _owner(url: str) -> str | None:
    origin = urlsplit(url.lower())[:2]
    return next((name for name, p in _MAKERS.items() if urlsplit(p.url)[:2] == origin), None)


def _maker(model: str) -> str | None:
    return next((name for name, preset in _MAKERS.items() if re.match(preset.model_names, model)), None)
