"""Adds a check to a file of checks that a user wrote, and keeps its comments and layout."""

import json
import shutil
import textwrap
from pathlib import Path

import yaml

from trace_eval.base.errors import FileError
from trace_eval.base.json_types import Json
from trace_eval.base.readable_yaml import to_yaml
from trace_eval.base.user_files import read_text
from trace_eval.base.user_yaml import Value
from trace_eval.gate.checks.plain_data import load_data


def listed_checks(path: Path) -> list[object]:
    """Returns the file's checks as plain data. It does not parse them, since that would import the user's code."""
    return [item.data() for item in _listed(load_data(path)).items()] if path.exists() else []


def append_check(path: Path, check: Json) -> None:
    """Adds a check after the last one. Every character of the file stays, or else the file is not changed."""
    before, target = listed_checks(path), path.resolve()
    is_json = path.suffix.lower() == ".json"
    text = read_text(path) if path.exists() else "[]\n" if is_json else ""
    encoding = json.detect_encoding(path.read_bytes()) if path.exists() else "utf-8"
    draft = target.with_name(f".{target.stem}.draft{path.suffix}")
    try:
        draft.write_bytes(_appended(text, check, is_json).encode(encoding))
        if path.exists():
            shutil.copymode(target, draft)
        if not _holds(draft, [*before, check]):
            raise FileError(path, f"its layout is unusual, so add this check by hand:\n{_as_item(check)}")
        draft.replace(target)
    except OSError as error:
        raise FileError(path, f"{error.strerror}") from None
    finally:
        if draft.exists():
            draft.unlink()


def _holds(path: Path, checks: list[object]) -> bool:
    try:
        return listed_checks(path) == checks
    except FileError:
        return False


def _listed(root: Value) -> Value:
    return root.mapping(["checks"], ["checks"])["checks"] if root.is_mapping else root


def _appended(text: str, check: Json, is_json: bool) -> str:
    try:
        root = yaml.compose(text.replace("\t", " "))  # JSON may be indented with tabs, and YAML may not.
    except yaml.YAMLError:
        return text
    node = root.value[0][1] if isinstance(root, yaml.MappingNode) else root
    if isinstance(node, yaml.SequenceNode) and node.flow_style:
        at = node.value[-1].end_mark.index if node.value else node.start_mark.index + 1
        if node.value or is_json or (getattr(root, "flow_style", False) and root is not node):
            return text[:at] + ", " * bool(node.value) + json.dumps(check, ensure_ascii=False) + text[at:]
        # An empty list becomes a block, which is easier to read and to add to.
        return _appended(text[: at - 1].rstrip(" ") + text[node.end_mark.index :], check, is_json)
    is_list = isinstance(node, yaml.SequenceNode)
    item = textwrap.indent(_as_item(check), " " * (node.start_mark.column if node and is_list else 2))
    at = root.end_mark.index if root and is_list else len(text)
    added = "\n" * (text[:at][-1:] not in ("", "\n")) + "checks:\n" * (root is None) + item
    return text[:at] + (added.replace("\n", "\r\n") if "\r\n" in text else added) + text[at:]


def _as_item(check: Json) -> str:
    return textwrap.dedent(to_yaml({"checks": [check]}).partition("\n")[2])
