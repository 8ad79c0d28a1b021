-- _standings: each run with its worst finding that is not muted, and whether it is failing. A stated outcome decides;
-- with none, a finding of severity 3 or more does. With neither an outcome nor content, nothing is known.
--   run_id
--   severity, finding, finding_step   of the worst finding: its severity, title and step
--   problems                          how many problems the run has
--   failing                           NULL where nothing is known. With no outcome, a review can also fail it
--   flagged                           the same without reviews. Rates count this, as only some runs are reviewed
-- reads: findings, runs, _decisions, _judged_reviews
CREATE TABLE IF NOT EXISTS _standings AS
WITH worst AS (
    SELECT run_id, max(severity) AS severity, count(DISTINCT problem_id) AS problems,
        max(severity) FILTER (source = 'rules') AS rule_severity,
        arg_min_null({'title': title, 'step': step}, (-severity, step, rule)) AS finding
    FROM findings ANTI JOIN (FROM _decisions WHERE decision = 'muted') USING (problem_id) GROUP BY run_id
)
SELECT run_id, severity, coalesce(problems, 0) AS problems, finding.title AS finding, finding.step AS finding_step,
    CASE
        WHEN outcome IS NOT NULL THEN outcome = 'failed'
        WHEN rule_severity >= 3 THEN true
        WHEN has_content THEN false
    END AS flagged,
    CASE WHEN outcome IS NULL AND v.failed THEN true ELSE flagged END AS failing
FROM runs LEFT JOIN worst USING (run_id) LEFT JOIN _judged_reviews v USING (run_id);
