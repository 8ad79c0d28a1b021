-- One row that describes the links: the batches, and the spans that are in no run.
-- reads: _members, _runs, _segments, _span_rows
WITH members AS MATERIALIZED (SELECT row, content_row, call, trace, run, batch, kind FROM _members),
-- Rows are numbered upwards from each segment's first, so the high bits find the few that a batch can have rows in.
sources AS (
    SELECT batch, list(DISTINCT segment ORDER BY segment) AS segments
    FROM (
        SELECT batch, unnest([min(row), max(row), min(content_row), max(content_row)]) AS row
        FROM members WHERE batch IS NOT NULL GROUP BY batch, row >> 32, content_row >> 32
    ) m
    ASOF JOIN _segments ON m.row >= first_row
    GROUP BY batch
),
contents AS (SELECT batch, sum(hash(row, content_row, call, run)) AS digest FROM members GROUP BY batch),
names AS (SELECT batch, sum(hash(run, run_id)) AS digest FROM _runs GROUP BY batch)
SELECT
    (
        SELECT coalesce(list({
            'number': batch, 'fingerprint': contents.digest || '-' || names.digest, 'segments': segments
        } ORDER BY batch), [])
        FROM sources JOIN contents USING (batch) JOIN names USING (batch)
    ) AS batches,
    count(*) AS spans,
    count(DISTINCT trace) FILTER (run IS NULL AND NOT is_score) AS other_traces,
    count(*) FILTER (run IS NULL) AS other_spans,
    count(*) FILTER (kind IS NULL AND NOT is_score) AS spans_not_understood
FROM (SELECT *, row IN (SELECT row FROM _span_rows WHERE name = 'trace_eval.score') AS is_score FROM members);
