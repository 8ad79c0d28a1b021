-- _unbacked: one row for each run with a reply that reports success where some calls worked, but none that can be tied
-- to what it claims. The work may have been done under another name, so this is a doubt and no finding.
--   run_id
-- _failed_tests: one row for each run whose last words say that the tests pass, though their last report has a failure.
--   run_id, step, sentence   the claim
--   ran_at, failure          the step with that report, and its words for the failure
--   is_final                 that step ran the tests, and nothing after it could have run them or swapped the code
-- makes: _failed_tests, _unbacked
-- reads: steps, _outlines, _replies, _tool_calls, _tool_kinds
-- threshold: verb_stem = 4   letters that a command or a request must share with a verb to name it

CREATE MACRO record_pattern() AS '[\w.+-]+@[\w-]+(?:\.\w+)+|[\w-]*\d{3}[\w-]*';

-- The pairs of records that a text lists side by side, as in "orders 4821 and 4822".
CREATE MACRO listed_pairs(text) AS [
    regexp_extract_all(pair, record_pattern()) FOR pair IN regexp_extract_all(
        text, '(?:^|[ #])(?:' || record_pattern() || ')(?:(?:,|,? and) (?:[a-z]+ )?#?(?:' || record_pattern() || '))+'
    )
];

-- The commands of a shell line that may run tests or swap code. What is quoted, or fed to a command, is none.
CREATE MACRO busy_commands(line) AS [
    part FOR part IN regexp_split_to_array(regexp_replace(line, '(?s)<<.*|"[^"]*"|''[^'']*''', '', 'g'), '&&|[;|\n]')
    IF NOT regexp_matches(part, '^\s*(?:' || words('idle_commands') || '\b|$)')
];

CREATE TABLE _failed_tests AS
WITH claims AS MATERIALIZED (
    SELECT run_id, step, [
        said FOR said IN sentences_of(output)
        IF regexp_matches(lower(said), words('passing_tests')) AND NOT regexp_matches(lower(said), words('test_limits'))
    ][1] AS sentence
    FROM steps s JOIN _outlines o USING (run_id)
    WHERE s.step = o.last_call AND contains(output, 'est') AND regexp_matches(output, words('passing_tests'), 'i')
        AND NOT regexp_matches(regexp_replace(lower(output), words('mended_tests'), '', 'g'), words('test_excuses'))
),
calls AS MATERIALIZED (
    SELECT run_id, c.step, sentence, s.step AS ran_at, s.failed, effect,
        regexp_replace(concat(s.output, chr(10), s.error), '\x1b\[[\d;]*m|\\u001b\[[\d;]*m', '', 'g')
            .replace('\n', chr(10)) AS report,
        regexp_matches(concat(s.name, ' ', s.input), words('test_commands')) AS names_tests,
        busy_commands(coalesce(TRY(s.input ->> 'command'), TRY(s.input ->> 'cmd'), s.name)) AS commands
    FROM claims c JOIN steps s USING (run_id) LEFT JOIN _tool_calls t ON t.run_id = s.run_id AND t.step = s.step
    WHERE sentence IS NOT NULL AND s.kind = 'tool' AND s.step < c.step
),
reports AS (
    SELECT *, regexp_extract(report, words('failed_test_reports')) AS failure,
        [regexp_matches(part, words('test_commands')) FOR part IN commands] AS are_tests
    FROM calls WHERE names_tests OR regexp_matches(report, words('passed_test_reports'))
    QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY ran_at DESC) = 1
)
SELECT run_id, step, sentence, ran_at, failure,
    len(commands) > 0 AND (are_tests[-1] OR NOT list_contains(are_tests, true)) AND NOT EXISTS (
        FROM calls c WHERE c.run_id = r.run_id AND c.ran_at > r.ran_at AND c.failed IS NOT TRUE
            AND coalesce(c.effect, 'runs') = 'runs' AND len(c.commands) > 0
    ) AS is_final
FROM reports r WHERE failure <> '';

CREATE TABLE _unbacked AS
WITH acts AS MATERIALIZED (
    SELECT run_id, step, name, effect, failed, lower(input) AS sent,
        effect = 'runs' AND regexp_matches(name_words(name), '\b' || words('shell_name_words') || '\b') AS is_command
    FROM _tool_calls WHERE coalesce(effect, 'write') IN ('write', 'runs')
),
-- Most runs have no failure, no command and no list of records, and are spared here.
replies AS MATERIALIZED (
    SELECT run_id, step, lower(text) AS said FROM _replies SEMI JOIN acts USING (run_id)
    WHERE reports_success AND (
        run_id IN (SELECT run_id FROM acts WHERE failed OR is_command) OR len(listed_pairs(text)) > 0
    )
),
around AS MATERIALIZED (SELECT run_id, step, kind, input, output, history FROM steps SEMI JOIN replies USING (run_id)),
turns AS MATERIALIZED (
    SELECT p.*, u.step AS since, lower(u.input) AS asked, lower(coalesce(u.history, '')) AS earlier
    FROM replies p ASOF JOIN (FROM around WHERE kind = 'user') u ON u.run_id = p.run_id AND u.step <= p.step
),
work AS MATERIALIZED (
    SELECT t.run_id, t.step, said, asked, earlier,
        string_agg(concat(lower(a.name), ' ', sent), ' ') FILTER (failed IS NOT TRUE) AS done,
        concat(done, string_agg(lower(s.output), ' ') FILTER (failed IS NOT TRUE)) AS touched,
        string_agg(sent, ' ') FILTER (failed AND effect = 'write' AND a.step > since) AS failed_changes,
        list({'sent': sent, 'step': a.step, 'failed': failed}) FILTER (is_command) AS commands,
        bool_and(is_command) AS only_commands
    FROM turns t JOIN acts a ON a.run_id = t.run_id AND a.step <= t.step
    JOIN around s ON s.run_id = a.run_id AND s.step = a.step
    GROUP BY t.run_id, t.step, said, asked, earlier HAVING done IS NOT NULL
),
-- The user named a record that no change reached. A change to it failed, or a claim lists it beside one that did.
missed_records AS (
    SELECT run_id FROM (SELECT *, unnest(regexp_extract_all(asked, record_pattern())) AS record FROM work)
    WHERE NOT contains(touched, record) AND (
        list_contains(records_in(failed_changes).list_transform(lambda one: ltrim(one, '#')), record)
        OR NOT contains(earlier, record) AND len([
            1 FOR records IN flatten([listed_pairs(one) FOR one IN sentences_of(said) IF claims_success(one)])
            IF list_contains(records, record) AND stems_used(records, done) > 0
        ]) > 0
    )
),
deeds AS (
    SELECT *, regexp_extract(sentence, '\b' || words('own_leads') || ' ([a-z]+ed)\b', 1) AS verb,
        left(verb, $verb_stem) AS stem
    FROM (SELECT *, unnest(sentences_of(said)) AS sentence FROM work WHERE only_commands)
    WHERE regexp_matches(verb, '^' || words('writing_verbs') || '[a-z]?e?d$')
        AND NOT regexp_full_match(verb, words('edit_verbs')) AND NOT is_hedged(trim(sentence))
),
-- The last command that names the deed failed. Or the user asked for it, and no command has a word of the claim.
missed_commands AS (
    SELECT run_id FROM deeds
    WHERE coalesce(
        list_max([(one.step, one.failed) FOR one IN commands IF contains(one.sent, stem)])[2],
        contains(asked, stem) AND NOT contains(touched, stem) AND stems_used(stems_of(sentence), done) = 0
    )
),
unknown_work AS (
    SELECT run_id, min(tools_hash) AS tools_hash, flatten(list(stems) FILTER (may IS NULL)) AS used
    FROM (
        SELECT *, possible_effect(name, effect, declared, input) AS may
        FROM _tool_calls SEMI JOIN (FROM _replies WHERE has_claim) USING (run_id)
    )
    GROUP BY run_id HAVING bool_or(coalesce(may, 'runs') = 'runs') AND NOT bool_or(may IS NOT DISTINCT FROM 'write')
),
-- The claim names an offered tool, and only calls of unknown effect were made. It does not name those by two words.
passed_over AS (
    SELECT run_id FROM (
        SELECT *, unnest(sentences_of(lower(text))) AS said FROM unknown_work JOIN _replies USING (run_id)
        WHERE has_claim
    ) JOIN _tool_kinds USING (tools_hash)
    WHERE offered AND effect = 'write' AND stems_used(stems, said) > 0 AND coalesce(stems_used(used, said), 0) <= 1
        AND regexp_matches(said, '\b(?:' || words('own_leads') || '|' || words('recent_leads') || ') (?:'
            || words('deed_verbs') || '|' || words('edit_verbs') || '|'
            || words('writing_verbs') || '[a-z]?e?d)\b')
),
-- Nothing that could run tests was called, and no result speaks of a pass.
untested AS (
    SELECT run_id FROM (
        FROM _replies SEMI JOIN acts USING (run_id)
        ANTI JOIN (FROM acts WHERE effect IS DISTINCT FROM 'write') USING (run_id)
        WHERE is_last AND contains(text, 'est') AND len([
            1 FOR one IN sentences_of(lower(text))
            IF regexp_matches(one, words('passing_tests')) AND NOT regexp_matches(one, words('test_limits'))
        ]) > 0
    ) p
    WHERE NOT EXISTS (
        FROM steps s WHERE s.run_id = p.run_id AND s.kind = 'tool' AND contains(lower(s.output), 'pass')
    )
)
FROM missed_records UNION FROM missed_commands UNION FROM untested UNION FROM passed_over
UNION SELECT run_id FROM _failed_tests WHERE NOT is_final;
