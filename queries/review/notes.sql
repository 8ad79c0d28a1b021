-- The notes on the failing labels that people gave, for each run that has some.
-- reads: runs, scores
WITH latest AS (
    FROM scores WHERE source = 'user' AND passed IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY run_id, name ORDER BY scored_at DESC NULLS LAST, passed) = 1
)
SELECT run_id, transcript, list(DISTINCT comment ORDER BY comment) AS notes
FROM latest JOIN runs USING (run_id) WHERE NOT passed AND trim(comment) <> '' GROUP BY ALL ORDER BY run_id;
