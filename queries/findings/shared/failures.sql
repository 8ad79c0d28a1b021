-- _failures: one row for each of _faults, with the one rule that reports it and the step that is to blame.
--   run_id, origin, name, effect, input, failed   as in _faults
--   rule                the rule that reports it
--   request_at_fault    the model asked for something wrong, as opposed to an outage
--   step                the step to blame: `asked_at` where the request was at fault, and else `failed_step`
--   failed_step         the step that failed
--   asked_at, written   the model call behind it, and what that call wrote
--   error, cause        the start of the error, and its cause as in _causes
--   recovered           the same tool, or one like it, worked later; for other origins, the model went on
--   found_nothing       a look-up or a command only reported that there is no such thing
--   passed_over         it is a command, and the run went on to a call that worked or to another turn; or the failure
--                       that it printed is a file's, or that of the code without the change
--   may_stand           a change failed, yet what it was for may hold: it was there already, or the call timed out
--                       and the agent then looked the record up
--   awaits_user         it sent only values that the user gave, and the answer puts a question to the user
--   attempt, attempts   how many model calls have sent this very request in vain so far, and in all; a command counts
--                       anew after anything that may have changed its outcome
--   is_blind_retry      it repeats a request that kept failing
-- makes: _failures
-- reads: runs, steps, _causes, _faults, _outlines, _replies, _tool_calls
-- threshold: blind_attempts = 3   sending a failing request this often is a blind retry

-- The plain values among a call's arguments.
CREATE MACRO values_in(input) AS regexp_extract_all(lower(input), '":"?([^"{}\[\],]+)', 1);

CREATE TABLE _failures AS
WITH model_calls AS (
    SELECT run_id, step, output FROM steps WHERE kind = 'llm' AND run_id IN (SELECT run_id FROM _faults)
),
last_successes AS (
    SELECT run_id, name, effect, stems, max(step) AS step
    FROM _tool_calls SEMI JOIN _faults USING (run_id) ANTI JOIN _faults USING (run_id, step)
    WHERE NOT failed AND effect IS DISTINCT FROM 'scratch' GROUP BY ALL
),
successes AS (
    SELECT run_id, list({'name': name, 'effect': effect, 'stems': stems, 'step': step}) AS successes
    FROM last_successes GROUP BY run_id
),
worked AS MATERIALIZED (
    SELECT run_id, step, name, effect, input, stems FROM _tool_calls SEMI JOIN _faults USING (run_id)
    WHERE NOT failed AND effect IS DISTINCT FROM 'scratch'
),
-- A failed edit is made up for by another way to change that file, and a page that fails by any other source.
targets AS (
    SELECT run_id, step, effect, effect = 'read' AND contains(input, '"http') AS is_page,
        if(effect = 'write', nullif(regexp_extract(input, '"\w*(?i:path|file)\w*":"([^"]+)"', 1), ''), NULL) AS file
    FROM _faults WHERE origin = 'tool'
),
worked_around AS (
    SELECT DISTINCT t.run_id, t.step
    FROM (FROM targets WHERE is_page OR file IS NOT NULL) t JOIN worked w USING (run_id)
    WHERE w.step > t.step AND if(is_page, w.effect = 'read', w.effect <> 'read' AND contains(w.input, file))
),
last_worked AS (SELECT run_id, max(step) AS last_success FROM worked GROUP BY run_id),
-- The first line that fits decides. `m` is the model call behind the fault.
classed AS MATERIALIZED (
    SELECT f.*, coalesce(f.caused_by, m.step, f.step) AS asked_at, m.output AS written,
        coalesce(f.fault, c.cause, 'no cause recorded') AS cause,
        f.origin = 'tool' AND (f.caused_by IS NULL AND contains(m.output, f.name || '(')
            OR contains(f.error, 'Code execution failed')) AS from_code,
        f.origin = 'tool' AND coalesce(f.effect, 'runs') = 'runs' AND (
            starts_with(lower(f.error), 'exit code')
            OR regexp_matches(name_words(f.name), '\b' || words('shell_name_words') || '\b')
        ) AS is_command,
        CASE
            WHEN c.class = 'step_limit' AND origin = 'span' THEN 'step_limit'
            -- What a command printed tells of the program that it ran, and not of the tool.
            WHEN is_command AND starts_with(lower(f.error), 'exit code')
                AND f.fault IS NULL AND f.is_unknown IS NOT TRUE THEN 'code_error'
            WHEN c.class = 'context_limit' THEN 'context_limit'
            WHEN origin = 'model' THEN CASE
                WHEN regexp_matches(f.error, 'finish reason (?:malformed|unexpected|schema)') THEN 'unparsable_output'
                WHEN c.class IN ('rate_limit', 'timeout') THEN c.class
                ELSE 'model_error'
            END
            WHEN f.is_unknown AND c.class IS DISTINCT FROM 'outage' OR c.class = 'unknown_tool' THEN 'unknown_tool'
            WHEN f.fault IS NOT NULL THEN 'bad_arguments'
            WHEN origin = 'span' THEN CASE
                WHEN m.step IS NULL THEN 'agent_error'
                WHEN contains(f.error, 'Code execution failed') AND c.class NOT IN ('rate_limit', 'timeout')
                    THEN 'code_error'
                WHEN c.class = 'unparsable' THEN 'unparsable_output'
                WHEN c.class = 'code' THEN if(regexp_matches(m.output, '```|<code>'), 'code_error', 'agent_error')
                WHEN regexp_matches(f.error, '^\w*Tool\w*Error|^AgentExecutionError') THEN 'code_error'
                ELSE 'agent_error'
            END
            WHEN c.class = 'unparsable' THEN 'unparsable_output'
            WHEN c.class IN ('rate_limit', 'timeout', 'bad_arguments') THEN c.class
            WHEN c.class = 'outage' THEN 'tool_error'
            WHEN is_command THEN 'code_error'
            WHEN f.effect = 'runs' AND (c.class = 'code' OR regexp_matches(f.error, '^Traceback|\wError\b'))
                THEN 'code_error'
            WHEN c.class = 'refused' OR from_code THEN 'refused_call'
            ELSE 'tool_error'
        END AS rule,
        hash(
            f.origin, CASE WHEN origin = 'span' THEN m.output ELSE f.name || f.input END, f.error,
            CASE WHEN is_command OR f.effect = 'runs' THEN change.step END
        ) AS request
    FROM _faults f LEFT JOIN _causes c USING (error)
    ASOF LEFT JOIN model_calls m ON m.run_id = f.run_id AND coalesce(f.caused_by, f.step) >= m.step
    ASOF LEFT JOIN (SELECT run_id, step FROM worked WHERE effect IS DISTINCT FROM 'read') change
        ON change.run_id = f.run_id AND f.step > change.step
),
-- An outage gives no reason to correct an id, so a later change to other records is no second try.
moved_on AS (
    SELECT f.run_id, f.step FROM classed f JOIN _causes c USING (error) JOIN worked w USING (run_id, name)
    WHERE f.effect = 'write' AND c.class IN ('outage', 'timeout', 'rate_limit') AND w.step > f.step
    GROUP BY f.run_id, f.step
    HAVING bool_and(
        len(records_in(f.input)) > 0 AND len([1 FOR record IN records_in(f.input) IF contains(w.input, record)]) = 0
    )
),
-- What followed a change that failed: a look at its record, or the same values sent to a sister tool, as an update is
-- after a creation.
followed AS (
    SELECT f.run_id, f.step,
        bool_or(w.effect = 'read' AND list_has_any(values_in(f.input), values_in(w.input))) AS was_checked,
        bool_or(w.effect = 'write' AND w.input = f.input AND list_has_any(w.stems, f.stems)) AS was_resent
    FROM classed f JOIN worked w USING (run_id)
    WHERE coalesce(f.effect, 'write') = 'write' AND w.step > f.step AND f.rule IN ('timeout', 'refused_call')
    GROUP BY f.run_id, f.step
),
retries AS (
    SELECT run_id, request, list_sort(list_distinct(list(asked_at))) AS tries
    FROM classed WHERE failed AND (input IS NOT NULL OR origin = 'span') GROUP BY ALL HAVING count(*) > 1
),
judged AS (
    SELECT
        f.run_id, f.step AS failed_step, asked_at, origin, f.name, f.effect,
        f.input, written, f.failed, f.rule, cause, excerpt(f.error) AS error,
        f.rule IN ('unknown_tool', 'bad_arguments', 'unparsable_output', 'code_error', 'refused_call')
            AS request_at_fault,
        f.rule = 'refused_call' AND regexp_matches(lower(f.error), words('already_there')) AS was_there,
        coalesce(was_there OR f.rule = 'timeout' AND was_checked, false) AS may_stand,
        coalesce(
            contains(regexp_replace(lower(answer.text), words('closing_offers'), '\1', 'g'), '?')
                AND list_bool_and([contains(lower(r.input), value) FOR value IN values_in(f.input)]),
            false
        ) AS awaits_user,
        coalesce(CASE
            WHEN origin = 'model' THEN o.last_good_call > f.step
            WHEN f.rule = 'agent_error' THEN NOT r.crashed AND r.output IS NOT NULL
            WHEN origin = 'span' OR from_code
                THEN o.last_good_call > f.step AND NOT r.crashed AND admits_failure(answer.text) IS NOT TRUE
            WHEN (f.run_id, f.step) IN (SELECT (run_id, step) FROM moved_on) THEN a.step IS NOT NULL
            WHEN was_there AND was_resent THEN true
            -- Another look-up of the same thing makes up for a failed one. Another change does not.
            ELSE a.step IS NOT NULL OR len(list_filter(successes, lambda later: later.step > f.step AND (
                later.name = f.name OR f.rule = 'unknown_tool'
                OR f.effect IS DISTINCT FROM 'write' AND later.effect IS NOT DISTINCT FROM f.effect
                    AND list_has_any(later.stems, f.stems)
            ))) > 0
        END, false) AS recovered,
        coalesce(CASE
            -- `grep`, `diff` and `test` answer "no" in this way.
            WHEN is_command THEN lower(f.error) = 'exit code 1'
            ELSE f.rule = 'refused_call' AND f.effect IS DISTINCT FROM 'write'
                AND regexp_matches(lower(f.error), words('nothing_found'))
        END, false) AS found_nothing,
        coalesce(
            (is_command OR origin = 'tool' AND f.rule = 'code_error')
                AND greatest(last_success, list_max(o.user_steps)) > f.step
                OR is_command AND NOT starts_with(lower(f.error), 'exit code')
                    AND regexp_matches(f.input, words('commands_on_other_work')),
            false
        ) AS passed_over,
        coalesce(CASE WHEN f.failed THEN list_position(tries, asked_at) END, 1) AS attempt,
        coalesce(len(tries), 1) AS attempts
    FROM classed f
    JOIN (SELECT run_id, crashed, input, output FROM runs) r USING (run_id)
    LEFT JOIN _outlines o USING (run_id)
    LEFT JOIN successes USING (run_id)
    LEFT JOIN last_worked USING (run_id)
    LEFT JOIN worked_around a ON a.run_id = f.run_id AND a.step = f.step
    LEFT JOIN (SELECT run_id, text FROM _replies WHERE is_last) answer USING (run_id)
    LEFT JOIN retries USING (run_id, request)
    LEFT JOIN followed ON followed.run_id = f.run_id AND followed.step = f.step
)
SELECT * EXCLUDE (was_there), CASE WHEN request_at_fault THEN asked_at ELSE failed_step END AS step,
    attempts >= $blind_attempts AND attempt > 1 AND (request_at_fault OR NOT recovered) AS is_blind_retry
FROM judged;
