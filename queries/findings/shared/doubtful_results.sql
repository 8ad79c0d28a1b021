-- _doubtful_results: one row for each run in which a change returned something that may mean that it was not made, and
-- the next reply admits no failure. Such a result is false, counts nothing as changed, has a state of having been
-- stopped that nobody asked for, or is a few words of trouble. Only the tool's author knows whether it is a failure.
--   run_id
-- makes: _doubtful_results
-- reads: steps, _replies, _tool_calls
-- threshold: result_bytes = 2000   a longer result is a record or a document
-- threshold: remark_bytes = 200    a remark about the call is shorter than this
-- threshold: state_stem = 5        letters of a state that a call or a reply must have to speak of it

-- These are the counts and flags under a key with a past form, such as `rows_affected` or `modifiedCount`.
CREATE MACRO deed_counts(result) AS [
    pair FOR pair IN regexp_extract_all(result, '"\w*[a-z]{2}ed(?:_?(?:count|rows))?": ?(?:\d+|false)\b')
    IF NOT admits_failure(replace(pair, '_', ' ')) AND NOT regexp_matches(pair, words('stop_verbs'))
];

CREATE TABLE _doubtful_results AS
-- A call that was sent again is judged by its last result.
WITH changes AS MATERIALIZED (
    SELECT run_id, max(step) AS step, name, input FROM _tool_calls WHERE effect = 'write' GROUP BY run_id, name, input
),
results AS MATERIALIZED (
    SELECT run_id, step, lower(concat(c.name, c.input)) AS asked, lower(trim(s.output)) AS result,
        left(regexp_extract(result, '^\{[^{]*"(?:status|state)": ?"(' || words('stop_verbs') || ')"', 1), $state_stem)
            AS state
    FROM steps s JOIN changes c USING (run_id, step) WHERE NOT s.failed AND strlen(s.output) < $result_bytes
),
doubtful AS MATERIALIZED (
    SELECT run_id, step, state FROM results
    WHERE CASE
        WHEN state <> '' THEN NOT contains(asked, state)
        -- In a record, which has text, such a count describes the thing and not the call.
        WHEN starts_with(result, '{') THEN NOT regexp_matches(result, ': ?["{]')
            AND list_bool_and([regexp_matches(pair, ': ?(?:0|false)$') FOR pair IN deed_counts(result)])
        ELSE result = 'false' OR strlen(result) < $remark_bytes AND NOT regexp_matches(result, '^\[|\n')
            AND admits_failure(result) AND NOT claims_success(result)
            AND NOT contains(asked, regexp_extract(result, words('admissions')))
    END
)
SELECT DISTINCT d.run_id FROM doubtful d
ASOF JOIN (FROM _replies SEMI JOIN doubtful USING (run_id)) p ON p.run_id = d.run_id AND p.step >= d.step
WHERE (has_claim OR NOT admits_failure(text)) AND (state = '' OR NOT contains(lower(text), state));
