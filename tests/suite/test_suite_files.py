import re
from pathlib import Path

import pytest

from trace_eval import TraceEvalError
from trace_eval.suite import load_suite, load_suites

AGENT = 'agent: {command: [echo, "{{input}}"]}\n'


def load(text):
    Path("trace-eval.yaml").write_text(text)
    return load_suite()


def test_defaults_and_budgets_merge():
    first, second = load(
        AGENT
        + """
budget: {max_cost: 0.05, max_tokens: 5000}
checks: [no_findings]
env: {REGION: no, VERSION: 1.10}
timeout: 2m
scenarios:
  - {name: 1.10, input: no, budget: {max_tokens: 3000}, env: {REGION: eu}, timeout: 5}
  - {name: b, input: {id: 7}}
"""
    ).scenarios
    assert [check.name for check in first.checks] == ["no_findings", "max_cost 0.05", "max_tokens 3000"]
    assert (first.name, first.turns[0].args, first.env, first.timeout) == (
        "1.10",
        ("no",),
        {"REGION": "eu", "VERSION": "1.10"},
        5,
    )
    assert (second.turns[0].args, second.env["REGION"], second.timeout) == (({"id": 7},), "no", 120)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.jsonl", '\ufeff{"message": "Refund {{order}}", "order": "007", "turns": 4}\r\n\r\n'),
        ("rows.json", '[\n {"message": "Refund {{order}}", "order": "007", "turns": 4}\n]'),
        ("rows.csv", "\ufeffMessage;Order;Turns\r\nRefund {{order}};007;4\r\n;;\r\n"),
    ],
)
def test_dataset_rows_fill_templates_once(name, content):
    Path(name).write_bytes(content.encode())
    checks = '[{output_contains: "order {{ order }}"}, {max_turns: "{{turns}}"}]'
    (row,) = load(
        AGENT + f'scenarios: [{{name: r, dataset: {name}, input: "{{{{message}}}}", checks: {checks}}}]'
    ).scenarios
    assert (row.name, row.turns[0].args) == ("r [1]", ("Refund {{order}}",))
    assert [check.name for check in row.checks] == ["output_contains order 007", "max_turns 4"]


def test_a_command_on_one_line_keeps_the_input_in_one_argument():
    suite = load("agent:\n  command: python 'my agent.py' {{ input }}\nscenarios: [{name: a, input: b c}]")
    assert suite.agent.command == ("python", "my agent.py", "{{input}}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (AGENT + "scenarois: []", ":2: unknown key 'scenarois'; did you mean 'scenarios'?"),
        (
            AGENT + "scenarios:\n  - name: a\n    input: b\n    faults: {kil: c}",
            ":5: unknown key 'kil'; did you mean 'kill'?",
        ),
        (AGENT + "scenarios: [{name: a, input: b, faults: {kill: }}]", "kill needs a value"),
        (AGENT + "scenarios: [{name: a, input: b, faults: {kill: {tool: c, probability: 30}}}]", "from 0 to 1"),
        (AGENT + "scenarios: [{name: a}]", "the key 'input' is missing"),
        (AGENT + "scenarios: [{name: a, input: b, turns: [c]}]", "either `input` or `turns`"),
        (AGENT + "scenarios: [{name: a, input: b}, {name: a, input: c}]", "called 'a' already"),
        (AGENT + "scenarios: [{name: a, input: b, timeout: 0}]", "a time-out is above 0"),
        (AGENT + "scenarios: [{name: a, input: b, tool_results: [{tool: c}]}]", "either `result` or `error`"),
        (AGENT + "scenarios: [{name: a, input: b, dataset: gone.csv}]", "there is no file gone.csv"),
        (AGENT + 'scenarios: [{name: a, input: "{{mesage}}", dataset: [{message: b}]}]', "did you mean 'message'?"),
        (
            AGENT + 'scenarios: [{name: a, input: b, dataset: [{x: ""}], checks: [{output_contains: "{{x}}"}]}]',
            "whose 'x' is empty",
        ),
        (AGENT + 'checks: [{output_not_contains: "{{env.PIN}}"}]', "add `variables: [PIN]`"),
        (
            AGENT + 'scenarios: [{name: a, turns: [{input: b, checks: [{output_not_contains: "{{env.PIN}}"}]}]}]',
            "add `variables: [PIN]`",
        ),
        (AGENT + "scenarios:\n  - name: a\n    input: #4821 is late", ":4: the input is missing"),
        (AGENT + "scenarios: [{name: a, input: b, checks: [{output_number: NaN}]}]", "such as 0.5, not 'NaN'"),
        (AGENT + "fix: {regions: [a]}", "the key 'files' is missing"),
        (AGENT + "version: 2", "suites of version 1"),
        ("agent: {command: [echo, {{input}}]}", "put quotes around"),
        ('agent: {command: [echo, "{{inptu}}"]}\nscenarios: [{name: a, input: b}]', "did you mean 'input'?"),
        ("agent: {command: 'cd app && python a.py'}", "no shell reads a command"),
        ("agent: {python: agent.answer}", "expected module:function"),
        ("agent: {python: 'a:b', http: 'http://localhost'}", "exactly one of"),
        ("scenarios: [{name: a, input: b}]", "has no agent"),
    ],
)
def test_mistakes_name_their_line_and_cause(text, message):
    with pytest.raises(TraceEvalError, match=r"^trace-eval\.yaml:\d+") as raised:
        load(text)
    assert message in str(raised.value)


def test_variables_reach_the_checks_at_the_top_of_a_suite(monkeypatch):
    monkeypatch.setenv("PIN", "4711")
    top = 'variables: [PIN]\nchecks: [{output_not_contains: "{{env.PIN}}"}]\n'
    (scenario,) = load(AGENT + top + "scenarios: [{name: a, input: b}]").scenarios
    assert scenario.checks[0].name == "output_not_contains 4711"


def test_the_fingerprint_of_a_scenario_is_that_of_kept_results():
    (scenario,) = load(
        AGENT
        + "scenarios: [{name: a, input: b, history: [{role: user, content: c}], faults: {kill: {tool: d, error: e}},"
        " tool_results: [{tool: d, args: {id: 7}, result: 1}]}]"
    ).scenarios
    assert scenario.fingerprint == "4536501cc6be3736"


def test_a_scenario_that_limits_its_live_tools_is_sealed_without_recorded_results():
    entries = "[{name: a, input: b, live_tools: false}, {name: c, input: d, live_tools: [e]}, {name: f, input: g}]"
    scenarios = load(AGENT + f"live_tools: [h]\nscenarios: {entries}").scenarios
    assert [scenario.live_tools for scenario in scenarios] == [False, ("e",), True]


def test_a_folder_gives_its_suites():
    Path("suites").mkdir()
    for name, text in {"a.yaml": AGENT, "b.yml": AGENT, "judge.yaml": "criterion: polite"}.items():
        Path("suites", name).write_text(text)
    assert [suite.name for suite in load_suites(["suites", "suites/a.yaml"])] == ["a", "b"]
    with pytest.raises(TraceEvalError, match="trace-eval init"):
        load_suites()


def test_the_suites_in_the_docs_load():
    docs = Path(__file__).parents[2] / "docs"
    Path("orders.csv").write_text("order,message\n1,Refund it\n")
    blocks = re.findall(r"```yaml\n(.*?)```", (docs / "suites.md").read_text() + (docs / "faults.md").read_text(), re.S)
    assert len(blocks) > 5
    for block in blocks:
        block = f"scenarios:\n{block}" if block.startswith("  - ") else block
        assert load(block if re.search("^agent:", block, re.M) else AGENT + block).agent


@pytest.mark.parametrize(
    ("last_rows", "kept"),
    [
        ("Total,,60", []),
        ("TOTAL:,3,", []),
        (',Summe,"60,00"', []),
        ("Yhteensä,,60", []),
        ("Subtotal,,60\nWhere is it?,soon,5\nGrand total,,65", ["Where is it?"]),
        ("Total,is 60 euros,60", ["Total"]),
        ("Total,7,8", ["Total"]),
        ("What is the total?,60,60", ["What is the total?"]),
        ("Hello,,5", ["Hello"]),
    ],
)
def test_a_row_of_totals_is_no_scenario(last_rows, kept):
    Path("rows.csv").write_text(f"question,answer,amount\na,yes,10\nb,no,20\nc,yes,30\n{last_rows}\n")
    suite = load(AGENT + 'scenarios: [{name: r, dataset: rows.csv, input: "{{question}}"}]')
    assert [scenario.turns[0].args[0] for scenario in suite.scenarios] == ["a", "b", "c", *kept]
