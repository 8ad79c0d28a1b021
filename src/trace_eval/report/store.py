"""Lays out a store's contents, and what was deleted from it."""

from typing import Any

from trace_eval.report.document import Document, Facts, Paragraph


def store_document(result: dict[str, Any]) -> Document:
    facts = [
        ("Location", result["store"]),
        ("Spans", f"{result['spans']:,}"),
        ("Logs", f"{result['logs']:,}"),
        ("Files", f"{result['files']:,} ({result['incoming_files']:,} not yet compacted)"),
    ]
    if result["first"]:
        facts.append(("Period", f"{result['first']:%Y-%m-%d %H:%M} to {result['last']:%Y-%m-%d %H:%M} UTC"))
    return Document("Store", [Facts(facts)])


def deletion_document(result: dict[str, Any]) -> Document:
    facts = [(name.title(), f"{count:,}") for name, count in result["deleted"].items()]
    facts += [("Text removed from", path) for path in result["rewritten"]]
    facts += [("Still in", path) for path in result["still_in"]]
    notes = ["Edit or delete each file that they are still in."] if result["still_in"] else []
    if result["rewritten"] or result["still_in"]:
        notes.append("If these files are in git, its history keeps their text.")
    title = "Deleted in part" if result["still_in"] else "Deleted"
    return Document(title, [Facts(facts), *([Paragraph(" ".join(notes))] if notes else [])])
