-- The tables that rules across runs read and fill. The macro _in_period says whether a run is one of them.
-- reads: _profiles, _stored_errors, _stored_findings, _stored_runs, _stored_steps, _stored_texts, _stored_usage
CREATE VIEW runs WITH (DEFER_BINDING) AS
FROM _stored_runs JOIN (SELECT run_id, finished, outcome FROM _profiles) USING (run_id);
CREATE VIEW steps WITH (DEFER_BINDING) AS FROM _stored_steps WHERE _in_period(run_id);
CREATE VIEW usage WITH (DEFER_BINDING) AS FROM _stored_usage WHERE _in_period(run_id);
CREATE VIEW errors WITH (DEFER_BINDING) AS FROM _stored_errors WHERE _in_period(run_id);
CREATE VIEW texts WITH (DEFER_BINDING) AS SELECT DISTINCT ON (hash) * FROM _stored_texts;

CREATE TABLE findings AS
FROM _stored_findings
WHERE _in_period(run_id) AND NOT (needs_finished AND run_id IN (SELECT run_id FROM _profiles WHERE NOT finished));

-- contrasts: where a run parts from other runs of its task. docs/tables.md describes the columns.
CREATE TABLE contrasts (run_id VARCHAR, step INTEGER, compared_with VARCHAR, evidence VARCHAR);

-- _dissent: one row for each run of a task that was run several times.
--   run_id
--   dissent   the share of the task's other runs whose changes of state differ from this one's. One that used the
--             same tools with other arguments counts half
CREATE TABLE _dissent (run_id VARCHAR, dissent DOUBLE);

-- _differences: one row for each failed run whose changes of state differ from those of its task's passing runs.
--   run_id, step
--   kind             'extra' or 'missing' for a tool, 'more' or 'fewer' for its calls, or 'argument'
--   tool, argument   what differs
--   call, detail     the run's own call, if it made one, and what the passing runs did
CREATE TABLE _differences (
    run_id VARCHAR, step INTEGER, kind VARCHAR, tool VARCHAR, argument VARCHAR, call VARCHAR, detail VARCHAR
);
