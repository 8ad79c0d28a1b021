-- findings: one row for each rule hit. docs/tables.md describes the columns.
CREATE TABLE findings (
    run_id VARCHAR, step INTEGER, span_id VARCHAR, rule VARCHAR, category VARCHAR, severity INTEGER, evidence VARCHAR,
    problem_id VARCHAR, title VARCHAR, fix VARCHAR, detail VARCHAR, source VARCHAR, needs_finished BOOLEAN
);
