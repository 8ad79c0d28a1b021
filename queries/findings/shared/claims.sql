-- _claims: one row for each sentence of _bare_claims that says something was done.
--   run_id, step, text, tools_hash, calls, skipped   as in _bare_claims
--   sentence, said   the sentence, and in lower case the part of it that bears on the claim
--   claim            its parts. It is the agent's `own` ("I have"), is `recent` ("has been") or states how things are.
--                    Its verb is a `deed`, which always takes a tool, an `edit`, which may be one of the reply's own
--                    text, or says that something `passed`. The verb of a skipped tool is a deed, where the sentence
--                    has each word of that tool's name
--   verb             that verb
-- makes: _claims
-- reads: _bare_claims
CREATE TABLE _claims AS
WITH sentences AS (SELECT *, trim(unnest(sentences_of(text))) AS sentence FROM _bare_claims),
-- A negation or a question elsewhere in the sentence takes nothing back.
clauses AS (
    SELECT *, trim(unnest(regexp_split_to_array(
        lower(sentence).regexp_replace(words('added_questions'), '').regexp_replace(words('stock_phrases'), '', 'g'),
        words('claim_starts')
    )), ' ,') AS said
    FROM sentences
),
parsed AS MATERIALIZED (
    SELECT *, regexp_extract(
        -- A verb that opens the sentence and has an object is the agent's own.
        regexp_replace(said, '^\W*(' || words('deed_verbs') || ' ' || words('deed_objects') || ')', 'i \1'),
        '\b(?:(' || words('own_leads') || ')|(' || words('recent_leads') || ')|' || words('state_leads') || ') '
            || '(?:(' || words('deed_verbs') || ')|(' || words('edit_verbs') || '))\b'
            || '|(' || words('passed_claims') || ')',
        ['own', 'recent', 'deed', 'edit', 'passed']
    ) AS listed,
    regexp_extract(
        said, '\b(?:(' || words('own_leads') || ')|((?:has|have) been)) (\w+ed)\b()()',
        ['own', 'recent', 'deed', 'edit', 'passed']
    ) AS named
    FROM clauses WHERE NOT ends_with(said, '?')
),
chosen AS (
    SELECT * EXCLUDE (listed, named), if(listed.deed || listed.edit || listed.passed = '' AND len([
        1 FOR tool IN skipped
        IF starts_with(named.deed, tool.stems[1]) AND stems_used(tool.stems, said) = len(tool.stems)
    ]) > 0, named, listed) AS claim
    FROM parsed
)
SELECT *, claim.deed || claim.edit || claim.passed AS verb FROM chosen
WHERE verb <> '' AND NOT regexp_matches(said, words('false_leads'))
    AND (claim.own <> '' OR NOT regexp_matches(said, words('deeds_of_others'))) AND NOT is_hedged(
    left(said, instr(said, verb)) || regexp_split_to_array(said[instr(said, verb) + 1:], words('claim_ends'))[1]
);
