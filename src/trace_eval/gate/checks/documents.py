"""Finds the documents that a run retrieved, in its retrieval steps or in the results of its tools."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from trace_eval.base.json_text import as_text, parsed
from trace_eval.gate.checks.subject import Subject

_ID_KEYS = ("id", "doc_id", "document_id", "chunk_id", "node_id", "id_", "_id", "source", "url")
_TEXT_KEYS = ("content", "text", "page_content", "snippet", "body", "passage")


class RetrievedDocument(NamedTuple):
    ids: tuple[str, ...]
    """This lists every id of the document, the most specific first."""
    text: str


class Retrieved(NamedTuple):
    documents: list[RetrievedDocument]
    gap: str | None


def retrieved(subject: Subject, tools: Sequence[str], *, with_tools: bool = False) -> Retrieved:
    """Returns the retrieved documents, and the reason why some may be missing.

    If `tools` are named, only their results count. Otherwise the first of these that exists is used: the agent's
    `retrieved_context`, its retrieval steps, and the results of all its tools. `with_tools` joins the last two.
    """
    if not tools and subject.target and subject.reports_documents:
        return Retrieved(list(_documents(subject.target.fields["retrieved_context"])), None)
    steps = subject.results
    if tools:
        steps = [step for step in steps if step.name in tools]
    elif not with_tools:
        steps = [step for step in steps if step.kind == "retrieval"] or steps
    is_blind = any(step.output is None and not step.failed for step in steps)
    gap = (subject.gap if steps else subject.calls_gap) or ("what was retrieved is not recorded" if is_blind else None)
    found = [
        document for step in steps if step.output and not step.failed for document in _documents(parsed(step.output))
    ]
    return Retrieved(found, gap)


def texts_in(result: str) -> list[str]:
    return [document.text for document in _documents(parsed(result))]


def _documents(data: Any) -> Iterator[RetrievedDocument]:
    if isinstance(data, list | tuple):
        for item in data:
            yield from _documents(item)
    elif not isinstance(data, dict):
        yield RetrievedDocument((), as_text(data))
    else:
        metadata = parsed(data.get("metadata"))
        places = [data, metadata] if isinstance(metadata, dict) else [data]
        ids = tuple(str(place[key]) for place in places for key in _ID_KEYS if type(place.get(key)) in (str, int))
        is_document = any(isinstance(data.get(key), str) for key in _TEXT_KEYS) and ids
        inner = [] if is_document else [document for value in data.values() for document in _nested(value)]
        if any(document.ids for document in inner):
            yield from inner
        else:
            yield RetrievedDocument(ids, "\n".join(map(as_text, data.values())))


def _nested(value: Any) -> Iterator[RetrievedDocument]:
    if isinstance(value, list | dict):
        yield from _documents(value)
