"""Holds the reference pages to the code: their commands, Python, checks and links."""

import re
import runpy
import shlex
import shutil
from itertools import takewhile
from pathlib import Path

import pytest
from doc_pages import FENCE, PAGES, ROOT, code_blocks

from trace_eval.gate.checks import load_checks

GENERATOR = runpy.run_path(str(ROOT / "docs" / "write_commands.py"))
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(language, wanted):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (own, code) in enumerate(code_blocks(page))
        if own == language and re.search(wanted, code)
    ]


@pytest.fixture(scope="module")
def options():
    return {
        context.command_path: {name for one in context.command.params for name in (*one.opts, *one.secondary_opts)}
        for context in GENERATOR["contexts"]()
    }


def test_the_command_reference_is_current():
    assert GENERATOR["PAGE"].read_text() == GENERATOR["page"](), "run: python docs/write_commands.py"


@each_page
def test_each_command_shown_exists_with_its_options(page, options):
    for line in re.findall(r"(?m)^(?:\S+=\S+ |uv run )*(trace-eval [a-z].*)", "".join(c for _, c in code_blocks(page))):
        words = list(takewhile(lambda word: word not in ("--", "|"), shlex.split(line.rstrip("\\"), comments=True)))
        known = options.get(" ".join(words[:3])) or options[" ".join(words[:2])]
        assert {word for word in words if re.fullmatch(r"--?[a-z][a-z-]*", word)} <= known | {"--help"}, line


@pytest.mark.parametrize("code", blocks("python", r'"examples/spans"'))
def test_python_that_reads_the_example_runs(code):
    shutil.copytree(ROOT / "examples" / "spans", "examples/spans")
    names = {}
    exec(code, names)
    assert names["result"] is not None


@pytest.mark.parametrize("code", blocks("yaml", r"\A(#.*\n)*checks:"))
def test_a_checks_file_loads(code):
    Path("checks.yaml").write_text(code)
    assert load_checks(Path("checks.yaml"))


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", linked.read_text()))
            assert anchor in {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}, (
                target,
                anchor,
            )


def test_the_index_lists_every_page():
    listed = (ROOT / "README.md").read_text() + (ROOT / "docs" / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/**/*.md") if f"{page.name})" not in listed] == []


def test_the_architecture_page_gives_each_package_the_job_that_its_first_line_states():
    table = dict(re.findall(r"(?m)^\| `(\w+)` \| (.*) \|$", (ROOT / "docs" / "architecture.md").read_text()))
    for package in (ROOT / "src" / "trace_eval").glob("*/__init__.py"):
        assert table[package.parent.name] == package.read_text().splitlines()[0].strip('"')


def test_the_readme_shows_what_its_review_prints(cli):
    blocks = list(code_blocks(ROOT / "README.md"))
    at = next(index for index, (_, code) in enumerate(blocks) if code.startswith("trace-eval review"))
    arguments = [ROOT / word if "/" in word else word for word in blocks[at][1].split()[1:]]
    printed = cli(*arguments)
    assert printed.code == 0 and set(blocks[at + 1][1].splitlines()) <= set(printed.out.splitlines())
