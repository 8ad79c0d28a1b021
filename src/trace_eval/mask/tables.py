"""Secrets in a table, under a heading that names them: in Markdown, CSV, SQL, or the output of a database's shell."""

import re
from collections.abc import Iterator

from trace_eval.mask.names import secret_in, secret_name
from trace_eval.mask.patterns import PASSWORD, Family, Hit, Text

_HEADING = rf"(?:{PASSWORD}|secret|token|key)"
_HEADING_LINE = re.compile(rf"{_HEADING}\** *(?:[|,;\t]|\r*\n)")
_LINE = re.compile(r"([^\r\n]*)\r*\n?")
_TITLE = re.compile(r"""[ *"]*(?:[^\W\d][\w.()#-]*(?: [\w()-]+){0,3})?[ *"]*""")
_INSERT = re.compile(r"into [^\s(]{1,100}\s?\(([^()]{1,1000})\)\s*values")
_ROW = re.compile(r"[\s,]*+\(((?:'[^']{0,2000}+'|\([^()]{0,200}+\)|[^()']){1,2000}+)\)")
_CELL = re.compile(r"\s*+(?:N?\\*+'((?:[^'\\]|\\+[^'\\]|'')*+)\\*+'|(?:\([^()]*+\)|[^,])++)\s*+,?")
_LONGEST_HEADINGS = 400


def find_in_tables(text: Text) -> Iterator[Hit]:
    done = 0
    for heading in _HEADING_LINE.finditer(text.lower):
        if heading.start() < done:
            continue
        lines = _LINE.finditer(text.plain, max(done, text.plain.rfind("\n", done, heading.start()) + 1))
        first = next(lines)
        done = first.end()
        separator = max("|\t,;", key=first[1].count)
        titles = first[1].split(separator)
        if len(first[1]) > _LONGEST_HEADINGS or len(titles) < 2 or not all(map(_TITLE.fullmatch, titles)):
            continue
        if separator in ",;" and (f"{separator} " in first[1] or not titles[-1]):  # a sentence, or code
            continue
        names = [secret_name(title.strip(' *"')) for title in titles]
        for line in lines:
            if line[1] and not line[1].strip("-+|=: ─═├┼┤╞╪╡"):
                continue
            if len(cells := line[1].split(separator)) != len(titles):
                break
            at, done = line.start(), line.end()
            for cell, name in zip(cells, names, strict=True):
                value = cell.strip(' `"\\')
                if hit := secret_in(value, name and (name.doubted() if " " in value else name)):
                    yield at + cell.index(value) + hit[0], at + cell.index(value) + hit[1], hit[2]
                at += len(cell) + 1


def find_in_inserts(text: Text) -> Iterator[Hit]:
    for insert in _INSERT.finditer(text.lower):
        names = [secret_name(column.strip(' \r\n"`[]\\')) for column in text.plain[slice(*insert.span(1))].split(",")]
        at = insert.end()
        while any(names) and (row := _ROW.match(text.plain, at)):
            at = row.end()
            for cell, name in zip(_CELL.finditer(text.plain, *row.span(1)), names, strict=False):
                if cell[1] and (hit := secret_in(cell[1], name)):
                    yield cell.start(1) + hit[0], cell.end(1), hit[2]


# In JSON or a printed dict, a table is a list of rows with its headings nearby. The walk over a value masks it.
ROWS_SIGN = r"\[(?:[ \t\r\n]|\\+n)*[\[(]"
_JSON_HEADING = rf"""(?i:{_HEADING}|pwd?|pass|pin|cv[vc])\\*["']"""
ROWS_HINT = rf"{_JSON_HEADING}(?s:.*){ROWS_SIGN}|{ROWS_SIGN}(?s:.*){_JSON_HEADING}"
INSERTS = Family(
    rf"(?i:{_HEADING}[a-z0-9_, `\\\"]*\)(?:[ \r\n]|\\+n)*values)", find_in_inserts, r"(?i:\)(?:[ \r\n]|\\+n)*values)"
)
_BAR = r"(?:[|│┆]|\\+u250[26])"
_SEPARATOR = rf"(?:{_BAR} *\**|[,;]|\t|\\t)"
TABLES = Family(
    rf"(?i:{_SEPARATOR}[a-z_]*{_HEADING}\** *(?:[|,;\t\r\n]|\\+[rnt])|{_HEADING}\** *(?:{_BAR}|\t|,[a-z]))",
    find_in_tables,
    r"(?i:pass[wpc]|secret|(?:token|key)\** *(?:[|,\t\r\n]|\\+[rnt]))",
)
