-- _profiles: the runs that are judged together, which are those that start in the period asked for. It has the columns
-- of `features` that describe a run's work, and these:
--   outcome      'passed' or 'failed', which scores.sql fills in
--   finished     its last word is on record, or it has been quiet for long enough
--   comparable   it is finished, and all of its spans and content are here
--   weight       how many runs it stands for, where traffic was sampled
-- reads: _stored_features
CREATE TABLE _profiles AS
SELECT * EXCLUDE (started_at, ended, origin, trace_state, whole), NULL::VARCHAR AS outcome,
    ended OR
        started_at + to_microseconds((coalesce(duration_s, 0) * 1e6)::BIGINT) < getvariable('quiet_since') AS finished,
    finished AND whole AS comparable,
    -- A sampler states the share of traces that it drops as a hexadecimal fraction: `ot=th:c` is 12 in 16.
    round(1 / coalesce(
        (2**56)::BIGINT - ('0x' || rpad(nullif(
            regexp_extract(lower(trace_state), '(?:^|,)\s*ot=(?:[^,]*;)?th:([0-9a-f]{1,14})\s*(?:[;,]|$)', 1), ''
        ), 14, '0'))::BIGINT,
        getvariable('sample_rate')::DOUBLE * 2**56
    ) * 2**56, 6) AS weight
FROM _stored_features
WHERE coalesce(started_at >= getvariable('since'), getvariable('since') IS NULL)
    AND coalesce(started_at < getvariable('until'), getvariable('until') IS NULL)
    AND coalesce(list_contains(getvariable('origins'), origin), true);

-- _untimed: the runs that have no time, so that a period can neither take them in nor rule them out.
CREATE TABLE _untimed AS
SELECT run_id FROM _stored_features
WHERE started_at IS NULL AND (getvariable('since') IS NOT NULL OR getvariable('until') IS NOT NULL)
    AND coalesce(list_contains(getvariable('origins'), origin), true);

-- scores: one row for each score. docs/tables.md describes the columns.
CREATE TABLE scores (
    run_id VARCHAR, name VARCHAR, value DOUBLE, comment VARCHAR, scored_at TIMESTAMP, label VARCHAR, passed BOOLEAN,
    source VARCHAR, details VARCHAR
);

-- reviews: one row for each run that a model read. docs/tables.md describes the columns.
CREATE TABLE reviews (
    run_id VARCHAR, model VARCHAR, reviewed_at TIMESTAMP, p_failed DOUBLE, failed BOOLEAN, summary VARCHAR,
    steps_read INTEGER, chosen VARCHAR, chance DOUBLE
);
