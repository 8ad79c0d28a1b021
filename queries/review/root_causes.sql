-- The latest diagnosis under each name of each run that the project knows, in the version of the format given.
-- reads: _score_rows
SELECT transcript, details FROM _score_rows
WHERE source = 'review' AND starts_with(name, 'root_cause:') AND (try(details::JSON) ->> 'version') = ?
QUALIFY row_number() OVER (PARTITION BY target, transcript, name ORDER BY time_ns DESC, details) = 1
ORDER BY time_ns DESC, target, name;
