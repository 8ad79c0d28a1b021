-- A model or tool call ran out of time. Severity is 4 for a model, 3 for a tool, 2 for a command after which the run
-- went on or a change whose record the agent then looked up, and 1 once recovered.
-- title: {subject} fails with a timeout
-- category: outage.timeout
-- group: all agents
-- misses: stopped
-- fix: Retry {subject} with backoff. If it changes state, first check whether the call went through.
-- reads: _failures
-- when: EXISTS (FROM _failures WHERE rule = 'timeout')
SELECT run_id, step,
    CASE WHEN recovered THEN 1 WHEN origin = 'model' THEN 4 WHEN passed_over OR may_stand THEN 2 ELSE 3 END
    AS severity, name AS subject, error AS evidence
FROM _failures WHERE rule = 'timeout';
