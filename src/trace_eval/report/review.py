"""Lays out the result of `review`. `analyze` shows the failure rate with `rate_blocks`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from trace_eval.analysis.rows import Review
from trace_eval.report import figures as f
from trace_eval.report.commands import command_line, show_command
from trace_eval.report.diagnosis import model_line
from trace_eval.report.document import Block, Code, Document, Facts, Heading, Item, Paragraph

if TYPE_CHECKING:
    from trace_eval.llm.usage_report import ModelUsage
    from trace_eval.reviewing.results import ReviewResult, Work

Data = Mapping[str, Any]
_MAX_REASONS = 5
_MOST_UNCOVERED = 0.2


def review_document(result: "ReviewResult", paths: Sequence[str], top: int) -> Document:
    blocks: list[Block] = []
    title = f"{f.counted(result.runs['selected'], 'run')}, none reviewed"
    if result.failure_rate:
        title = failure_rate_text(result.failure_rate, result.runs)
        blocks += sample_blocks(result)
    if result.failure_rate or result.causes:
        blocks += _causes(result, paths, top)
    if work := list(work_blocks(result.work, result.model)):
        blocks += [Heading("This review"), *work] if blocks else work
    return Document(title, blocks)


def failure_rate_text(rate: Data, runs: Data) -> str:
    if is_representative(runs):
        return share_text(rate, "of runs fail")
    low, high = (f.percent(value, 1) for value in rate["interval"])
    return f"Between {low} and {high} of runs fail"


def is_representative(runs: Data) -> bool:
    """Whether the reviews stand for enough of the runs that their estimate may lead a report."""
    return bool(runs["uncovered"] <= _MOST_UNCOVERED * (runs["read"] + runs["unread"]))


def review_text(review: Review) -> str:
    """Writes one run's verdict on a line."""
    verdict = (
        f"{'failed' if review.failed else 'passed'}, by {f.one_line(review.model, 60)} (p_failed {review.p_failed:.2f})"
    )
    return f"{verdict}. {f.one_line(review.summary, 400)}".strip()


def share_text(share: Data, what: str = "of runs") -> str:
    """Write "31% of runs fail (24 to 38%)". The interval is left out where every run was read."""
    estimate, low, high = (f.percent(value, 1) for value in (share["estimate"], *share["interval"]))
    return f"{estimate} {what}" + (f" ({low.removesuffix('%')} to {high})" if low != high else "")


def sample_blocks(figures: Data) -> Iterator[Block]:
    """Says which runs the failure rate rests on, which it leaves out, and how it compares with labels."""
    runs, models = figures["runs"], " and ".join(f.one_line(name, 60) for name in figures["models"])
    read = f"{models} read {runs['read']:,} of {f.counted(runs['selected'], 'run')}"
    if runs["unread"]:
        read += f", {runs['read_at_random']:,} at random and {runs['read'] - runs['read_at_random']:,} for their risk,"
    yield Paragraph(
        f"{read} and judged {runs['failed']:,} to have failed. Unread: {runs['selected'] - runs['read']:,}."
    )
    if runs["uncovered"]:
        cause = "had no chance of being read, as they came later, were not selected or got no answer"
        effect = "Shares leave them out, and intervals allow for anything. Review again to cover them."
        yield Paragraph(f"About {f.counted(runs['uncovered'], 'run')} {cause}. {effect}", "warning")
    for key, cause in (("without_content", "recorded without content"), ("unfinished", "still under way")):
        if runs[key]:
            yield Paragraph(f"Left out of the rate: {f.counted(runs[key], 'run')} {cause}.", "warning")
    if agreement := figures["agreement"]:
        agrees = share_text({"estimate": agreement["rate"], "interval": agreement["interval"]}, "of the time")
        failed = f"{agreement['caught']:,} of the {agreement['labelled_failed']:,} labelled as failed"
        passed = f"{agreement['false_alarms']:,} of the {agreement['labelled_passed']:,} labelled as passed"
        yield Paragraph(f"It agrees with your labels {agrees}: it flags {failed}, and {passed}.")


def _causes(result: "ReviewResult", paths: Sequence[str], top: int) -> Iterator[Block]:
    causes = [cause for cause in result.causes if cause["status"] in ("open", "returned")]
    yield Heading(f"Causes: the top {top} of {len(causes):,}" if len(causes) > top else "Causes")
    if not result.causes:
        yield Paragraph(
            "The model reported no issue that the runs bear out.", "plain" if result.runs["failed"] else "good"
        )
    for rank, cause in enumerate(causes[:top], 1):
        about = [share_text(cause["share"])] if cause["share"] else []
        about += [f"seen in {f.counted(cause['runs'], 'run')}", f"severity {cause['severity']}", cause["problem_id"]]
        place = "Note" if cause["example_step"] is None else f"Step {cause['example_step']}"
        facts = [(place, cause["evidence"] and f"“{f.one_line(cause['evidence'], 200)}”")]
        facts += [("Why", f.one_line(cause["detail"], 300)), ("Fix", f.one_line(cause["fix"], 300))]
        details: list[Block] = [Paragraph(" · ".join(about)), Facts([(name, text) for name, text in facts if text])]
        title = f.one_line(cause["title"], 150)
        yield Item(
            f"{rank}.",
            title,
            [*details, Code(show_command(cause["example_run_id"], paths))],
            f.severity_tone(cause["severity"]),
        )
    if hidden := len(result.causes) - len(causes):
        yield Paragraph(f"Muted or resolved, and not shown: {f.counted(hidden, 'cause')}.", "quiet")
    if result.issues_grouped_by_words and len(causes) > 1:
        command = command_line("review", paths)
        grouped = f"{f.counted(result.issues_grouped_by_words, 'issue')} grouped by wording alone"
        yield Paragraph(
            f"{grouped}, so a cause may be listed several times. A model can group them by meaning:", "warning"
        )
        yield Code(f"{command} --group\n{command} --group --requests FILE    # with no key; then --replies")


def work_blocks(work: "Work", model: "ModelUsage | None") -> Iterator[Block]:
    """Says what this command read, what it could not, and what that cost."""
    if work.requests_written is not None:
        next_step = " Have a model answer them, and give its output to --replies." * bool(work.requests_written)
        yield Paragraph(f"Wrote {f.counted(work.requests_written, 'request')}.{next_step}")
    if work.read:
        dropped = (
            f" Dropped {f.counted(work.dropped_issues, 'issue')} with a wrong form, or no quote that the run bears out."
        )
        yield Paragraph(f"Read {f.counted(work.read, 'run')}.{dropped * bool(work.dropped_issues)}")
    if work.waiting_in_batches:
        waiting = f"{f.counted(work.waiting_in_batches, 'run')} waiting in the provider's batch"
        yield Paragraph(f"{waiting}. Review again to collect the answers, which can take a day.")
    if work.unanswered:
        yield Paragraph(f"No usable answer to {f.counted(len(work.unanswered), 'request')}:", "warning")
        reasons = list(dict.fromkeys(one.reason for one in work.unanswered))
        yield from (Paragraph(f.one_line(reason, 400), "quiet") for reason in reasons[:_MAX_REASONS])
    if work.stopped_by and not work.unanswered:
        yield Paragraph(work.stopped_by, "warning")
    if model:
        yield Paragraph(model_line(model), "quiet")
