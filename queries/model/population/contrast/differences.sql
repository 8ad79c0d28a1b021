-- _tool_uses: one row for each tool that changed state in a run with an outcome, where its task both passed and failed.
--   run_id, errand, outcome   as in _profiles
--   name, changes             the tool, and how many changes it made
-- Each failed run's plainest difference from the passing runs is added to _differences.
-- makes: _tool_uses
-- scope: population
-- reads: steps, _changes, _differences, _profiles
-- when: EXISTS (FROM _changes) AND EXISTS (SELECT 1 FROM _profiles WHERE comparable AND errand IS NOT NULL \
--     GROUP BY errand HAVING min(outcome) <> max(outcome))
CREATE TABLE _tool_uses AS
WITH judged AS (
    SELECT run_id, errand, outcome FROM _profiles WHERE comparable AND errand IS NOT NULL AND outcome IS NOT NULL
    QUALIFY min(outcome) OVER (PARTITION BY errand) <> max(outcome) OVER (PARTITION BY errand)
)
SELECT run_id, errand, outcome, name, count(*) AS changes FROM judged JOIN _changes USING (run_id) GROUP BY ALL;

INSERT INTO _differences
WITH passes AS (SELECT errand, count(*) AS passes FROM _profiles WHERE comparable AND outcome = 'passed' GROUP BY ALL),
calls AS MATERIALIZED (
    SELECT run_id, errand, outcome, name, step, asked_at, gist, name || '(' || arguments || ')' AS call
    FROM _changes JOIN _tool_uses USING (run_id, name)
),
passing_calls AS (SELECT errand, name, gist, min(call) AS call FROM calls WHERE outcome = 'passed' GROUP BY ALL),
-- Of a failed run's calls of a tool, the one to show is the first that no passing run made, or else the last.
shown AS (
    SELECT run_id, name, bool_or(p.gist IS NULL) AS is_new,
        arg_min({'step': asked_at, 'call': c.call}, (p.gist IS NOT NULL, if(p.gist IS NULL, step, -step))) AS own
    FROM calls c LEFT JOIN passing_calls p USING (errand, name, gist) WHERE outcome = 'failed' GROUP BY run_id, name
),
usual AS (
    SELECT errand, name, count(*) FILTER (outcome = 'passed') AS users,
        CASE WHEN users = any_value(passes) THEN min(changes) FILTER (outcome = 'passed') ELSE 0 END AS fewest,
        coalesce(max(changes) FILTER (outcome = 'passed'), 0) AS most
    FROM _tool_uses JOIN passes USING (errand) GROUP BY errand, name
),
sent AS (
    SELECT run_id, errand, outcome, name, key, list(DISTINCT value ORDER BY value) AS written,
        -- 50 and 50.0 are one value, and so are two lists in another order, or two spellings that differ in case.
        list_sort(list(DISTINCT coalesce(
            try_cast(value AS DECIMAL(38, 8))::VARCHAR,
            CASE WHEN starts_with(value, '[') THEN list_sort(json_extract(value, '$[*]')::VARCHAR[])::VARCHAR END,
            lower(value)
        ))) AS given
    FROM (
        SELECT run_id, errand, outcome, calls.name, unnest(json_keys(input)) AS key,
            unnest(json_extract(input, '$.*')::VARCHAR[]) AS value
        FROM calls JOIN (
            SELECT run_id, step, if(starts_with(input, '{') AND json_valid(input), input, '{}') AS input
            FROM steps SEMI JOIN calls USING (run_id, step)
        ) USING (run_id, step)
    )
    WHERE NOT regexp_matches(key, words('one_time_keys')) GROUP BY ALL
),
-- An argument explains nothing unless the passing runs agree on it.
agreed AS (
    SELECT errand, name, key, min(given) AS wanted, min(written) AS wanted_text
    FROM sent JOIN usual USING (errand, name) WHERE outcome = 'passed'
    GROUP BY errand, name, key HAVING min(given) = max(given) AND count(*) = any_value(users)
),
-- Of several arguments that differ, the one with the fewest words is the least likely to be mere wording.
other_arguments AS (
    SELECT run_id, name, arg_min(key, (len(string_split(wanted_text[1], ' ')), key)) AS key,
        arg_min(array_to_string(wanted_text, ', '), (len(string_split(wanted_text[1], ' ')), key)) AS wanted
    FROM (FROM _tool_uses WHERE outcome = 'failed') JOIN agreed USING (errand, name)
    LEFT JOIN sent USING (run_id, name, key) WHERE given IS DISTINCT FROM wanted GROUP BY run_id, name
),
compared AS (
    SELECT run_id, name, coalesce(own.step, last_call) AS step, own.call AS call, key, wanted, passes, fewest, most,
        coalesce(changes, 0) AS made, errand,
        CASE
            WHEN made > 0 AND most = 0 THEN 'extra'
            WHEN made = 0 AND fewest > 0 THEN 'missing'
            WHEN made > most THEN 'more'
            WHEN made < fewest THEN 'fewer'
            WHEN is_new AND key IS NOT NULL THEN 'argument'
        END AS kind
    FROM (SELECT run_id, errand, last_call FROM _profiles WHERE comparable AND outcome = 'failed')
    JOIN usual USING (errand) JOIN passes USING (errand)
    LEFT JOIN (SELECT run_id, name, changes FROM _tool_uses) USING (run_id, name)
    LEFT JOIN shown USING (run_id, name) LEFT JOIN other_arguments USING (run_id, name)
),
examples AS (SELECT errand, name, min(call) AS example FROM passing_calls GROUP BY ALL)
SELECT run_id, step, kind, name, CASE WHEN kind = 'argument' THEN key END, call, CASE kind
        WHEN 'extra' THEN 'No passing run of this task made a change with it'
        WHEN 'missing' THEN 'Every passing run of this task made a change with it, such as ' || example
        WHEN 'more' THEN printf('It made %d changes with it, and passing runs of this task at most %d', made, most)
        WHEN 'fewer' THEN printf('Passing runs of this task made at least %d changes with it, and it %d', fewest, made)
        ELSE printf('Passing runs of this task gave %s as %s', key, left(wanted, 200))
    END || printf(' (%d passed)', passes)
FROM compared LEFT JOIN examples USING (errand, name) WHERE kind IS NOT NULL
QUALIFY row_number() OVER (
    PARTITION BY run_id ORDER BY list_position(['extra', 'missing', 'more', 'fewer', 'argument'], kind), step, name
) = 1;
