"""Reviews runs, and sums up what all their reviews say."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from filelock import FileLock, Timeout

from trace_eval.analysis import Analysis
from trace_eval.analysis.pipeline import Source, analysis_of, with_new_scores
from trace_eval.analysis.review_sample import review_figures, reviewed_causes, run_counts
from trace_eval.analysis.selection import PathLike, SelectionOptions
from trace_eval.analysis.verdict_log import VerdictLog
from trace_eval.base.errors import TraceEvalError
from trace_eval.base.project import private_dir
from trace_eval.cache.file_cache import Progress
from trace_eval.llm import DEFAULT_MAX_USD, HOW_TO_CONFIGURE, PROVIDERS, Client
from trace_eval.llm.usage_report import model_client, model_report
from trace_eval.reviewing.calls import forecast, group_issues, read_runs
from trace_eval.reviewing.pending_batches import collect_batches, send_batch
from trace_eval.reviewing.request_files import take_replies, write_grouping_request, write_requests
from trace_eval.reviewing.results import Rate, ReviewResult
from trace_eval.reviewing.reviewer import Reviewer
from trace_eval.reviewing.sampling import reading_order

_NO_MODEL = f"{HOW_TO_CONFIGURE} With no key, --requests FILE writes the questions for a model that you run."


@dataclass(frozen=True)
class ReviewOptions:
    """These are the options of `review`, which describes them."""

    sample: int | None = None
    requests: Path | None = None
    replies: Path | None = None
    batch: bool = False
    group: bool = False
    again: bool = False
    model: str | None = None
    read_tokens: int | None = None

    def __post_init__(self) -> None:
        if self.sample is not None and self.sample < 1:
            raise TraceEvalError(f"--sample must be 1 or more, not {self.sample}")
        ways = {"--requests": self.requests, "--replies": self.replies, "--batch": self.batch}
        if len(given := [name for name, value in ways.items() if value]) > 1:
            raise TraceEvalError(f"give {given[0]} or {given[1]}, not both")
        if self.batch and self.group:
            raise TraceEvalError("--group makes one call, and takes no --batch")

    @property
    def calls_model(self) -> bool:
        return not (self.requests or self.replies)


def review(
    *source: Source,
    sample: int | None = None,
    requests: PathLike | None = None,
    replies: PathLike | None = None,
    batch: bool = False,
    group: bool = False,
    again: bool = False,
    provider: str | None = None,
    model: str | None = None,
    base_url: str | None = None,
    max_usd: float = DEFAULT_MAX_USD,
    read_tokens: int | None = None,
    **selection: Unpack[SelectionOptions],
) -> ReviewResult:
    """Have a model read runs that it has not read, and estimate how many runs fail and why.

    The result is true only if `trace-eval review` would exit with 0. It is also the dict that `--format json` prints.

    Args:
        source: The result of `analyze`, or paths of spans. With none, this project's traces are read.
        sample: The most runs to read. With none, as many are read as `max_usd` allows.
        requests: Write the requests to this file, as OpenAI's batch input, in place of sending them.
        replies: Take the answers from this file of OpenAI's batch output.
        batch: Send the requests through the provider's batch API, at half price. A later call collects the answers.
        group: Read no runs, and have the model group the issues that were grouped by their words alone.
        again: Also read the runs that another model has read.
        provider: The provider of the model that reads.
        model: The name of that model.
        base_url: The address of the model's API, if it is not the provider's default.
        max_usd: The most that model calls may cost, in dollars.
        read_tokens: The most tokens that the model reads of one run's steps.
        selection: `since`, `where` and the other options that select runs, as for `analyze`.

    Raises:
        TraceEvalError: Nothing could be read, or an argument is wrong.
    """
    requests_file, replies_file = (Path(path) if path else None for path in (requests, replies))
    options = ReviewOptions(sample, requests_file, replies_file, batch, group, again, model, read_tokens)
    with model_client(provider, model, base_url, max_usd, wanted=options.calls_model) as client:
        return review_analysis(analysis_of(source, selection), client, options)[0]


def review_analysis(
    analysis: Analysis,
    client: Client | None,
    options: ReviewOptions,
    announce: Callable[[str], object] = lambda _: None,
    progress: Progress = lambda *_: None,
) -> tuple[ReviewResult, Analysis]:
    """Return the result of `review`, and the analysis with the new reviews. `announce` is told the likely cost."""
    with _one_at_a_time(announce) if client else nullcontext(), VerdictLog(analysis) as log:
        analysis = with_new_scores(analysis) if client else analysis
        reviewer = Reviewer(analysis, log, options.read_tokens)
        try:
            _read(reviewer, client, options, announce, progress)
        finally:
            reviewer.save_draws()
        if not options.requests:
            reviewer.take_notes()
            group_issues(reviewer, client, regroup=bool(client and options.group))
    analysis = with_new_scores(analysis) if log.has_written else analysis
    return _result(analysis, reviewer, client), analysis


@contextmanager
def _one_at_a_time(announce: Callable[[str], object]) -> Iterator[None]:
    """Two reviews at once would choose the same runs, and pay for each twice."""
    lock = FileLock(private_dir("batches") / "review.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        announce("waiting for another review in this project to end")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _read(
    reviewer: Reviewer,
    client: Client | None,
    options: ReviewOptions,
    announce: Callable[[str], object],
    progress: Progress,
) -> None:
    model = client.config.model if client else options.model or PROVIDERS["openai"].model
    order = [run.run_id for run in reading_order(reviewer.candidates, model if options.again else None)]
    order = order[: options.sample]
    if options.replies:
        take_replies(reviewer, options.replies)
    elif options.requests and options.group:
        reviewer.take_notes()
        write_grouping_request(reviewer, options.requests, model)
    elif options.requests:
        write_requests(reviewer, options.requests, order, model)
    elif not options.group and collect_batches(reviewer, client):
        return  # The user came back for answers, and may not mean to spend again.
    elif not client:
        reviewer.work.stopped_by = _NO_MODEL if order or options.group else None
    elif order and options.batch:
        send_batch(reviewer, client, order, announce)
    elif order and not options.group:
        expected, cost = forecast(reviewer, client, order)
        announce(cost)
        read_runs(reviewer, client, order, expected, progress)


def _result(analysis: Analysis, reviewer: Reviewer, client: Client | None) -> ReviewResult:
    figures = review_figures(analysis)
    selected = {run.key for run in reviewer.candidates}
    issues = [issue for record in reviewer.records if record.run in selected for issue in record.details.issues]
    return ReviewResult(
        failure_rate=Rate(**figures["failure_rate"]) if figures else None,
        causes=reviewed_causes(analysis.records("FROM problems"), figures),
        runs=figures["runs"] if figures else run_counts(analysis),
        agreement=figures and figures["agreement"],
        models=figures["models"] if figures else [],
        issues_grouped_by_words=sum(issue.grouped_by == "words" for issue in issues),
        work=reviewer.work,
        model=model_report(client),
    )
