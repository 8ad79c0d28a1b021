"""Repeats of one task, compared; and which tools count as changing state."""

import json

import trace_eval


def transcript(name, task, calls, reply="All right.", **more):
    messages = [{"role": "user", "content": "Sort out my order"}]
    for number, (tool, arguments) in enumerate(calls):
        request = {
            "id": f"c{number}",
            "type": "function",
            "function": {"name": tool, "arguments": json.dumps(arguments)},
        }
        messages.append({"role": "assistant", "tool_calls": [request]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": "ok"})
    return {"trace_id": name, "task": task, "messages": [*messages, {"role": "assistant", "content": reply}], **more}


def analysed(tmp_path, runs):
    path = tmp_path / "runs.jsonl"
    path.write_text("".join(json.dumps(run) + "\n" for run in runs))
    return trace_eval.analyze(path)


LOOK = ("get_order", {"id": 1})


def cancel(order, why="it came far too late for us"):
    return "cancel_order", {"id": order, "why": why}


def repeats(**outcomes):
    calls = {
        "a": [LOOK, cancel(1)],
        "b": [("think", {"about": "it"}), cancel(1, "the customer no longer has a use for it")],
        "c": [LOOK, ("get_user", {}), cancel(1)],
        "wrong": [LOOK, cancel(2)],
        "idle": [LOOK],
    }
    stated = {name: {"succeeded": outcome} for name, outcome in outcomes.items()}
    return [transcript(name, "cancel", made, **stated.get(name, {})) for name, made in calls.items()]


def test_a_run_whose_changes_differ_is_riskier_and_reads_and_wording_do_not_count(tmp_path):
    analysis = analysed(tmp_path, repeats())
    call = 'cancel_order({"id":%d,"why":"it came far too late for us"})'
    assert analysis.query("FROM contrasts ORDER BY run_id").values == [
        ("idle", 3, "siblings", f"Never called {call % 1}, which 3 of 4 other runs of this task did"),
        ("wrong", 3, "siblings", f"Called {call % 2}, as 0 of 4 other runs of this task did"),
    ]
    risk = dict(analysis.query("SELECT run_id, risk FROM runs").values)
    assert max(risk["a"], risk["b"], risk["c"]) < min(risk["idle"], risk["wrong"])


def test_outcomes_show_where_failed_runs_part_and_leave_risk_alone(tmp_path):
    blind = analysed(tmp_path, repeats()).query("SELECT run_id, risk FROM runs ORDER BY 1").values
    analysis = analysed(tmp_path, repeats(a=True, b=True, c=False, wrong=False, idle=False))
    partings = "SELECT run_id, step, split_part(evidence, '(', 1) FROM contrasts WHERE compared_with = 'passing runs'"
    assert sorted(analysis.query(partings).values) == [
        ("c", 3, "Called get_user"),
        ("idle", 3, "Never called cancel_order"),
        ("wrong", 3, "Called cancel_order"),
    ]
    assert analysis.query("SELECT run_id, risk FROM runs ORDER BY 1").values == blind
    assert analysis.query("SELECT run_id, rule, severity FROM findings ORDER BY 1").values == [
        ("c", "scored_failed", 4),
        ("idle", "contrast", 4),
        ("wrong", "contrast", 4),
    ]


def refund(order, key):
    return "refund_order", {"by": "card", "id": order, "idempotency_key": key}


def refunds(task, order):
    both = [refund(order, "a"), refund(order + 1, "b")]
    calls = {
        "passes": both,
        "extra": [*both, cancel(order)],
        "missing": [LOOK],
        "more": [*both, refund(order + 2, "c")],
        "fewer": both[:1],
        "argument": [both[0], refund(order + 2, "d")],
        "same": [refund(order, "e"), refund(order + 1, "f")],
    }
    return [transcript(f"{task} {name}", task, made, succeeded=name == "passes") for name, made in calls.items()]


def test_failures_of_all_tasks_are_grouped_by_how_their_changes_differ_and_gates_count_the_score(tmp_path):
    unlabelled = transcript("unlabelled", "one", [cancel(1)])
    never_passed = transcript("hard", "hard", [cancel(1)], succeeded=False)
    analysis = analysed(tmp_path, [*refunds("one", 1), *refunds("two", 7), unlabelled, never_passed])
    assert analysis.query("SELECT title, runs FROM problems WHERE rule = 'contrast' ORDER BY 1").values == [
        ("Calls cancel_order, which passing runs do not", 2),
        ("Calls refund_order less often than passing runs", 2),
        ("Calls refund_order more often than passing runs", 2),
        ("Calls refund_order with another value of id than passing runs", 2),
        ("Leaves out refund_order, which passing runs call", 2),
    ]
    others = "SELECT run_id, rule FROM findings WHERE rule <> 'contrast' ORDER BY 1"
    assert analysis.query(others).values == [(run, "scored_failed") for run in ("hard", "one same", "two same")]
    assert analysis.query("SELECT step, detail FROM findings WHERE run_id = 'two argument'").values == [
        (3, "Passing runs of this task gave id as 7, 8 (1 passed)")
    ]
    assert analysis.query("SELECT rule, count(*) FROM _rule_findings GROUP BY ALL").values == [("scored_failed", 13)]

    ids = "SELECT problem_id, title FROM problems ORDER BY 1"
    assert analysed(tmp_path, refunds("three", 20)).query(ids).values == analysis.query(ids).values


def test_an_argument_on_which_passing_runs_disagree_explains_nothing(tmp_path):
    runs = [transcript(f"r{n}", "any order", [cancel(n)], succeeded=n > 0) for n in range(3)]
    assert analysed(tmp_path, runs).query("SELECT run_id, rule FROM findings").values == [("r0", "scored_failed")]


def test_tools_change_state_by_name_by_behaviour_or_as_declared(tmp_path):
    runs = [
        transcript(
            f"r{n}", f"t{n}", [("crm", {}), ("send_probe", {}), ("get_token", {}), ("stripe", {"n": n})], "Done."
        )
        for n in range(3)
    ]
    runs.append(transcript("twice", "t", [("stripe", {"n": 1})] * 2, "Done."))
    runs += [transcript(f"s{n}", f"u{n}", [("stripe", {"n": n})], "Done.") for n in range(2)]
    effects = "SELECT name, basis FROM tool_effects WHERE changes_state ORDER BY name"
    analysis = analysed(tmp_path, runs)
    assert analysis.query(effects).values == [("send_probe", "name"), ("stripe", "behaviour")]
    assert analysis.query("SELECT run_id, rule FROM findings").values == [("twice", "duplicate_change")]

    (tmp_path / ".trace-eval" / "settings.yaml").write_text(
        "tools:\n  changes_state: get_token\n  read_only: [send_probe]"
    )
    assert analysed(tmp_path, runs).query(effects).values == [("get_token", "declared"), ("stripe", "behaviour")]


def test_other_spellings_of_the_same_arguments_explain_nothing(tmp_path):
    calls = [{"seats": 2, "plan": "Premium", "to": ["a", "b"]}, {"seats": 2.0, "plan": "premium", "to": ["b", "a"]}]
    runs = [transcript(f"r{n}", "pay", [("refund_order", sent)], succeeded=n > 0) for n, sent in enumerate(calls)]
    assert analysed(tmp_path, runs).query("SELECT run_id, rule FROM findings").values == [("r0", "scored_failed")]
