"""Decides what to record and where to put it, from the arguments of `instrument()` and then the environment."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from trace_eval.base.project import state_dir
from trace_eval.record.problems import warn_once

# `trace-eval run` sets these for the agent under test.
SCENARIO_SPANS = "TRACE_EVAL_SCENARIO_SPANS"
TOOL_HOOK = "TRACE_EVAL_TOOL_HOOK"
PROXY = "TRACE_EVAL_PROXY"
SEALED = "TRACE_EVAL_SEALED"
BY_KERNEL, BY_PYTHON = "kernel", "python"
"""These are the values of SEALED. They say what refuses the agent's connections."""

_ENDPOINT = re.compile(r"(https?://[^\s/?#]+[^\s?#]*?)(?:/v1/traces)?/?(\?\S*)?")


@dataclass(frozen=True)
class RecorderSettings:
    service: str | None
    version: str | None
    environment: str | None
    content: bool
    folder: Path | None
    endpoint: str | None
    otlp: bool
    token: str | None = field(repr=False)

    @classmethod
    def resolve(cls, given: dict[str, Any]) -> Self:
        def text(name: str) -> str | None:
            return str(given.get(name, os.environ.get(f"TRACE_EVAL_{name.upper()}", ""))).strip() or None

        def switch(name: str, default: bool) -> bool:
            return value.lower() in ("1", "true", "yes", "on") if (value := text(name)) else default

        if folder := os.environ.get(SCENARIO_SPANS):  # A test's spans never go where production's do.
            return cls(text("service"), text("version"), text("environment"), True, Path(folder), None, False, None)
        endpoint, otlp = _traces_url(text("endpoint")), switch("otlp", False)
        files = switch("files", not (endpoint or otlp))
        return cls(
            service=text("service"),
            version=text("version"),
            environment=text("environment"),
            content=switch("content", True),
            folder=state_dir() / "traces" if files else None,
            endpoint=endpoint,
            otlp=otlp,
            token=text("token"),
        )

    @property
    def receivers(self) -> tuple[object, ...]:
        return self.endpoint, self.token, self.otlp

    @property
    def destinations(self) -> list[str]:
        places = [self.folder, self.endpoint, standard_endpoint() if self.otlp else None]
        return [without_credentials(str(place)) for place in places if place]


def standard_endpoint() -> str:
    return standard_variable("ENDPOINT") or f"http://localhost:{4317 if uses_grpc() else 4318}"


def standard_variable(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


def uses_grpc() -> bool:
    return standard_variable("PROTOCOL") == "grpc"


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@|\?\S*", "", url)


def _traces_url(endpoint: str | None) -> str | None:
    if not endpoint:
        return None
    if match := _ENDPOINT.fullmatch(endpoint):
        return f"{match[1]}/v1/traces{match[2] or ''}"
    warn_once("endpoint", "the endpoint is ignored, since it is not a URL such as http://localhost:4318")
    return None
