"""Any batch runner or offline model can answer a review."""

import json
from pathlib import Path

import jsonschema
import pytest
from loopback import json_server
from order_desk import WHOLE_ORDER, WRONG_DAY, answer_file, issue, order_run, reply_line, verdict
from spans import Run, hex_id, write

import trace_eval

REQUESTS, REPLIES = Path("requests.jsonl"), Path("replies.jsonl")


def test_requests_are_batch_input_and_replies_are_stored_once(cli, desk):
    assert cli("review", desk, "--requests", REQUESTS).code == 0
    first = json.loads(REQUESTS.read_text().splitlines()[0])
    assert (first["method"], first["url"]) == ("POST", "/v1/chat/completions")
    schema = first["body"]["response_format"]["json_schema"]["schema"]
    jsonschema.validate(
        {"notes": "", "summary": "", "p_failed": 1, "issues": [issue(WRONG_DAY, contradicted_by="", explanation="")]},
        schema,
    )
    assert 'p_failed"' not in json.dumps(first["body"]["messages"])

    result = cli("review", desk, "--replies", answer_file(REQUESTS, REPLIES), "-f", "json").json
    assert (result["failure_rate"]["estimate"], result["models"], len(result["causes"])) == (0.4, ["offline"], 2)
    assert trace_eval.review(desk, replies=REPLIES).work.read == 0
    assert trace_eval.review(desk, requests=REQUESTS).work.requests_written == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_bad_lines_are_named_and_the_others_are_kept(desk, encoding):
    trace_eval.review(desk, requests=REQUESTS)
    lines = answer_file(REQUESTS, REPLIES).read_text().splitlines()
    failed, unread = (json.loads(line)["custom_id"] for line in lines[:2])
    lines[:2] = [json.dumps({"custom_id": failed, "error": {"message": "Expired."}}), reply_line(unread, "Sorry"), ""]
    lines += [reply_line("another", {}), '{"custom_id": "cut']
    REPLIES.write_bytes("\r\n".join(lines).encode(encoding))
    result = trace_eval.review(desk, replies=REPLIES)
    assert result.work.read == 8
    assert sorted(one.reason.split(": ")[0] for one in result.work.unanswered) == [
        f"{REPLIES}:{n}" for n in (1, 12, 13, 2)
    ]


def test_a_wrong_file_is_refused(cli, desk):
    cli("review", desk, "--requests", REQUESTS)
    assert "this holds requests" in cli("review", desk, "--replies", REQUESTS).err
    other = cli("review", write("other.jsonl", order_run("other")), "--replies", answer_file(REQUESTS, REPLIES))
    assert other.code == 2 and "no reply is for any of these runs" in other.err


def test_personal_data_is_hidden_in_requests_and_put_back_in_quotes():
    people = [{"name": name, "phone": phone} for name, phone in (("A", "415 555 0132"), ("B", "2125550199"))]
    run = Run("one").call("people", {}, people).say("I wrote to kim@example.com just now.")
    trace_eval.review(path := write("one.jsonl", run), requests=REQUESTS)
    assert not any(private in REQUESTS.read_text() for private in ("kim@", "555"))

    def quoting(text):
        said = text.rpartition("says: ")[2].partition("\n")[0]
        return {"p_failed": 1, "issues": [issue(WRONG_DAY, evidence=said)]}

    (cause,) = trace_eval.review(path, replies=answer_file(REQUESTS, REPLIES, quoting)).causes
    assert cause["evidence"] == "I wrote to kim@example.com just now."


def test_wording_groups_what_it_can_and_a_second_request_groups_the_rest(desk):
    wordings = {
        "r0": WHOLE_ORDER,
        "r1": "Cancels the entire order when one item was to be cancelled",
        "r2": "Cancels too much",
    }
    trace_eval.review(desk, requests=REQUESTS)

    def varied(text):
        name = next((name for name in wordings if f"order {name}." in text), None)
        return (
            {"p_failed": 1, "issues": [issue(WHOLE_ORDER, cause=wordings[name], category=name)]}
            if name
            else verdict(text)
        )

    by_words = trace_eval.review(desk, replies=answer_file(REQUESTS, REPLIES, varied))
    assert [cause["runs"] for cause in by_words.causes] == [2, 1, 1] and by_words.issues_grouped_by_words == 4
    assert trace_eval.review(desk, group=True, requests=REQUESTS).work.requests_written == 1
    grouped = trace_eval.review(desk, replies=answer_file(REQUESTS, REPLIES))
    assert [cause["runs"] for cause in grouped.causes] == [3, 1] and not grouped.issues_grouped_by_words
    assert grouped.causes[0]["problem_id"] == by_words.causes[0]["problem_id"]
    assert grouped.causes[0]["example_run_id"] == hex_id("r2")


def test_a_batch_is_sent_once_and_collected_by_a_later_review(cli, desk, monkeypatch):
    def result(sent):
        text = json.dumps(verdict(json.dumps(sent["params"]["messages"])))
        message = {"content": [{"type": "text", "text": text}], "usage": {"input_tokens": 9, "output_tokens": 9}}
        return json.dumps({"custom_id": sent["custom_id"], "result": {"type": "succeeded", "message": message}})

    def batch_api(request):
        if request.path.endswith("results"):
            return "\n".join(map(result, server.requests[0].body["requests"])).encode()
        status = "ended" if Path("ended").exists() else "in_progress"
        return {
            "id": "batch_1",
            "processing_status": status,
            "results_url": f"{server.url}/v1/messages/batches/batch_1/results",
        }

    with json_server(batch_api) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
        sent = cli("review", desk, "--batch")
        assert sent.code == 0 and "Sent 10 runs as the batch batch_1" in sent.err
        waiting = trace_eval.review(desk, batch=True)
        assert (waiting.work.waiting_in_batches, waiting.failure_rate) == (10, None)
        Path("ended").touch()
        assert trace_eval.review(desk).failure_rate.estimate == 0.4
    assert list(Path(".trace-eval/batches").glob("*.json")) == []
