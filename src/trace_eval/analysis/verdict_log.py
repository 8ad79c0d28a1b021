"""Writes what a model said about runs as evaluation records, which are stored, masked and deleted like scores."""

import json
import time
from dataclasses import replace
from typing import Literal, Self

from opentelemetry import trace
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from trace_eval.analysis.result import Analysis
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.json_types import Json
from trace_eval.base.project import state_dir
from trace_eval.mask import SecretsByTrace
from trace_eval.record.names import SCOPE, SCORE_SPAN
from trace_eval.record.problems import collected_problems
from trace_eval.record.provider import ids
from trace_eval.record.recorder import Output
from trace_eval.record.settings import RecorderSettings
from trace_eval.spans.builders import new_span, score_event
from trace_eval.store.durable import Store
from trace_eval.store.raw_spans import raw_row
from trace_eval.store.writing import append


class VerdictLog:
    """Appends each record to a score file of the project at once, so that an interruption loses none.

    Records quote their runs. So they go to TRACE_EVAL_ENDPOINT only if `analysis` read its runs from that server.
    """

    def __init__(self, analysis: Analysis | None = None, *, store: Store | None = None) -> None:
        """A server gives its `store`, which then takes the records, so that its readers and its retention see them."""
        self._store = store
        settings = RecorderSettings.resolve({})
        servers = {f"{segment.store}/v1/traces" for segment in analysis.inputs.segments} if analysis else set()
        endpoint = settings.endpoint if settings.endpoint in servers else None
        self._output = Output(
            replace(settings, content=True, folder=state_dir() / "traces", endpoint=endpoint, otlp=False)
        )
        self.has_written = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._output.close()

    def add(
        self,
        run_id: str,
        name: str,
        value: bool | float | None,
        *,
        source: Literal["judge", "review"],
        label: str | None = None,
        comment: str | None = None,
        details: Json | None = None,
        transcript: int | None = None,
    ) -> None:
        """Store one record, or raise TraceEvalError if it cannot be written.

        Give the run's `transcript`. Transcripts of different files often share ids, and it tells them apart.
        """
        now = time.time_ns()
        event = score_event(
            name,
            value,
            now,
            label=label,
            comment=comment,
            run_id=run_id,
            source=source,
            details=json.dumps(details, ensure_ascii=False) if details else None,
            transcript=transcript,
        )
        self.has_written = True
        if self._store:
            stored = new_span(SCORE_SPAN, now, now, {}, scope=SCOPE)
            stored.events = [event]
            append(self._store, "spans", [raw_row(0, stored)], SecretsByTrace())
            return
        sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
        span = ReadableSpan(
            SCORE_SPAN,
            trace.SpanContext(ids.generate_trace_id(), ids.generate_span_id(), False, sampled),
            events=[Event(event.name, event.attributes, now)],
            start_time=now,
            end_time=now,
            instrumentation_scope=InstrumentationScope(SCOPE),
        )
        with collected_problems() as problems:
            self._output.write(span)
        if problems:
            cause, _, _ = next(iter(problems.values())).partition(": dropped ")
            raise TraceEvalError(f"a verdict could not be stored: {cause}")
