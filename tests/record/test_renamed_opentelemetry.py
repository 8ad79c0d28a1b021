import pytest
from record.renaming import ALL_SPANS, APPLICATION, warnings_without

# Private names of OpenTelemetry that recording could be tempted by, or uses only to make a fork safer.
OTHER_NAMES = (
    "_noop_tracer|_real_tracer|_attributes|_dict|_events|_links|_context|_name|_status|_end_time|_span_processor"
    "|_handle_fork|_tracers_lock|_SUPPRESS_INSTRUMENTATION_KEY"
)


@pytest.mark.parametrize("names", ["_noop_tracer", OTHER_NAMES], ids=["_noop_tracer", "all"])
def test_recording_needs_no_other_private_name_of_opentelemetry(names, python, traces, receiver):
    program = APPLICATION.replace("ENDPOINT", repr(receiver.url))
    packages = tuple(f"opentelemetry.{name}" for name in ("trace", "context", "attributes", "sdk", "exporter", "instr"))
    assert warnings_without(python, names, packages, program) == []
    spans = {span.name: span for span in traces.spans()}
    assert set(spans) == {span.name for span in receiver.spans} == ALL_SPANS
    assert spans["invoke_agent desk"].attributes["trace_eval.output"] == "Sorry."
    assert spans["execute_tool refund"].status["code"] == 2
    assert list(spans["execute_tool refund"].events) == ["exception"]
    assert list(spans["with its own provider"].events) == ["queried"]
