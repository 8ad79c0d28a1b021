-- _causes: one row for each distinct error text.
--   error
--   cause   the message without the values that differ from case to case; HTTP status codes and parameter names stay
--   class   what kind of failure it tells of, or NULL
-- makes: _causes
-- reads: _faults
-- threshold: gist_length = 400      characters of a message that are read for its class
-- threshold: opening_length = 200   characters of the whole error in which a fault of parsing or code is named
-- threshold: cause_length = 120     errors that agree in this many characters have one cause
CREATE TABLE _causes AS
-- A traceback's message is its last line.
WITH messages AS (
    SELECT error, CASE
        WHEN starts_with(error, 'Traceback') THEN regexp_extract(rtrim(right(error, 1000), E' \n'), '[^\n]*$')
        ELSE left(error, 4000)
    END AS message
    FROM (SELECT DISTINCT error FROM _faults WHERE error IS NOT NULL)
),
-- The gist comes after any preamble, and is the `message` field where there is one.
gists AS MATERIALIZED (
    SELECT error, message
        .regexp_replace('(?s)^\s*' || words('error_preambles'), '')
        .regexp_replace('(?s)\{.*?["'']message["'']: ?["'']([^"'']*).*', '\1') AS gist
    FROM messages
),
parts AS (
    SELECT error, lower(left(gist, $gist_length)) AS said, lower(left(error, $opening_length)) AS opening,
        left(regexp_replace(split_part(gist, chr(10), 1), '(\w\w|[''"`)])\.(?: .*|$)', '\1'), $gist_length)
            AS first_sentence
    FROM gists
),
general AS (
    SELECT *, without_tags(first_sentence)
        -- A parameter's name loses its quotes, so that it stays.
        .regexp_replace('(' || words('parameter_labels') || 's?:? )[''"`](\w+)[''"`]', '\1\2', 'g')
        -- Quoted text, URLs, mail addresses, paths and file names go.
        .regexp_replace(
            '(^|\W)(?:''[^'']*''|"[^"]*"|`[^`]*`|\w+://\S+|[\w.+-]+@[\w.-]+|[\w.~-]*/[\w.-]+/\S*'
                || '|[\w/-]+\.(?:txt|pdf|csv|json|xlsx?|docx?|png|jpe?g|mp[34]|py|md|html)\b)',
            '\1#', 'g'
        )
        -- A mark shields an HTTP status while every other word with a digit goes.
        .regexp_replace('(^|' || words('status_labels') || '\W{0,4})([45]\d\d)\b', '\1⟦\2', 'g')
        .regexp_replace('(^|[^\w⟦.@#$-])[\w.@#$-]*\d(?:[\w.,:@#$-]*\w)?', '\1#', 'g')
        .replace('⟦', '') AS cause
    FROM parts
)
SELECT error, nullif(left(trim(cause), $cause_length), '') AS cause,
    CASE
        WHEN regexp_matches(said, words('plain_refusals')) THEN 'refused'
        WHEN regexp_matches(said, words('step_limit_errors')) THEN 'step_limit'
        WHEN regexp_matches(said, words('context_limit_errors')) THEN 'context_limit'
        WHEN regexp_matches(said, words('rate_limit_errors')) THEN 'rate_limit'
        WHEN regexp_matches(said, words('unknown_tool_errors')) THEN 'unknown_tool'
        WHEN regexp_matches(opening, words('parsing_errors')) THEN 'unparsable'
        WHEN regexp_matches(said, words('argument_errors')) THEN 'bad_arguments'
        WHEN regexp_matches(said, words('timeout_errors')) THEN 'timeout'
        WHEN regexp_matches(said, words('outage_errors')) THEN 'outage'
        WHEN regexp_matches(opening, words('code_errors')) THEN 'code'
        WHEN regexp_matches(said, words('refusal_errors')) THEN 'refused'
    END AS class
FROM general;
