-- The public tables, over the stored files. The macro _is_selected says whether the user asked for a run.
-- A view is not bound until it is used, which spares a command the tables that it does not read.
-- reads: _decisions, _judged_contrasts, _judged_findings, _judged_reviews, _judged_scores, \
--     _judged_tool_effects, _judged_verdicts, _stored_errors, _stored_runs, _stored_steps, _stored_texts, \
--     _stored_traces, _stored_unread, _stored_usage
CREATE OR REPLACE VIEW runs WITH (DEFER_BINDING) AS
SELECT * FROM _stored_runs JOIN _judged_verdicts USING (run_id) WHERE _is_selected(run_id);
CREATE OR REPLACE VIEW steps WITH (DEFER_BINDING) AS SELECT * FROM _stored_steps WHERE _is_selected(run_id);
CREATE OR REPLACE VIEW usage WITH (DEFER_BINDING) AS SELECT * FROM _stored_usage WHERE _is_selected(run_id);
CREATE OR REPLACE VIEW errors WITH (DEFER_BINDING) AS SELECT * FROM _stored_errors WHERE _is_selected(run_id);
CREATE OR REPLACE VIEW traces WITH (DEFER_BINDING) AS SELECT * FROM _stored_traces WHERE _is_selected(run_id);
CREATE OR REPLACE VIEW scores WITH (DEFER_BINDING) AS SELECT * FROM _judged_scores WHERE _is_selected(run_id);
CREATE OR REPLACE VIEW findings WITH (DEFER_BINDING) AS
SELECT * EXCLUDE (needs_finished) FROM _judged_findings WHERE _is_selected(run_id) AND source <> 'explained';
-- _rule_findings: the findings as they would be with no review and no contrast. Gates read these.
CREATE OR REPLACE VIEW _rule_findings WITH (DEFER_BINDING) AS
SELECT * EXCLUDE (needs_finished) REPLACE ('rules' AS source) FROM _judged_findings
WHERE _is_selected(run_id) AND source <> 'llm' AND category <> 'contrast.other_changes';
CREATE OR REPLACE VIEW texts WITH (DEFER_BINDING) AS SELECT DISTINCT ON (hash) * FROM _stored_texts;
CREATE OR REPLACE VIEW contrasts WITH (DEFER_BINDING) AS
SELECT * FROM _judged_contrasts WHERE _is_selected(run_id);
CREATE OR REPLACE VIEW unread WITH (DEFER_BINDING) AS SELECT * FROM _stored_unread WHERE _is_selected(run_id);
CREATE OR REPLACE VIEW tool_effects WITH (DEFER_BINDING) AS FROM _judged_tool_effects;

-- A run's lot is a number from 0 to 1 that follows from its id alone. A random sample is the runs with the lowest lots.
CREATE OR REPLACE MACRO lot_of(run_id) AS md5_number_lower('review ' || run_id) / 2**64;

-- _reviewable: the runs that a model can read.
CREATE OR REPLACE VIEW _reviewable WITH (DEFER_BINDING) AS FROM runs WHERE has_content AND finished;

-- _review_cover: one row that says how far the reviews reach. Runs count as often as their weights.
--   runs       the runs that a model can read
--   unread     those that it has not read
--   uncovered  about how many of those had no chance of being read, as they came later or got no answer. An unread run
--              whose lot was drawn shows that, and stands for as many as a run of the sample does
CREATE OR REPLACE VIEW _review_cover WITH (DEFER_BINDING) AS
WITH sample AS (SELECT min(chance) AS lowest FROM _judged_reviews SEMI JOIN runs USING (run_id) WHERE chosen = 'random')
SELECT coalesce(sum(weight), 0) AS runs, coalesce(sum(weight) FILTER (v.p_failed IS NULL), 0) AS unread,
    least(unread, sum(CASE WHEN v.p_failed IS NULL AND lot_of(run_id) < lowest THEN weight ELSE 0 END / lowest))
        AS uncovered
FROM _reviewable LEFT JOIN _judged_reviews v USING (run_id), sample;

-- A reviewed run stands for itself, and one that was drawn at random also for its share of the unread runs.
CREATE OR REPLACE VIEW reviews WITH (DEFER_BINDING) AS
WITH read AS (
    SELECT v.*, r.weight AS own, CASE WHEN chosen = 'random' THEN r.weight * (1 / chance - 1) ELSE 0 END AS others
    FROM _judged_reviews v JOIN runs r USING (run_id)
)
SELECT read.* EXCLUDE (own, others),
    round(own + coalesce(others / nullif(sum(others) OVER (), 0), 0) * (unread - uncovered), 6) AS weight
FROM read, _review_cover;

-- problems: findings with one cause. Impact is the sum over affected runs of their severity's weight, raised by up to
-- half for the share of all spending that those runs had. A sampled or reviewed run counts as often as its weight.
-- Muted and resolved problems come last.
-- threshold: impact_1 = 0.1         the weight of a run whose worst finding has severity 1
-- threshold: impact_2 = 4           of severity 2
-- threshold: impact_3 = 16          of severity 3
-- threshold: impact_4 = 64          of severity 4
-- threshold: impact_5 = 256         of severity 5
-- threshold: spending_boost = 0.5   what a problem gains whose runs had all of the spending
CREATE OR REPLACE VIEW problems WITH (DEFER_BINDING) AS
WITH hits AS (
    SELECT problem_id, run_id, max(rule) AS rule, min(category) AS category, min(title) AS title,
        arg_min(fix, (-severity, step, evidence)) AS fix, min(source) AS source,
        max(severity) AS severity, count(*) AS findings,
        arg_min_null((step, evidence, detail), (-severity, step, evidence)) AS worst
    FROM findings GROUP BY problem_id, run_id
),
weighted AS (
    SELECT hits.* EXCLUDE (run_id), runs.* REPLACE (
        CASE WHEN rule = 'review' AND source = 'llm' THEN coalesce(v.weight, runs.weight) ELSE runs.weight END AS weight
    ) FROM hits JOIN runs USING (run_id) LEFT JOIN reviews v USING (run_id)
),
grouped AS (
    SELECT problem_id, min(title) AS title, max(rule) AS rule, mode(category ORDER BY category) AS category,
        CASE WHEN min(agent) = max(agent) THEN min(agent) END AS agent,
        CASE WHEN min(service) = max(service) THEN min(service) END AS service,
        max(severity) AS severity, count(*) AS runs,
        round(sum(runs.weight::DECIMAL(28, 6)))::DOUBLE AS estimated_runs,
        sum(findings)::BIGINT AS findings, sum(priced_usd::DECIMAL(28, 12))::DOUBLE AS cost_usd,
        sum(unpriced_calls)::BIGINT AS unpriced_calls, min(started_at) AS first_seen, max(started_at) AS last_seen,
        arg_max((run_id, worst[1], worst[2], worst[3]), (severity, started_at, run_id)) AS example,
        arg_max(fix, (severity, started_at, run_id)) AS fix,
        CASE WHEN min(decision) = 'resolved'
            AND bool_or(coalesce(started_at > seen_until, NOT list_contains(known_runs, run_id)))
            THEN 'returned' ELSE coalesce(min(decision), 'open') END AS status,
        min(decided_at) AS decided_at, min(note) AS note,
        sum(
            [$impact_1, $impact_2, $impact_3, $impact_4, $impact_5][severity] * runs.weight::DECIMAL(28, 6)
        )::DOUBLE AS weight,
        min(source) AS source
    FROM weighted runs LEFT JOIN _decisions USING (problem_id)
    GROUP BY problem_id
),
spending AS (SELECT nullif(sum(priced_usd::DECIMAL(28, 12))::DOUBLE, 0) AS usd FROM runs)
SELECT * EXCLUDE (example, weight),
    example[1] AS example_run_id, example[2] AS example_step, example[3] AS evidence, example[4] AS detail,
    CASE WHEN source = 'llm' AND rule = 'review' THEN (SELECT round(sum(weight)) FROM reviews) END AS among_runs,
    round(weight * (1 + $spending_boost * coalesce(cost_usd / (SELECT usd FROM spending), 0)), 3) AS impact
FROM grouped
ORDER BY status IN ('muted', 'resolved'), impact DESC, problem_id;

-- sessions: one row for each conversation. A total is NULL where that of any of its runs is.
CREATE OR REPLACE VIEW sessions WITH (DEFER_BINDING) AS
SELECT
    session_id, min(service) AS service, min(user_id) AS user_id, count(*) AS runs, min(started_at) AS started_at,
    sum(duration_s::DECIMAL(28, 9))::DOUBLE AS duration_s,
    CASE
        WHEN count(COLUMNS(['llm_calls', 'tool_calls', 'failed_tool_calls', 'input_tokens', 'output_tokens']))
            = count(*)
        THEN sum(COLUMNS(['llm_calls', 'tool_calls', 'failed_tool_calls', 'input_tokens', 'output_tokens']))::BIGINT
    END AS '\0',
    sum(cache_read_tokens)::BIGINT AS cache_read_tokens, sum(cache_write_tokens)::BIGINT AS cache_write_tokens,
    sum(reasoning_tokens)::BIGINT AS reasoning_tokens,
    CASE WHEN count(cost_usd) = count(*) THEN sum(cost_usd::DECIMAL(28, 12))::DOUBLE END AS cost_usd,
    min(outcome) AS outcome, max(risk) AS risk, bool_and(complete) AS complete,
    sum(priced_usd::DECIMAL(28, 12))::DOUBLE AS priced_usd, sum(unpriced_calls)::BIGINT AS unpriced_calls
FROM runs WHERE session_id IS NOT NULL
GROUP BY session_id;
