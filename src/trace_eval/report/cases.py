"""Lays out the results of `cases`."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from trace_eval.base.json_types import Json
from trace_eval.base.readable_yaml import to_yaml
from trace_eval.report import figures as f
from trace_eval.report.diagnosis import model_line
from trace_eval.report.document import Block, Code, Document, Facts, Item, Paragraph, Table, Tone

_SHOWN_LINES = 60
_TONES: dict[str, Tone] = {"approved": "good", "covered": "good", "candidate": "warning", "rejected": "quiet"}
_SIZES = {"turns": "Turns", "earlier_messages": "Earlier messages", "tool_results": "Tool results"}


def added_document(result: Json) -> Document:
    cases = result["cases"]
    new = sum(case["is_new"] for case in cases)
    if len(cases) > 1:
        known = f"; {len(cases) - new:,} had a case already" * (new < len(cases))
        return Document(f"Added {f.counted(new, 'candidate')}{known}", [*map(_entry, cases), _next(cases[0], "show")])
    (case,) = cases
    lines = case["text"].splitlines()
    more = ["# … the file has the rest"] * (len(lines) > _SHOWN_LINES)
    blocks = [Code("\n".join(lines[:_SHOWN_LINES] + more)), *_notes(case), _file(case)]
    blocks += [_next(case, "minimize", "approve")] if case["status"] == "candidate" else []
    return Document("Added a candidate" if new else f"There is a case already ({case['status']})", blocks)


def check_document(result: Json, paths: Sequence[str]) -> Document:
    """Lays out the result of `problems check`."""
    option = ["--checks", result["file"]] * (result["file"] != "checks.yaml")
    blocks = [Code(to_yaml(result["check"]).rstrip()), Code(shlex.join(["trace-eval", "check", *paths, *option]))]
    added = f"Added a check for {result['problem_id']} to {result['file']}"
    return Document(
        added if result["is_new"] else f"{result['file']} already checks for {result['problem_id']}", blocks
    )


def list_document(result: Json) -> Document:
    cases = sorted(result["cases"], key=lambda case: (case["status"] == "rejected", case["status"] == "approved"))
    if not cases:
        return Document("No cases", [Code("trace-eval cases add RUN|PROBLEM|FILE")])
    counts = ", ".join(f"{count:,} {name}" for name, count in Counter(case["status"] for case in cases).items())
    return Document(f"{f.counted(len(cases), 'case')}: {counts}", list(map(_entry, cases)))


def case_document(case: Json) -> Document:
    facts = {"Status": _standing(case), "Suite": case["suite"], "Problems": ", ".join(case["problems"])}
    facts |= {key.replace("_", " ").capitalize(): value for key, value in (case["source"] or {}).items()}
    blocks: list[Block] = [Facts([(label, value) for label, value in facts.items() if value])]
    log = [[one["action"], one["by"], f.moment(one["at"]), one.get("note", "")] for one in case["log"]]
    blocks += [Code(case["text"].rstrip()), *_notes(case), _file(case)]
    return Document(case["id"], blocks + ([Table(["What", "Who", "When (UTC)", "Note"], log, range(4))] if log else []))


def decided_document(result: Json, status: str) -> Document:
    cases = result["cases"]
    blocks: list[Block] = list(map(_entry, cases))
    if status == "approved":
        suite = [cases[0]["suite"]] if cases[0]["suite"] else []
        blocks.append(Code(shlex.join(["trace-eval", "run", *suite, *(["-k", _short(cases[0])] * (len(cases) == 1))])))
    return Document(f"{status.capitalize()} {f.counted(len(cases), 'case')}", blocks)


def minimized_document(result: Json) -> Document:
    case, sides = result["case"], (result["before"], result["after"])
    rows = [
        [label, *(f.count(side[key]) for side in sides)]
        for key, label in (_SIZES | {"characters": "Characters of text"}).items()
        if sides[0][key]
    ]
    rows.append(["Replays that fail", *(f"{side['failed']} of {result['repeat']}" for side in sides)])
    blocks: list[Block] = [Table(["", "Before", "After"], rows)]
    said = case["scenario"].get("turns") or [case["scenario"]["input"]]
    blocks.append(Facts([("Input", f.one_line(str(said[-1]), 300)), ("Fails", "; ".join(result["failing_checks"]))]))
    if result["stopped"]:
        blocks.append(Paragraph(f"It may shrink further. {result['stopped']}", "warning"))
    blocks.append(Paragraph(f"{f.counted(result['replays'], 'replay')}. {model_line(result['model'])}", "quiet"))
    blocks += [_next(case, "approve")] if case["status"] == "candidate" else []
    return Document(f"{'Minimized' if result['changed'] else 'Nothing dropped from'} {case['id']}", blocks)


def coverage_document(result: Json, paths: Sequence[str]) -> Document:
    summary, blocks = result["summary"], list[Block](map(_problem, result["problems"]))
    if quiet := result["quiet"]:
        blocks.append(Paragraph(f"No run here has the problem of {f.counted(len(quiet), 'approved case')}.", "good"))
    if unreviewed := result["unreviewed"]:
        unknown = (
            f"Only `trace-eval review` can tell whether the mistake of {f.counted(len(unreviewed), 'case')} came back"
        )
        blocks.append(Paragraph(f"{unknown}, and it has read no run since the approval.", "warning"))
    if bare := next((problem for problem in result["problems"] if not problem["cases"]), None):
        blocks.append(Code(shlex.join(["trace-eval", "cases", "add", bare["problem_id"], *paths])))
    if gate := result.get("gate"):
        blocks.append(Paragraph(f"{gate['verdict']}: {gate['reason']}", f.verdict_tone(gate["verdict"])))
    title = f"{summary['with_approved_case']:,} of {f.counted(summary['problems'], 'problem')} with an approved case"
    return Document(title + f"; {summary['returned']:,} came back" * bool(summary["returned"]), blocks)


def generated_document(result: Json) -> Document:
    cases = result["cases"]
    rows = [[_short(one), one["source"]["strategy"], f.one_line(one["source"]["scenario"], 60)] for one in cases]
    blocks: list[Block] = [Table(["Case", "Strategy", "Variant of"], rows, range(3))] if rows else []
    blocks += [Paragraph(note, "warning") for note in dict.fromkeys(note for case in cases for note in case["notes"])]
    if skipped := result["skipped"]:
        blocks.append(Paragraph(f"Left out, since their input is not text: {', '.join(skipped)}.", "quiet"))
    blocks += [Paragraph(reason, "warning") for reason in dict.fromkeys(result["failures"])]
    blocks += [Paragraph(model_line(result["model"]), "quiet")] if result["model"] else []
    blocks += [_next(cases[0], "show", "approve")] if cases else []
    known = f"; {result['known']:,} were there already" * bool(result["known"])
    return Document(f"Added {f.counted(len(cases), 'candidate')}{known}", blocks)


def _entry(case: Json) -> Item:
    about = [_standing(case), *case["problems"][:3]]
    details = [
        Paragraph(f.one_line(str(case["scenario"].get("description", "")), 150)),
        Paragraph(" · ".join(about), "quiet"),
    ]
    tone = "warning" if case["changed_since_approval"] else _TONES[case["status"]]
    return Item("-", case["id"], [line for line in details if line.text], tone)


def _standing(case: Json) -> str:
    last = next((one for one in reversed(case["log"]) if one["action"] == case["status"]), None)
    decided = f" by {last['by']} on {f.moment(last['at'])} UTC" if last else ""
    return f"{case['status']}{decided}{', and changed since' * case['changed_since_approval']}"


def _problem(problem: Json) -> Item:
    about = [problem["state"], f"severity {problem['severity']}", f.counted(problem["runs"], "run")]
    if problem["runs_since_approval"]:
        about.append(f"{problem['runs_since_approval']:,} since the approval")
    details = [Paragraph(" · ".join(about))]
    details += [Paragraph(f"{case['id']} ({case['status']})", "quiet") for case in problem["cases"][:3]]
    return Item(problem["problem_id"], f.one_line(problem["title"], 150), details, _TONES.get(problem["state"], "bad"))


def _notes(case: Json) -> Iterator[Block]:
    return (Paragraph(note, "warning") for note in case["notes"])


def _file(case: Json) -> Code:
    return Code(os.path.relpath(case["path"]))


def _next(case: Json, *commands: str) -> Code:
    return Code("\n".join(shlex.join(["trace-eval", "cases", command, _short(case)]) for command in commands))


def _short(case: Json) -> str:
    """Returns the code at the end of a generated case's id, or the whole id of a case that was written by hand."""
    return str(case["id"].rpartition("-")[2] if case["source"] else case["id"])
