"""Defines the command `trace-eval serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from trace_eval.cli.model_options import BaseUrl, Model, Provider
from trace_eval.cli.output import warn
from trace_eval.cli.reading import SampleRate
from trace_eval.cli.store import StoreLocation, location_or_own

if TYPE_CHECKING:
    from trace_eval.receiver.server import Running

Host = Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs a token.")]
ReadToken = Annotated[
    str | None,
    typer.Option(metavar="TOKEN", envvar="TRACE_EVAL_READ_TOKEN", show_envvar=True, help="What readers must send."),
]
AllowHost = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="With no token, also answer to this host name. Repeatable.")
]


def serve(
    store: StoreLocation = None,
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="PORT", help="For HTTP; 0 takes a free one.")] = 4318,
    grpc_port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="PORT", help="Take gRPC too; the usual port is 4317.")
    ] = None,
    write_token: Annotated[
        str | None,
        typer.Option(
            metavar="TOKEN", envvar="TRACE_EVAL_WRITE_TOKEN", show_envvar=True, help="What senders must send."
        ),
    ] = None,
    read_token: ReadToken = None,
    allow_host: AllowHost = None,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve TLS with this PEM certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's private key.")] = None,
    retention: Annotated[
        str | None, typer.Option(metavar="AGE", help="Delete spans older than this, such as 30d. Default: keep all.")
    ] = None,
    max_request_mib: Annotated[
        int, typer.Option(min=1, max=1024, metavar="MIB", help="The largest request, once unpacked.")
    ] = 64,
    workers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Processes that store requests. Default: one a core, up to 8."),
    ] = None,
    sample_rate: SampleRate = 1,
    watch: Annotated[
        bool, typer.Option("--watch", help="Report new and surging problems, and silence. The next three imply it.")
    ] = False,
    checks: Annotated[Path | None, typer.Option(metavar="FILE", help="Report when one of these checks fails.")] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Report drift from this saved baseline.")
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", envvar="TRACE_EVAL_WEBHOOK", show_envvar=True, help="Post events here.")
    ] = None,
    webhook_format: Annotated[
        Literal["plain", "slack", "discord"] | None, typer.Option(help="Default: by the URL's host.")
    ] = None,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="This server as people reach it, for links in events.")
    ] = None,
    watch_every: Annotated[str, typer.Option(metavar="AGE", help="The time between looks.")] = "30s",
    watch_severity: Annotated[
        int, typer.Option(min=1, max=5, metavar="SEVERITY", help="Report problems from this severity up.")
    ] = 2,
    silence: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="Report a service with no run for this long. Default: by its usual traffic."),
    ] = None,
    review: Annotated[
        bool, typer.Option("--review", help="Have a model read as many of the new runs as --daily-usd allows.")
    ] = False,
    review_share: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="SHARE", help="Review at most this share. Implies --review.")
    ] = None,
    provider: Provider = None,
    model: Model = None,
    base_url: BaseUrl = None,
    daily_usd: Annotated[
        float, typer.Option(min=0, metavar="USD", help="Spend at most this on model calls in a day (UTC).")
    ] = 1,
    judge_share: Annotated[
        float, typer.Option(min=0, max=1, metavar="SHARE", help="Judged checks read this random share of new runs.")
    ] = 1,
) -> None:
    """Receive spans over OTLP, keep them in a store, and show them in a browser."""
    import logging
    from functools import partial

    from trace_eval.analysis import analyze
    from trace_eval.analysis.selection import checked_rate, parse_age
    from trace_eval.receiver import server
    from trace_eval.receiver.guard import Access
    from trace_eval.receiver.store_routes import store_routes
    from trace_eval.viewer.app import make_site, routes
    from trace_eval.watch.options import WatchOptions
    from trace_eval.watch.task import RunReader, Watcher

    logging.basicConfig(format="trace-eval: %(message)s")
    settings = server.ServerSettings(
        store=location_or_own(store),
        host=host,
        port=port,
        grpc_port=grpc_port,
        access=Access(stripped(write_token), stripped(read_token), tuple(map(str.lower, allow_host or ()))),
        tls_cert=tls_cert,
        tls_key=tls_key,
        retention=parse_age(retention) if retention else None,
        max_request_bytes=max_request_mib << 20,
        workers=workers,
        sample_rate=checked_rate(sample_rate),
    )
    watching = WatchOptions(
        checks=checks,
        baseline=baseline,
        webhook=stripped(webhook),
        webhook_format=webhook_format,
        public_url=public_url,
        every_s=parse_age(watch_every).total_seconds(),
        severity=watch_severity,
        silence_s=parse_age(silence).total_seconds() if silence else None,
        model=(provider, model, base_url),
        daily_usd=daily_usd,
        judge_share=judge_share,
        review_share=1 if review_share is None else review_share,
    )
    watchers = [Watcher(watching)] if watch or watching.is_asked_for else []
    readers = [RunReader(watching)] if review or review_share else []
    paths = [store] if store else []
    site = make_site(paths, partial(analyze, paths), may_write=not settings.access.has_tokens, receives=True)
    server.serve(
        settings, routes=[*store_routes(settings.store), *routes(site)], tasks=[_announce, *watchers, *readers]
    )


def stripped(token: str | None) -> str | None:
    """Strips whitespace from a token. One that was read from a file ends with a newline, which no header can carry."""
    return (token or "").strip() or None


async def _announce(running: "Running") -> None:
    warn(f"storing in {running.store.location}")
    if running.grpc_address:
        warn(f"listening for OTLP/gRPC on {running.grpc_address}")
    warn(f"the viewer is at {running.url}")
    warn(f"listening for OTLP/HTTP on {running.url}")
