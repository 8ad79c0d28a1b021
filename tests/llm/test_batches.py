"""Batches, through both real SDKs."""

import json
import re

import msgspec
import pytest
import strict_providers as strict
from pydantic import BaseModel
from strict_providers import ANSWER, require

from trace_eval.base.errors import TraceEvalError
from trace_eval.llm import Client, FailureKind, Question, SubmittedBatch


class Echo(BaseModel):
    said: str


class BatchServer:
    """Runs a batch for either provider. Of its requests, the second fails and any after the fourth expire."""

    def __init__(self):
        self.lines, self.ended = [], False

    def __call__(self, request):
        if request.path == "/v1/files":
            require(b'name="purpose"\r\n\r\nbatch' in request.raw, "Invalid purpose")
            self.lines = [json.loads(line) for line in re.findall(rb'(?m)^\{"custom_id".*', request.raw)]
            return {"id": "file-in"}
        if request.body:
            self.lines = request.body.get("requests") or self.lines
            ids = {line["custom_id"] for line in self.lines if re.fullmatch(r"[\w-]{1,64}", line["custom_id"], re.A)}
            require(len(ids) == len(self.lines), "custom_id must be unique and plain")
            require({line.get("url") for line in self.lines} == {request.body.get("endpoint")}, "Mismatched endpoint")
        if request.path.endswith(("/results", "/content")):
            results = [self.result(number, line) for number, line in enumerate(self.lines)][::-1]
            if "/files/" in request.path:
                results = [one for one in results if ("usage" in str(one)) == ("out" in request.path)]
            return "".join(json.dumps(result) + "\n" for result in results).encode()
        if not self.ended:
            return {"id": "batch_1", "status": "in_progress", "processing_status": "in_progress"}
        results_url = f"http://{request.headers['host']}/v1/messages/batches/batch_1/results"
        ended = {"id": "batch_1", "status": "expired", "processing_status": "ended", "results_url": results_url}
        return ended | {"output_file_id": "file-out", "error_file_id": "file-err"}

    def result(self, number, line):
        body = line.get("params") or line["body"]
        reply = strict.claude(body) if "params" in line else strict.responses(body)
        said = json.dumps({"said": re.search(r"\[email:\w+]", str(body))[0]}) if number != 2 else "No."
        reply = json.loads(json.dumps(reply).replace(json.dumps(ANSWER), json.dumps(said)))
        error = {"error": {"type": "invalid_request_error", "message": "prompt is too long"}}
        if "params" in line:
            result = {"type": "errored", "error": error} if number == 1 else {"type": "succeeded", "message": reply}
            return {"custom_id": line["custom_id"], "result": {"type": "expired"} if number > 3 else result}
        if number > 3:
            return {"custom_id": line["custom_id"], "response": None, "error": {"message": "The batch expired."}}
        response = {"status_code": 400, "body": error} if number == 1 else {"status_code": 200, "body": reply}
        return {"custom_id": line["custom_id"], "response": response, "error": None}


QUESTIONS = {f"run {n}/é": Question("Be brief.", f"Mail ana{n}@example.com", Echo) for n in range(5)}


@pytest.mark.parametrize(("provider", "full_usd"), [("anthropic", 0.0031), ("openai", 0.00155)])
def test_a_batch_is_collected_later_at_half_price(reach, provider, full_usd):
    server = BatchServer()
    client, requests = reach(server, provider)
    stored = msgspec.json.encode(client.submit_batch(QUESTIONS))
    assert b"@example" not in requests[0].raw
    batch = msgspec.json.decode(stored, type=SubmittedBatch)
    assert (batch.id, batch.keys) == ("batch_1", list(QUESTIONS))
    assert 0 < batch.expected_usd < batch.most_usd <= 1

    with Client(client.config, max_usd=0) as later:
        assert later.collect_batch(batch, QUESTIONS) is None
        server.ended = True
        still_asked = {key: question for key, question in QUESTIONS.items() if key != "run 3/é"}
        answer, failed, invalid, expired = later.collect_batch(batch, still_asked).values()
    assert answer.value.said == "ana0@example.com"
    assert (failed.kind, invalid.kind) == (FailureKind.PROVIDER_ERROR, FailureKind.INVALID)
    assert "prompt is too long" in failed.reason
    assert "expired" in expired.reason
    assert (later.spending.calls, later.spending.cost_usd) == (3, pytest.approx(3 * full_usd / 2))


def test_only_what_fits_the_budget_and_the_providers_limit_is_sent(reach, monkeypatch):
    client, _ = reach(BatchServer(), "anthropic", max_usd=0.15)
    assert client.submit_batch(QUESTIONS).keys == list(QUESTIONS)[:2]
    with pytest.raises(TraceEvalError, match="Raise --max-usd"):
        client.submit_batch(QUESTIONS)
    for limits in [(3, 10**6), (100, 2500)]:
        monkeypatch.setattr("trace_eval.llm.anthropic_api.AnthropicApi.most_in_batch", limits)
        client, requests = reach(BatchServer(), "anthropic")
        assert 0 < len(client.submit_batch(QUESTIONS).keys) <= 3
        assert len(requests[0].raw) <= limits[1]


def test_a_batch_that_fails_as_a_whole_says_why(reach):
    failed = {"id": "batch_1", "status": "failed", "errors": {"data": [{"message": "Enqueued token limit reached"}]}}
    client, _ = reach(lambda _: failed, "openai")
    outcomes = client.collect_batch(client.submit_batch(QUESTIONS), QUESTIONS)
    assert ["Enqueued token limit" in outcome.reason for outcome in outcomes.values()] == [True] * 5


@pytest.mark.parametrize(
    ("provider", "message"), [("deepseek", "anthropic or openai, not deepseek"), ("openai", "send the batch.*HTTP 404")]
)
def test_a_provider_without_batches(reach, provider, message):
    client, _ = reach(lambda _: require(False, "Not found", 404), provider)
    with pytest.raises(TraceEvalError, match=message):
        client.submit_batch(QUESTIONS)
