"""Writes a review's requests in the form of OpenAI's batch input, and takes replies in the form of its batch output."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from trace_eval.base.errors import FileError
from trace_eval.base.json_text import as_text, parsed
from trace_eval.base.limits import MIB
from trace_eval.base.user_files import read_text
from trace_eval.base.whole_files import writing_whole
from trace_eval.llm import Question
from trace_eval.llm.offline import read_reply, request_body
from trace_eval.reviewing.causes import Grouping
from trace_eval.reviewing.reviewer import Reviewer

# These are OpenAI's limits for one batch.
_MOST_REQUESTS = 50_000
_MOST_BYTES = 200_000_000
_MOST_REPLY_BYTES = 512 * MIB
_GROUPING = "group-causes-"


class _Line(NamedTuple):
    place: str
    model: str
    text: str
    failure: str | None


def write_requests(reviewer: Reviewer, path: Path, run_ids: Sequence[str], model: str) -> None:
    questions = ((asked.loaded.run_id, asked.question) for asked in reviewer.to_review(run_ids[:_MOST_REQUESTS]))
    written = reviewer.work.requests_written = _write(path, questions, model)
    reviewer.keep_plan(set(run_ids[:written]))
    if written < len(run_ids):
        reviewer.work.stopped_by = "The file is as large as a batch may be. Review again when its replies are in."


def write_grouping_request(reviewer: Reviewer, path: Path, model: str) -> None:
    grouping = next(reviewer.groupings(regroup=True), None)
    reviewer.work.requests_written = _write(path, [(_name_of(grouping), grouping.question)] if grouping else [], model)


def take_replies(reviewer: Reviewer, path: Path) -> None:
    """Store each reply that can be used, and name the others."""
    lines, reviewer.replies_came_later = _read_lines(reviewer, path), True
    grouping_lines = {name: lines.pop(name) for name in list(lines) if name.startswith(_GROUPING)}
    known = {run.run_id for run in reviewer.candidates}
    if lines and known.isdisjoint(lines):
        cause = f"no reply is for any of these runs; the first is for {next(iter(lines))!r}"
        raise FileError(path, f"{cause}. Give the runs that --requests had; a transcript that changed is another run")
    for name in sorted(lines.keys() - known):
        reviewer.give_up(name, f"{lines[name].place}: it is for none of these runs.")
    for asked in reviewer.to_review([name for name in lines if name in known]):
        line = lines[asked.loaded.run_id]
        reply = line.failure or read_reply(asked.question, line.text)
        if isinstance(reply, str):
            reviewer.give_up(asked.loaded.run_id, f"{line.place}: {reply}.")
        else:
            reviewer.keep(asked, reply, line.model)
    for name, line in grouping_lines.items():
        _take_grouping(reviewer, name, line)


def _take_grouping(reviewer: Reviewer, name: str, line: _Line) -> None:
    if not (grouping := next(reviewer.groupings(regroup=True), None)):
        return
    if name != _name_of(grouping):
        reviewer.give_up(None, f"{line.place}: the issues have changed since this was asked; write the request again.")
    elif isinstance(reply := line.failure or read_reply(grouping.question, line.text), str):
        reviewer.give_up(None, f"{line.place}: {reply}.")
    else:
        grouping.by_model(reply)
        reviewer.save_groups(grouping)


def _name_of(grouping: Grouping) -> str:
    """The reply refers to issues by number, so it fits only the very list that was sent."""
    return _GROUPING + hashlib.sha256(grouping.question.prompt.encode(errors="replace")).hexdigest()[:16]


def _write(path: Path, questions: Iterable[tuple[str, Question[Any]]], model: str) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    written = 0
    with writing_whole(path, private=True) as file:
        for name, question in questions:
            request = {"custom_id": name, "method": "POST", "url": "/v1/chat/completions"}
            line = json.dumps(request | {"body": request_body(question, model)}, ensure_ascii=False)
            data = line.translate(_LINE_BREAKS).encode(errors="replace") + b"\n"
            if file.tell() + len(data) > _MOST_BYTES:
                break
            file.write(data)
            written += 1
    return written


_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
"""JSON allows these in a string, but some readers of lines would break at them."""


def _read_lines(reviewer: Reviewer, path: Path) -> dict[str, _Line]:
    lines: dict[str, _Line] = {}
    for place, entry in _entries(path):
        if not isinstance(entry, dict) or not isinstance(name := entry.get("custom_id"), str):
            reviewer.give_up(None, f"{place}: expected one JSON object with a `custom_id`.")
        elif "body" in entry and "response" not in entry:
            raise FileError(path, "this holds requests; --replies takes the answers to them")
        # A file may hold a failed try and a later one that worked, in either order.
        elif not (line := _line(place, entry)).failure or name not in lines:
            lines[name] = line
    if not lines:
        raise FileError(
            path, "holds no replies; each line needs a `custom_id` and a `response`, as in OpenAI's batch output"
        )
    return lines


def _entries(path: Path) -> Iterator[tuple[str, object]]:
    content = read_text(path, _MOST_REPLY_BYTES)
    if isinstance(listed := parsed(content.strip()), list):
        yield from ((f"{path}, entry {number}", entry) for number, entry in enumerate(listed, 1))
        return
    for number, text in enumerate(re.split(r"\r\n?|\n", content), 1):
        if text.strip():
            yield f"{path}:{number}", parsed(text.lstrip("\ufeff").strip())


def _line(place: str, entry: dict[str, Any]) -> _Line:
    try:
        body = (entry.get("response") or {}).get("body") or {}
        if error := entry.get("error") or body.get("error"):
            message = error.get("message") if isinstance(error, dict) else error
            return _Line(place, "", "", f"the request failed: {str(message)[:200].rstrip('.')}")
        choice = body["choices"][0]
        text, model = choice["message"].get("content"), str(body.get("model") or "unknown")
    except (LookupError, TypeError, AttributeError):
        return _Line(place, "", "", "expected the answer in `response.body.choices[0].message.content`")
    if choice.get("finish_reason") == "length":
        return _Line(place, model, "", "the reply was cut off")
    return _Line(place, model, as_text(text), None) if text else _Line(place, model, "", "the model gave no answer")
