-- A tool call failed and never worked, and the reply that ended that turn says that the work was done, and does not
-- admit that it failed. A claim that better fits a tool which did work is not counted, nor a command after which the
-- run went on, nor an empty search that the reply reports. The run is unread where the agent looked the record up after
-- a timeout, or says that it was there already. Severity is 4.
-- title: Claims success after {subject} failed
-- category: tool_misinterpretation.error_ignored
-- misses: language, cut text, unclear reply, unclear result
-- fix: Add to the system prompt: "If a tool returns an error, tell the user that the action did not happen."
-- reads: _accounts
-- when: EXISTS (FROM _accounts)
SELECT run_id, step, 4 AS severity, name AS subject, excerpt(sentence) AS evidence,
    name || ' had failed: ' || error AS detail
FROM _accounts WHERE sentence IS NOT NULL;
