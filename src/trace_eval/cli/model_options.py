"""Defines the options of every command that calls a model. Pass the first three to `trace_eval.llm.find_model`."""

from typing import Annotated

import typer

Provider = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="anthropic, openai, deepseek, azure, bedrock, vertex, ollama or compatible."
        " Default: the one whose key is set.",
    ),
]
Model = Annotated[str | None, typer.Option(metavar="NAME", help="The model to ask. Default: the provider's own.")]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="Send model calls to this compatible server.")]
MaxUsd = Annotated[float, typer.Option(min=0, metavar="USD", help="Spend at most this on model calls.")]
JudgeSample = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Each judged check reads a random sample of this many runs.")
]
NoLlm = Annotated[bool, typer.Option("--no-llm", help="Use the rules alone, even where a model is configured.")]

DEFAULT_MAX_USD = 1.0
