-- The latest review and the latest notes of each run that the project knows, in the version of the format given.
-- reads: _score_rows
SELECT target, transcript, name, details, value, comment FROM _score_rows
WHERE source = 'review' AND name IN ('review', 'note') AND (try(details::JSON) ->> 'version') = ?
QUALIFY row_number() OVER (PARTITION BY target, transcript, name ORDER BY time_ns DESC, details) = 1
ORDER BY target, transcript, name;
