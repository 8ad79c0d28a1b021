"""Runs a program while private names of another library are renamed as that library loads."""

import textwrap

RENAMING = """
import re, sys
from importlib.machinery import SourceFileLoader

get_code = SourceFileLoader.get_code

def get_renamed_code(loader, module):
    if module.startswith({package!r}):
        source = loader.get_source(module)
        # An import of the module `_tracer` stays, since its file keeps its name.
        renamed = re.sub(r"(?<!langchain\\.)(?<!openai_agents\\.)\\b({names})\\b", r"\\1_renamed", source)
        if renamed != source:
            renamed_modules.append(module)
            return loader.source_to_code(renamed, loader.path)
    return get_code(loader, module)

renamed_modules = []
SourceFileLoader.get_code = get_renamed_code
"""
APPLICATION = """
import os, trace_eval
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

framework = trace.get_tracer("framework")
trace_eval.instrument(quiet=True, files=True, endpoint=ENDPOINT)

@trace_eval.tool
def refund(order_id):
    raise KeyError(order_id)

with trace_eval.run("desk", input="Hello") as run:
    with framework.start_as_current_span("with no provider"):
        pass
    with TracerProvider().get_tracer("shop").start_as_current_span("with its own provider") as span:
        span.add_event("queried")
    try:
        refund("4821")
    except KeyError:
        run.output = "Sorry."
if not (child := os.fork()):
    trace_eval.tool(abs)(1)
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
"""
ALL_SPANS = {
    "invoke_agent desk",
    "with no provider",
    "with its own provider",
    "execute_tool refund",
    "execute_tool abs",
}


def warnings_without(python, names, package, program):
    source = RENAMING.format(package=package, names=names) + textwrap.dedent(program) + "assert renamed_modules"
    stderr = python(source).stderr
    assert "Traceback" not in stderr
    return [line for line in stderr.splitlines() if line.startswith("trace-eval:")]
