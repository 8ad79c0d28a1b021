"""Runs one attempt of one scenario: it starts the agent, gives it each turn, and ends it."""

import secrets
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trace_eval.base.errors import NoVerdictError
from trace_eval.base.json_text import as_text
from trace_eval.base.project import mask_key
from trace_eval.mask import KnownSecrets, learn_tagged, mask_text, mask_value, remember_environment
from trace_eval.record.settings import TOOL_HOOK
from trace_eval.spans.records import RawSpan
from trace_eval.suite.agents.command import CommandDriver
from trace_eval.suite.agents.driver import Crash, Driver, Prompt, tail
from trace_eval.suite.agents.http import HttpDriver
from trace_eval.suite.agents.python import PythonDriver
from trace_eval.suite.attempts import environment
from trace_eval.suite.attempts.workspace import Workspace
from trace_eval.suite.format.templates import PLACEHOLDER, fill_text, with_environment
from trace_eval.suite.plan import Job
from trace_eval.suite.proxy.channel import Channel
from trace_eval.suite.proxy.fault_plan import FaultPlan
from trace_eval.suite.proxy.recording import Recording
from trace_eval.suite.proxy.tool_interceptor import ToolInterceptor
from trace_eval.suite.proxy.wire import AZURE_PREFIX
from trace_eval.suite.results.records import Attempt, FaultTally, TurnTaken
from trace_eval.suite.traces.attempt_trace import AttemptTrace
from trace_eval.suite.traces.span_log import SpanLog

_STDERR_SHOWN = 4000
_SHORTEST_SECRET = 6


class Trial:
    """Runs one job. Once `run` has returned, `attempt` says what happened."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.attempt = Attempt(
            repeat=job.repeat,
            retry=job.retry,
            session_id=f"scenario-{secrets.token_hex(8)}",
            given=job.scenario.fingerprint,
            turns=[],
            logs={},
        )
        self.recording = Recording() if job.mode == "record" else None
        self.secrets = KnownSecrets()
        """These are the secrets that the attempt has shown, which are masked in all that is kept of it."""

    def run(self, workspace: Workspace, spans: SpanLog, logs: Path) -> "Trial":
        job = self.job
        try:
            if job.mode == "replay":
                self.recording = Recording.load(job.recording_path, job.suite.recordings.ignore)
            if job.agent.http and not job.agent.start and job.scenario.live_tools is not True:
                raise NoVerdictError(
                    "the tools of a running server cannot be held back. Give it `start:`, or set `live_tools: true`"
                )
            workspace.between_runs(job.scenario)
            with tempfile.TemporaryDirectory(prefix="trace-eval-", ignore_cleanup_errors=True) as scratch:
                self._run_in(Path(scratch), workspace, spans, logs)
        except NoVerdictError as error:
            self.attempt.no_verdict = str(error)
        return self

    def _run_in(self, scratch: Path, workspace: Workspace, spans: SpanLog, logs: Path) -> None:
        job, agent = self.job, self.job.agent
        values = {"session": self.attempt.session_id, "model": job.variant.model, "python": sys.executable}
        values = with_environment({**job.scenario.row, **values}, workspace.variables, self._templated)
        env = workspace.environment(
            {k: fill_text(v, values) for k, v in {**job.scenario.env, **job.variant.env}.items()}
        )
        remember_environment(workspace.variables)
        remember_environment(env)
        channel = self._channel(env)
        trace = AttemptTrace(job, self.attempt)
        (scratch / "spans").mkdir()
        with workspace.proxy.serving(channel):
            env = environment.behind_proxy(env, channel.url, scratch / "spans", self._stood_in_for(channel))
            env["TRACE_EVAL_SESSION"] = self.attempt.session_id
            env |= {TOOL_HOOK: f"{channel.url}/tools"} if channel.interceptor.has_work or self.recording else {}
            env |= {} if job.scenario.live_tools else environment.sealed(channel.url)
            kind = CommandDriver if agent.command else PythonDriver if agent.python else HttpDriver
            driver = kind(agent, workspace.launcher, workspace.folder_of(agent), env, values, scratch)
            try:
                self._converse(driver, channel.plan, trace)
            finally:
                driver.close()
        for address in driver.refused_connections():
            channel.interceptor.note_blocked(address)
        self.attempt.crash = self.attempt.crash and _without_secrets(self.attempt.crash, values)
        seen = trace.spans(channel, scratch / "spans")
        self._learn_from_agent(scratch / "spans", seen)
        spans.add(seen, self.secrets)
        self.secrets.learning(lambda: self._keep_logs(driver, logs))
        self._conclude(channel, trace)

    def _learn_from_agent(self, folder: Path, seen: Sequence[RawSpan]) -> None:
        """The agent's recorder knows more secrets than the proxy, which sees the same texts with less context."""
        masked = "".join(path.read_text("utf-8", "replace") for path in folder.glob("*.jsonl"))
        self.secrets.learning(lambda: learn_tagged(masked, (span.attributes for span in seen), mask_key))

    def _channel(self, env: dict[str, str]) -> Channel:
        job, scenario, replaying = self.job, self.job.scenario, self.job.mode == "replay"
        plan = FaultPlan(scenario.faults, job.fault_seed)
        recorded = [*scenario.tool_results, *(self.recording.tool_results if self.recording else ())]
        interceptor = ToolInterceptor(plan, recorded, scenario.live_tools, replaying)
        model = None if "model" in PLACEHOLDER.findall(self._templated) else job.variant.model
        return Channel(
            environment.upstreams(env), plan, interceptor, model, self.recording, replaying, handoffs=scenario.handoffs
        )

    def _stood_in_for(self, channel: Channel) -> list[str]:
        """Returns the providers whose calls must go to the proxy even if the environment does not set them up."""
        if not (channel.replaying or channel.interceptor.is_sealed):
            return []
        # Some agents choose Azure if its endpoint is set, so it is set only if the recording used Azure.
        used_azure = self.recording and any(map(AZURE_PREFIX.match, self.recording.paths))
        return ["openai", "anthropic", *(["azure"] if used_azure else [])]

    @property
    def _templated(self) -> str:
        """Returns, as one text, all the settings whose templates are filled in when the agent starts."""
        agent = self.job.agent
        settings = [agent.command, agent.start, agent.http, agent.body, agent.init, agent.headers]
        return as_text([*settings, self.job.scenario.env, self.job.variant.env])

    def _converse(self, driver: Driver, plan: FaultPlan, trace: AttemptTrace) -> None:
        scenario, history = self.job.scenario, list(self.job.scenario.history)
        driver.warm_up()
        deadline, limit = time.monotonic() + scenario.timeout, scenario.timeout
        try:
            driver.open(scenario.timeout, has_input=bool(scenario.turns[0].args or scenario.turns[0].kwargs))
            for turn in scenario.turns:
                (args, kwargs), hits = plan.alter_input([list(turn.args), dict(turn.kwargs)])
                taken = TurnTaken(run_id=secrets.token_hex(16), fields={})
                prompt = Prompt(args, kwargs, history, trace.begin_turn(taken, [fault.kind for fault in hits]))
                taken.input = as_text(prompt.input)
                self.attempt.turns.append(taken)
                timeout = min(deadline - time.monotonic(), turn.timeout or scenario.timeout)
                limit = timeout if timeout == turn.timeout else scenario.timeout
                reply = driver.take_turn(prompt, timeout)
                trace.end_turn(reply.report)
                taken.output, taken.fields = reply.text, _fields(reply.value) | dict(reply.attributes)
                history += [{"role": "user", "content": taken.input}, {"role": "assistant", "content": reply.text}]
        except TimeoutError:
            self.attempt.crash = f"the agent timed out after {limit:g} s"
        except Crash as crash:
            self.attempt.crash = str(crash)
        trace.end_turn({})

    def _keep_logs(self, driver: Driver, logs: Path) -> None:
        attempt = self.attempt
        attempt.source = driver.source
        for name in ("stdout", "stderr"):
            if text := mask_text(_without_secrets(tail(driver.log(name)), driver.values)):
                path = logs / f"{attempt.session_id}.{name}.txt"
                path.write_text(text, encoding="utf-8")
                attempt.logs[name] = str(path)
                attempt.stderr = text[-_STDERR_SHOWN:] if name == "stderr" else ""

    def _conclude(self, channel: Channel, trace: AttemptTrace) -> None:
        attempt, mode, stops = self.attempt, self.job.mode, channel.interceptor.stops
        attempt.proxied_calls = len(channel.calls)
        attempt.faults = [
            FaultTally(kind=fault.kind, tool=fault.tool, chances=chances, fired=fired)
            for fault, chances, fired in channel.plan.tallies()
        ]
        attempt.no_verdict = channel.own_failure or channel.provider_failure
        if self.recording and mode == "replay":
            attempt.diff = next(iter(self.recording.differences), None)
            if excuse := channel.interceptor.excuse_for(attempt.crash, attempt.diff):
                attempt.no_verdict = excuse
                return
            if attempt.diff or channel.interceptor.diverged:
                attempt.differs = "a request differs from the recording" if attempt.diff else stops[0]
                return
            if self.recording.unused and not (attempt.crash or stops or trace.bypassing_calls):
                attempt.differs = f"the agent left out {self.recording.unused} of the recorded model calls"
        if stops:
            attempt.no_verdict = stops[0]
        elif trace.bypassing_calls and mode != "live":
            attempt.no_verdict = f"a model call went around the proxy, so it cannot be {mode}ed"
        elif channel.model and (trace.bypassing_calls or not (channel.calls or attempt.crash)):
            attempt.no_verdict = (
                f"the agent's model was not changed to {channel.model}, since its calls did not go through the proxy; "
                "pass it {{model}}"
            )


def _without_secrets(text: str, values: dict[str, Any]) -> str:
    """Masks values passed as `{{env.AGENT_TOKEN}}` and the like, which may not look like secrets once printed."""
    for name, value in values.items():
        if name.startswith("env.") and len(str(value)) >= _SHORTEST_SECRET:
            text = text.replace(str(value), str(mask_value(name.removeprefix("env."), value)))
    return text


def _fields(value: Any) -> dict[str, Any]:
    return (value if isinstance(value, dict) else {}) | {"return": value}
