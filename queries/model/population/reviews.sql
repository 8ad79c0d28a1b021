-- Fills reviews, and adds the issues of reviews and of people's notes to `findings`. It runs after `risk` is known, so
-- that the order in which runs are read never depends on what was read. docs/review.md describes the records.
-- reads: findings, reviews, scores, steps, _evaluations
CREATE TABLE _review_records AS
FROM _evaluations WHERE source = 'review' AND (try(details::JSON) ->> 'version') = '1'
QUALIFY row_number() OVER (PARTITION BY run_id, name ORDER BY time_ns DESC, details) = 1;

INSERT INTO reviews
SELECT run_id, r.details ->> 'model', try((r.details ->> 'reviewed_at')::TIMESTAMP), r.value, r.value >= 0.5, r.comment,
    try((r.details ->> 'steps')::INTEGER), d.label, d.value
FROM (FROM _review_records WHERE name = 'review' AND value BETWEEN 0 AND 1) r
LEFT JOIN (FROM _review_records WHERE name = 'draw' AND value > 0 AND value <= 1) d USING (run_id);

INSERT INTO findings
WITH standing_notes AS (
    SELECT run_id, comment FROM scores WHERE source = 'user' AND passed IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY run_id, name ORDER BY scored_at DESC NULLS LAST, passed) = 1 AND NOT passed
),
issues AS (
    SELECT run_id, name, unnest(from_json(details::JSON -> 'issues', '[{
        "step": "INTEGER", "evidence": "VARCHAR", "contradicted_by": "VARCHAR", "explanation": "VARCHAR",
        "cause": "VARCHAR", "category": "VARCHAR", "severity": "INTEGER", "fix": "VARCHAR", "problem_id": "VARCHAR",
        "title": "VARCHAR"
    }]'), max_depth := 2)
    FROM _review_records WHERE name IN ('review', 'note', 'diagnosis')
)
SELECT i.run_id, i.step, s.span_id, i.name, i.category, i.severity, i.evidence, i.problem_id, i.title, i.fix,
    nullif(concat_ws(' ',
        coalesce(i.explanation, CASE WHEN i.name = 'review' AND i.cause <> i.title THEN i.cause || '.' END),
        'Contradicted by: “' || i.contradicted_by || '”'
    ), ''),
    'llm', false
FROM issues i LEFT JOIN steps s USING (run_id, step)
-- A note stops counting when its label is changed. What a diagnosis found gives way to a review that is as severe.
WHERE i.severity BETWEEN 1 AND 5 AND i.problem_id IS NOT NULL AND i.title IS NOT NULL AND i.category IS NOT NULL
    AND CASE i.name WHEN 'note' THEN (i.run_id, i.cause) IN (FROM standing_notes) WHEN 'review' THEN true
        ELSE NOT EXISTS (FROM issues o WHERE o.run_id = i.run_id AND o.name = 'review' AND o.severity >= i.severity) END
ORDER BY ALL;

-- A failed score that an issue explains is no longer shown as unexplained. Gates still count it, or else reviewing
-- would look like less failure.
UPDATE findings SET source = 'explained'
WHERE rule = 'scored_failed' AND run_id IN (SELECT run_id FROM findings WHERE source = 'llm' AND severity > 1);
