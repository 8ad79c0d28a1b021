-- A tool call failed for a reason of the tool's own: its span has an error status, or its result reports an error.
-- Severity is 3; 2 for a command after which the run went on; and 1 where the tool, or one like it, worked later.
-- title: {subject} fails: {cause}
-- category: outage.tool_error
-- group: all agents
-- fix: Mend {subject} or the service behind it, and retry passing faults inside the tool.
-- reads: _failures
-- when: EXISTS (FROM _failures WHERE rule = 'tool_error')
SELECT run_id, step, CASE WHEN recovered THEN 1 WHEN passed_over THEN 2 ELSE 3 END AS severity,
    name AS subject, cause, error AS evidence
FROM _failures WHERE rule = 'tool_error';
