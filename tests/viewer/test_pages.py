"""The pages over HTTP, with no browser."""

import csv
import html
import io
import re
from pathlib import Path

import pytest
from broken_rules import POISON, write_raising_rule
from diagnosed_runs import keep_as_first_release
from spans import Run, hex_id, write
from starlette.testclient import TestClient
from viewer.browsing import app_for
from viewer.shop import refund, write_shop, write_suite

import trace_eval
from trace_eval.suite.cases import list_cases


def client_of(app, **options):
    return TestClient(app, base_url="http://localhost", **options)


def words(reply):
    assert reply.status_code < 400, reply.text
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", reply.text.partition("<main")[2])).split())


def listed(reply):
    return re.findall(r'<a class="clipped" href="/runs/(\w+)', reply.text)


@pytest.fixture(scope="module")
def shop_state(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    return folder, app_for(write_shop(folder / "shop.jsonl"))


@pytest.fixture
def shop(shop_state, monkeypatch):
    monkeypatch.setenv("TRACE_EVAL_DIR", str(shop_state[0] / "state"))
    return client_of(shop_state[1])


def test_the_overview_has_the_figures_of_analyze(shop, shop_state, cli):
    result, shown = cli("analyze", shop_state[0] / "shop.jsonl", "-f", "json").json, words(shop.get("/"))
    assert f"Runs 64 {result['summary']['llm_calls']} model calls" in shown
    assert "4 of 63 runs" in shown, "the run with no content is neither failing nor sound"
    assert result["problems"][0]["title"] in shown
    assert "1 run recorded without message content" in shown


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("state=failing", ["r40", "r20", "r5", "long"]),
        ("state=failing&sort=started", ["long", "r5", "r20", "r40"]),
        ("state=no-content", ["blind"]),
        ("q=TEXT 29", ["long"]),
        ("q=are you there", ["turn1"]),
        ("q=%25", []),
        ("q=' OR 1=1 --", []),
        ("tool=read_file", ["long"]),
        ("session=chat-7", ["turn1", "turn0"]),
        ("since=2026-01-01T00:58&until=2026-01-01T01:00", ["r59", "r58"]),
        ("q=tortoise&state=failing&until=2026-01-01T00:30", ["r20", "r5"]),
    ],
)
def test_runs_are_searched_filtered_and_sorted(shop, query, names):
    assert listed(shop.get(f"/runs?{query}")) == list(map(hex_id, names))


def test_pages_hold_each_run_once(shop):
    first, second, past = (listed(shop.get(f"/runs?sort=-steps&page={page}")) for page in (1, 2, 9))
    assert (first[0], len(first), len({*first, *second}), past) == (hex_id("long"), 50, 64, second)


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/runs?sort=input;DROP", 400, "Cannot sort by"),
        ("/runs?page=-1", 400, "not the number of a page"),
        ("/runs?since=soon", 400, "is not a time"),
        ("/runs?state=odd", 400, "Unknown state"),
        ("/runs/nothing", 404, "No run or session"),
        ("/problems/nothing", 400, "No problem"),
        (f"/step?run={hex_id('r1')}&step=99", 400, "no step 99"),
        ("/compare/runs?a=chat-7&b=chat-7", 400, "is a session"),
        ("/compare/groups?baseline=shop.jsonl", 400, "no saved baseline"),
        ("/compare/groups?column=input&a=1&b=2", 400, "Give a baseline"),
        ("/compare/groups?at=2020-01-01", 400, "has no runs"),
        ("/sql.csv?q=FROM range(100001)", 400, "more than 100,000 rows"),
    ],
)
def test_a_bad_address_gets_its_cause(shop, path, status, cause):
    reply = shop.get(path)
    assert (reply.status_code, cause in reply.text) == (status, True)


def test_a_run_a_session_and_a_run_with_no_content(shop):
    assert "500 ms · 100 in · 10 out · $0.000021" in words(shop.get(f"/runs/{hex_id('r1')[:8]}"))
    assert re.search("Turn 1 .* Hello .* Turn 2 .* Are you there", words(shop.get("/runs/chat-7")))
    assert "Session of 2 turns" in words(shop.get(f"/runs/{hex_id('turn1')}"))
    assert "without message content" in words(shop.get(f"/runs/{hex_id('blind')}"))


def test_two_runs_are_lined_up(shop):
    reply = shop.get(f"/compare/runs?a={hex_id('r1')}&b={hex_id('r5')}")
    assert re.findall('class="pair (same|changed|different)"', reply.text) == [*["same"] * 4, "changed", "same"]
    assert "They part at step 1" in words(shop.get(f"/compare/runs?a={hex_id('r1')}&b={hex_id('turn0')}"))


def test_a_baseline_is_compared_as_drift_does(cli):
    slow = [Run(f"new{n}", f"task {n}", start=n).say("Done.", tokens=(900 + n, 10)) for n in range(30)]
    usual = [Run(f"old{n}", f"task {n}", start=n).say("Done.", tokens=(100 + n, 10)) for n in range(30)]
    cli("baseline", "save", "main", write("old.jsonl", *usual))
    client = client_of(app_for(write("new.jsonl", *slow)))
    assert "main" in words(client.get("/compare"))
    shown = words(client.get("/compare/groups?baseline=main"))
    assert cli("drift", "new.jsonl", "--baseline", "main", "-f", "json").json["reason"][1:] in shown
    assert "Tokens of a run Baseline, median 124 Current, median 924" in shown


def test_sql_shows_rows_and_refuses_files(shop, shop_state):
    assert "1 row runs 64" in words(shop.get("/sql", params={"q": "SELECT count(*) AS runs FROM runs"}))
    assert "The first 200 rows" in words(shop.get("/sql", params={"q": "FROM steps"}))
    own_file = shop_state[0] / "shop.jsonl"
    assert "cannot read or write files" in words(shop.get("/sql", params={"q": f"FROM read_text('{own_file}')"}))


def test_text_stays_text_in_a_spreadsheet(shop):
    reply = shop.get(
        "/sql.csv", params={"q": "SELECT DISTINCT output, -1 AS n, 'é' AS e FROM runs WHERE session_id > ''"}
    )
    assert list(csv.reader(io.StringIO(reply.content.decode()))) == [["\ufeffoutput", "n", "e"], ["'=1+1", "-1", "é"]]


def test_other_hosts_and_pages_are_refused(shop):
    assert "default-src 'none'" in shop.get("/").headers["content-security-policy"]
    assert shop.get("/", headers={"host": "shop.example"}).status_code == 403
    for headers in ({"origin": "https://shop.example"}, {"sec-fetch-site": "cross-site"}, {"origin": "null"}):
        assert shop.get("/sql?q=FROM runs", headers=headers).status_code == 403
        assert shop.post("/cases", data={"run": hex_id("r5")}, headers=headers).status_code == 403
    assert list_cases() == []


def test_a_read_token_reads_and_cannot_change_cases():
    app = app_for(write("a.jsonl", refund("a", 0, fails=True)), token="letmein")
    assert client_of(app).get("/").status_code == 401
    client = client_of(app, headers={"authorization": "Bearer letmein"})
    assert "Make a case" not in words(client.get(f"/runs/{hex_id('a')}"))
    assert (client.post("/cases", data={"run": hex_id("a")}).status_code, list_cases()) == (403, [])


def test_a_refused_edit_keeps_what_was_typed_and_changes_nothing():
    client = client_of(app_for(write("a.jsonl", refund("a", 0, fails=True))))
    problem = re.search(r'href="/problems/(\w+)', client.get("/").text)[1]
    place = client.post("/cases", data={"problem": problem}).url
    (case,) = list_cases()
    for changed, cause in [({"text": "inptu: typed by hand"}, "inptu"), ({"digest": "stale"}, "has changed since")]:
        form = {"action": "approve", "digest": case.digest, "text": case.text} | changed
        reply = client.post(place, data=form)
        assert (reply.status_code, list_cases()) == (422, [case])
        assert cause in reply.text.partition("Nothing was saved")[2].partition("</p>")[0]
        assert form["text"] in html.unescape(reply.text)


def test_a_diagnosis_that_the_first_release_kept_shows_on_its_problem_and_its_run(cli):
    path = write("a.jsonl", refund("a", 0, fails=True))
    diagnosis = trace_eval.diagnose(path, llm=False).diagnoses[0]
    tried = {"label": "verified", "summary": "failed 9 of 10 before, 0 of 10 after", "replays": {"after": ["replay1"]}}
    fix = diagnosis.fixes[0].replace(before="Be quick.", after="Report errors.", verification=tried)
    keep_as_first_release(diagnosis.replace(source="llm", root_cause="It is told to hurry.", fixes=[fix]))
    client = client_of(app_for(path))
    shown = words(client.get(f"/problems/{diagnosis['problem_id']}"))
    assert re.search(r"by a-model.* - Be quick\. \+ Report errors\. verified: failed 9 of 10 .* a replay, after", shown)
    assert "It is told to hurry." in words(client.get(f"/runs/{hex_id('a')}"))


def test_pages_follow_the_input_and_outlive_a_bad_moment(cli):
    client = client_of(app_for(write("spans/a.jsonl", refund("a", 0, fails=True)).parent))
    problem = re.search(r'href="/problems/(\w+)', client.get("/").text)[1]
    write("spans/b.jsonl", refund("b", 60))
    assert listed(client.get("/runs")) == [hex_id("b"), hex_id("a")]
    cli("problems", "mute", problem, "spans")
    assert "muted" in words(client.get("/problems"))
    Path("spans").rename("moved")
    assert re.search("could not be read.*Runs 2", words(client.get("/runs")))
    Path("spans").mkdir()
    assert "No runs yet" in words(client.get("/runs"))
    download = client.get("/sql.csv?q=FROM runs")
    assert (download.status_code, download.text) == (404, "There are no runs yet.\n")


def test_suites_show_results_and_lead_to_their_runs(cli):
    client = client_of(app_for())
    assert "No suite has been run" in words(client.get("/suites"))
    write_suite("hello")
    result = cli("run", "-f", "json").json
    assert re.search("failed 1 of 2 .* apologises hello .* 0 of 1 echoes hello .* 2 of 2", words(client.get("/suites")))
    attempt = re.search(r'href="([^"]+)" class="dot failed"', client.get(f"/suites/{result['id']}").text)[1]
    assert "hello" in words(client.get(attempt))


@pytest.mark.filterwarnings("ignore::trace_eval.IncompleteFindingsWarning")
def test_a_rule_that_could_not_run_is_named_on_every_page():
    write_raising_rule()
    client = client_of(app_for(write("spans.jsonl", Run("bad", POISON).say("Hello."))))
    for page in ("/", "/problems", f"/runs/{hex_id('bad')}"):
        assert "the rule fragile could not run on 1 run" in words(client.get(page))
