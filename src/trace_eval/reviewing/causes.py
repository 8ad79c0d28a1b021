"""Groups issues and people's notes into problems whose ids last. A known cause is preferred to a new one."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import msgspec
import numpy as np
from pydantic import BaseModel

from trace_eval.analysis.problem_state import load_decisions
from trace_eval.analysis.taxonomy import UNLISTED
from trace_eval.llm import FENCE_NOTICE, Question, fence
from trace_eval.reviewing.question import one_line
from trace_eval.reviewing.records import Issue, Record

_INSTRUCTIONS = f"""\
Reviews of an AI agent's runs found the numbered issues that you are given. Group them into causes for the agent's \
owner, who will read the list and make one change for each cause.

- Issues share a cause if one change to the prompt, a tool or the code would address them all, whatever their wording, \
language or category. Prefer a few broad causes that are still concrete to many narrow ones.
- The owner can take in only a short list, so open at most {{most}} new causes. Put a rare issue with its nearest \
relatives, under a title that is true of them all.
- Where a known cause fits, give its number as `known` and leave `title` empty. Open a new cause only for the rest.
- A title says what the agent does wrong, in at most 12 plain words that are true of each of its issues. Begin with a \
verb, and use no ids, names or amounts. Example: "Cancels the whole order when asked to cancel one item". A category \
such as "Breaks the policy" is no title.
- Put each issue's number in exactly one cause.

{FENCE_NOTICE}"""
_SHORT_LIST, _FEWEST_NEW = 11, 4
_AT_ONCE = 200
_MOST_KNOWN = 100
_EXAMPLES = 20
_LONGEST_TITLE = 120
_LONGEST_LINE = 400
_ID_DIGITS = 7


class Group(BaseModel):
    title: str
    known: int | None
    issues: list[int]


class Groups(BaseModel):
    causes: list[Group]


@dataclass(frozen=True)
class Cause:
    problem_id: str
    title: str
    examples: list[Issue]


def problem_id_of(title: str) -> str:
    """The id has the form of a rule's problem's, and follows from the title that the cause was opened under."""
    number = int.from_bytes(hashlib.sha256(title.casefold().encode(errors="replace")).digest()) % 36**_ID_DIGITS
    return f"p{np.base_repr(number, 36).lower():0>{_ID_DIGITS}}"


def on_its_own(issue: Issue) -> Issue:
    """Make an issue a problem of its own, which it stays until it is grouped."""
    title = one_line(issue.cause, _LONGEST_TITLE)
    return msgspec.structs.replace(issue, problem_id=problem_id_of(title), title=title)


def known_causes(records: Iterable[Record], titles: Mapping[str, str], apart_from: Sequence[Issue] = ()) -> list[Cause]:
    """Return the causes of the grouped issues, the commonest first, and then those that only `titles` has."""
    members, left_out = defaultdict(list), {id(issue) for issue in apart_from}
    for issue in (issue for record in records for issue in record.details.issues):
        if issue.grouped_by and issue.problem_id and issue.title and id(issue) not in left_out:
            members[issue.problem_id].append(issue)
    ranked = sorted(members.items(), key=lambda entry: (-len(entry[1]), entry[0]))
    causes = [Cause(problem_id, str(issues[0].title), issues[:_EXAMPLES]) for problem_id, issues in ranked]
    others = ((problem_id, title) for problem_id, title in titles.items() if problem_id not in members)
    return causes + [Cause(name, title, [Issue(cause=title, category=UNLISTED, severity=1)]) for name, title in others]


def decided_causes() -> dict[str, str]:
    """A muted cause stays known after its runs have gone, so that it is still muted when it comes back."""
    return {name: one.title for name, one in load_decisions().items() if name == problem_id_of(one.title)}


def waiting_issues(records: Iterable[Record], *, regroup: bool) -> list[Issue]:
    """Return the issues that are not grouped. `regroup` adds those grouped by words, unless a user acted on them."""
    decided = load_decisions()
    return [
        issue
        for record in records
        for issue in record.details.issues
        if issue.grouped_by is None or (regroup and issue.grouped_by == "words" and issue.problem_id not in decided)
    ]


class Grouping:
    """Groups as many of the waiting issues as fit into one question. It changes the issues in place."""

    def __init__(self, waiting: Sequence[Issue], known: Sequence[Cause]) -> None:
        same_words = defaultdict(list)
        for issue in waiting:
            same_words[issue.cause.casefold()].append(issue)
        self._items = list(same_words.values())[:_AT_ONCE]
        self._known = list(known)

    @property
    def issues(self) -> list[Issue]:
        return [issue for item in self._items for issue in item]

    @cached_property
    def question(self) -> Question[Groups]:
        known = [f"{number}. {cause.title}" for number, cause in enumerate(self._known[:_MOST_KNOWN], 1)]
        lines = [f"{number}. {_described(item)}" for number, item in enumerate(self._items, 1)]
        parts = ["Known causes:\n" + fence("known", "\n".join(known)) if known else "No cause is known yet."]
        parts.append("Issues:\n" + fence("issues", "\n".join(lines)))
        most = max(_SHORT_LIST - len(known), _FEWEST_NEW)
        return Question(_INSTRUCTIONS.format(most=most), "\n\n".join(parts), Groups, self._complaint)

    def by_model(self, reply: Groups) -> None:
        """Apply a model's groups. What it left out is then grouped by words."""
        left = dict(enumerate(self._items, 1))
        for group in sorted(reply.causes, key=lambda group: -len(group.issues)):
            known = self._known[group.known - 1] if group.known and 0 < group.known <= len(self._known) else None
            title = one_line(group.title, _LONGEST_TITLE).rstrip(".")
            if (known or title) and (items := [left.pop(number) for number in group.issues if number in left]):
                self._assign(items, known or self._opened(title, items), "model")
        self._by_words(list(left.values()))

    def by_words(self) -> None:
        self._by_words(self._items)

    def _by_words(self, items: Sequence[list[Issue]]) -> None:
        from trace_eval.reviewing.similar import group_by_words

        if not items:
            return
        # A model that was shown a known title may repeat it, so the title counts as an example too.
        known = [[msgspec.structs.replace(one.examples[0], cause=one.title), *one.examples] for one in self._known]
        for place, members in group_by_words([item[0] for item in items], known):
            own = [items[member] for member in members]
            title = one_line(max(own, key=len)[0].cause, _LONGEST_TITLE)
            self._assign(own, self._opened(title, own) if place is None else self._known[place], "words")

    def _opened(self, title: str, items: Sequence[list[Issue]]) -> Cause:
        """Open a cause. If its issues were grouped before, it keeps the id that most of them had."""
        if same := next((cause for cause in self._known if cause.title.casefold() == title.casefold()), None):
            return same
        issues, taken = [issue for item in items for issue in item], {cause.problem_id for cause in self._known}
        earlier = Counter(one.problem_id for one in issues if one.grouped_by and one.problem_id not in taken)
        problem_id = next((name for name, _ in earlier.most_common(1) if name), None) or problem_id_of(title)
        while problem_id in taken:
            problem_id = problem_id_of(problem_id)
        self._known.append(Cause(problem_id, title, issues))
        return self._known[-1]

    def _assign(self, items: Sequence[list[Issue]], cause: Cause, grouped_by: Literal["model", "words"]) -> None:
        for issue in (issue for item in items for issue in item):
            issue.problem_id, issue.title, issue.grouped_by = cause.problem_id, cause.title, grouped_by

    def _complaint(self, reply: Groups) -> str | None:
        placed = {number for group in reply.causes for number in group.issues if 0 < number <= len(self._items)}
        return None if placed else "it puts no issue into a cause"


def _described(item: Sequence[Issue]) -> str:
    first = item[0]
    about = [first.explanation, first.fix and f"Fix: {first.fix}", len(item) > 1 and f"Seen {len(item)} times."]
    facts = " ".join(fact for fact in about if fact)
    return one_line(first.cause, _LONGEST_LINE) + (f" ({one_line(facts, _LONGEST_LINE)})" if facts else "")
