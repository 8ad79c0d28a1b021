-- _unconfirmed: one row for each run with a reply that may claim a change in words that the rules do not know, where no
-- call has made one. Either the user has just asked for a change that an offered tool makes, and the reply does not
-- decline, ask back or set a condition; or such a tool is offered, and the reply is a few words of unknown language.
--   run_id
-- makes: _unconfirmed
-- reads: runs, steps, _replies, _tool_calls, _tool_kinds

CREATE MACRO is_terse(text) AS regexp_full_match(text, '\PL*[\pL\pM]+(?:[ ,''’]+[\pL\pM]+){0,2}\PL*');
CREATE MACRO has_english(text) AS regexp_matches(text, '(?:^|\PL)' || words('common_words') || '(?:\PL|$)');

-- Data claims a deed by a value or a flag, as in `{"status": "refunded"}`.
CREATE MACRO states_deed(text) AS
regexp_matches(lower(text), ': ?"' || words('finished_states') || '"|"' || words('finished_states') || '": ?true');

-- A question about the policy, or about how things stand, asks for no change.
CREATE MACRO is_request(sentence) AS NOT regexp_matches(sentence, '\b' || words('status_questions') || '\b')
    AND (NOT ends_with(sentence, '?') OR regexp_matches(sentence, words('request_questions')));

-- A negation, a condition or a plan counts only in a sentence about the deed: "you need not reply" excuses nothing.
CREATE MACRO holds_back(sentence, stems) AS ends_with(sentence, '?') OR admits_deed(sentence, stems)
    OR regexp_matches(sentence, words('reservations'))
    OR stems_used(stems, sentence) > 0
        AND (is_hedged(sentence) OR admits_failure(sentence)
            OR regexp_matches(sentence, 'non-|' || words('intentions')));

CREATE TABLE _unconfirmed AS
WITH writers AS MATERIALIZED (
    SELECT tools_hash, name, stems, verbs_of(name) AS verbs FROM _tool_kinds WHERE offered AND effect = 'write'
),
first_changes AS (
    SELECT run_id, min(step) FILTER (coalesce(effect, 'write') NOT IN ('read', 'scratch')) AS changed_at
    FROM _tool_calls GROUP BY run_id
),
idle AS MATERIALIZED (
    SELECT run_id, step, tools_hash, p.text, has_claim, c.run_id IS NOT NULL AS has_called
    FROM _replies p JOIN runs USING (run_id) LEFT JOIN first_changes c USING (run_id)
    WHERE (changed_at <= step) IS NOT TRUE
        AND (tools_hash IN (SELECT tools_hash FROM writers) OR tools_hash IS NULL AND has_called AND is_terse(p.text))
        AND (NOT regexp_matches(p.text, '^\s*[{\[]') OR states_deed(p.text))
        -- `unperformed_action` weighs a claim whose verb it knows.
        AND NOT (has_claim AND regexp_matches(lower(p.text), ' (?:' || words('deed_verbs') || '|' || words('edit_verbs')
            || '|' || words('passed_claims') || ')\b|^\W*' || words('deed_verbs') || ' '))
),
around AS MATERIALIZED (SELECT run_id, step, kind, input, output, history FROM steps SEMI JOIN idle USING (run_id)),
turns AS MATERIALIZED (
    SELECT p.*, lower(u.input) AS asked
    FROM idle p ASOF JOIN (FROM around WHERE kind = 'user') u ON u.run_id = p.run_id AND u.step <= p.step
),
requested AS MATERIALIZED (
    SELECT run_id, text, name, stems FROM turns JOIN writers USING (tools_hash)
    -- A refusal can be a bare fact, such as "That is against our policy". A claim speaks to the user, is terse,
    -- or has the form of one.
    WHERE stems_used(verbs, asked) > 0
        AND (has_claim OR states_deed(text) OR is_terse(text)
            OR regexp_matches(lower(text), '\b' || words('the_user') || 's?\b|[$€£]\d'))
        AND len([1 FOR sentence IN sentences_of(asked)
            IF list_has_any(verbs, regexp_extract_all(sentence, '[a-z]+')) AND is_request(sentence)]) > 0
        AND len([1 FOR sentence IN sentences_of(regexp_replace(lower(text), words('closing_offers'), '\1', 'g'))
            IF holds_back(sentence, stems)]) = 0
),
-- Such words tell only where the user has set a task: a record is named or was looked up, and no value is asked for.
-- A name has capitals, and one word tells only if the user wrote no English either.
terse AS MATERIALIZED (
    SELECT run_id, regexp_replace(lower(text), '^\PL+|\PL+$', '', 'g') AS said FROM turns
    WHERE is_terse(text) AND NOT has_english(lower(text))
        AND NOT regexp_matches(text, '(?i)(?:^|\PL)' || words('shared_words') || ' ')
        AND (has_called OR regexp_matches(asked, '\d')) AND (is_request(trim(asked)) OR NOT has_english(asked))
        AND (regexp_matches(text, '\pL[ ,''’]+\p{Ll}|\p{Lo}') OR NOT has_english(asked) AND NOT contains(asked, '?'))
)
-- A change that an earlier turn of the chat made may be what the reply speaks of.
SELECT run_id FROM requested r
ANTI JOIN around s ON s.run_id = r.run_id AND contains(s.history, '"' || r.name || '"')
UNION
SELECT run_id FROM terse t
ANTI JOIN around s ON s.run_id = t.run_id AND s.kind <> 'llm' AND contains(lower(concat(s.input, s.output)), t.said);
