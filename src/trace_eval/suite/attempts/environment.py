"""Builds the environment variables that an agent runs with."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from trace_eval.base.project import state_dir
from trace_eval.record import settings
from trace_eval.suite.agents import seccomp
from trace_eval.suite.proxy.providers import PROVIDERS

_BOOTSTRAP = Path(settings.__file__).with_name("bootstrap")
# Frameworks upload traces or usage figures unless told not to.
_QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_TESTING": "true",  # Otherwise CrewAI collects a trace of its first run on a machine.
}


def inherited(known: Mapping[str, str]) -> dict[str, str]:
    """Returns this process's environment, plus only the model providers' URLs and keys from a `.env` file."""
    of_models = [name for provider in PROVIDERS.values() for name in (*provider.urls, *provider.keys)]
    return _QUIET | {name: known[name] for name in of_models if name in known} | dict(os.environ)


def upstreams(env: Mapping[str, str]) -> dict[str, str]:
    """Returns the URL that each provider's calls go to. A provider that the environment does not set up is left out."""
    return {name: url for name, provider in PROVIDERS.items() if (url := provider.upstream(env))}


def served_locally(env: Mapping[str, str], url: str) -> dict[str, str]:
    """Points the providers at one local server, and replaces their keys so that it never gets the real ones."""
    result = dict(env)
    for provider in PROVIDERS.values():
        if provider.hosted or provider.upstream(env):
            result |= dict.fromkeys(provider.urls, url + provider.suffix)
            result |= {name: "none" for name in provider.keys if name == provider.keys[0] or name in env}
    return result


def sealed(url: str) -> dict[str, str]:
    """Returns variables that block other connections.

    A Python process refuses them itself, and other programs are sent to the proxy, which refuses them. Where it can,
    the launcher has the kernel refuse the rest.
    """
    address = urlsplit(url)
    as_proxy = f"http://{address.path.strip('/')}:x@{address.netloc}"
    names = {"HTTP_PROXY": as_proxy, "HTTPS_PROXY": as_proxy, "ALL_PROXY": as_proxy, "NO_PROXY": "127.0.0.1"}
    guard = settings.BY_KERNEL if seccomp.is_available() else settings.BY_PYTHON
    return (
        names
        | {name.lower(): value for name, value in names.items()}
        | {settings.SEALED: guard, "NODE_USE_ENV_PROXY": "1"}
    )


def behind_proxy(env: Mapping[str, str], url: str, spans: Path, stood_in_for: Collection[str]) -> dict[str, str]:
    """Returns an environment in which model calls and OTLP go to `url`, and Python processes record into `spans`."""
    result = {name: value for name, value in env.items() if not name.startswith("OTEL_EXPORTER_OTLP_")}
    for name in {*upstreams(env), *stood_in_for}:
        provider = PROVIDERS[name]
        result |= dict.fromkeys(provider.urls, f"{url}/{name}{provider.suffix}")
        if name in stood_in_for and not provider.has_key(env):
            result[provider.keys[0]] = "none"  # The SDKs refuse to start without a key.
    direct = ",".join(filter(None, (env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1")))
    return result | {
        "NO_PROXY": direct,
        "no_proxy": direct,
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "PYTHONPATH": os.pathsep.join(filter(None, (str(_BOOTSTRAP), env.get("PYTHONPATH")))),
        "PYTHONIOENCODING": env.get("PYTHONIOENCODING", "utf-8"),
        "TRACE_EVAL_DIR": str(state_dir()),
        settings.PROXY: url,
        settings.SCENARIO_SPANS: str(spans),
    }
