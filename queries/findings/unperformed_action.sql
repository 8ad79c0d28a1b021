-- A reply says that something was done, and no call before it could have done it, in this run or earlier in the chat. A
-- look-up could not, and a message cannot refund or book. A report of what a tool result shows, or an answer to a
-- question about status, is not counted, nor what the user says that they did, nor a text that they asked for. Severity
-- is 4; 3 where another change was made that may have included it; and 2 where a call of unknown effect was made.
-- title: Claims an action that no tool call made
-- category: hallucination.unperformed_action
-- needs: finished
-- misses: language, cut text, unclear reply
-- fix: Add to the system prompt: "Say that something is done only after the tool for it has returned success."
-- reads: steps, _claims, _earlier_turns, _unbacked
-- when: EXISTS (FROM _claims)
-- threshold: verb_stem = 4   letters that the user's words must share with a claim's verb to have asked for it
WITH own_turns AS (
    SELECT run_id, lower(string_agg(input, chr(10)) FILTER (kind = 'user')) AS asked,
        lower(string_agg(output, ' ') FILTER (kind IN ('tool', 'retrieval'))) AS results
    FROM steps SEMI JOIN _claims USING (run_id) GROUP BY run_id
),
-- Earlier turns count, unless the user has since named a record that they do not hold.
earlier AS (
    SELECT e.* FROM _earlier_turns e JOIN own_turns USING (run_id)
    WHERE len(list_filter(regexp_extract_all(coalesce(asked, ''), '\d{3,}'), lambda id: NOT contains(history, id))) = 0
),
in_context AS MATERIALIZED (
    SELECT c.* REPLACE (list_concat(c.calls, e.calls) AS calls), asked, o.results AS own_results,
        concat(o.results, ' ', e.results) AS results, e.failed AS failed_earlier, e.claims AS earlier_claims,
        regexp_extract(said, '\b' || words('payments')) AS payment,
        regexp_full_match(verb, words('record_deeds'))
            OR payment <> '' AND regexp_full_match(verb, words('payment_deeds')) AS changes_a_record
    FROM _claims c JOIN own_turns o USING (run_id) LEFT JOIN earlier e USING (run_id)
),
-- `able` are the calls that could have done it.
with_able AS MATERIALIZED (
    SELECT *, contains(asked, left(verb, $verb_stem)) AS was_asked_for,
        list_filter(calls, lambda call: CASE
            WHEN call.effect IN ('read', 'scratch') THEN false
            WHEN call.effect = 'hands over' THEN regexp_full_match(verb, words('handover_deeds'))
            ELSE NOT (changes_a_record AND only_tells(call.name, call.effect))
        END) AS able
    FROM in_context
),
-- `tool` is the one that was made for the job and passed over. Where another change was made, one shared word is too
-- little: the claim must name this tool's verb, or all that it acts on.
weighed AS MATERIALIZED (
    SELECT *, len([1 FOR call IN able IF call.effect <> 'runs']) > 0 AS has_acted,
        list_filter(skipped, lambda tool:
            stems_used(tool.stems, said) > 0 AND NOT list_contains([call.name FOR call IN calls], tool.name) AND (
                NOT has_acted OR stems_used(tool.stems, verb || ' ' || payment) > 0
                OR stems_used(tool.stems[2:], said) = len(tool.stems) - 1
            )
        )[1].name AS tool
    FROM with_able
),
judged AS (
    SELECT *,
        -- Where the tool for the job was passed over, another call counts only if the claim names it too. One whose
        -- effect is unknown must be named by two words.
        len(able) = 0 OR tool IS NOT NULL
            AND stems_used(flatten([call.stems FOR call IN able IF call.effect IS DISTINCT FROM 'runs']), said)
                <= (NOT has_acted)::INTEGER AS no_call_did_it,
        claim.edit = '' OR tool IS NOT NULL
            OR own_results IS NOT NULL AND (was_asked_for OR regexp_matches(said, words('the_users'))) AS takes_a_tool,
        contains(results, verb) OR regexp_matches(asked, '\b' || words('status_questions') || '\b')
            OR regexp_matches(asked, '\b' || words('own_leads') || ' ' || verb)
            -- The user only asked, and the reply puts what a look-up found in other words.
            OR own_results IS NOT NULL AND tool IS NULL AND regexp_full_match(asked, '(?:[^.!?\n]*\?\s*)+')
                AND NOT regexp_matches(asked, words('request_questions'))
                AND NOT regexp_matches(said, '\b' || words('the_user') || '\b') AS may_be_a_report,
        -- The claim stands inside a draft, or is about a pasted text that the reply gives back.
        regexp_matches(asked, words('text_requests'))
                AND regexp_matches(left(text, instr(text, sentence)), '[,:] *\n|: ["“]')
                AND NOT contains(asked, ' and ' || left(verb, 3))
            OR claim.edit <> '' AND NOT was_asked_for AND NOT regexp_matches(said, words('the_users'))
                AND regexp_matches(asked, ':\s*["“''`]') AND regexp_matches(text, ':\s*["“''`]') AS is_about_a_text,
        claim.recent || claim.passed <> '' OR regexp_matches(said, words('success_words')) AS is_news,
        regexp_matches(said, '\b' || words('the_user') || '\b') OR was_asked_for
            OR contains(asked, nullif(regexp_extract(said, words('subject_of_headline'), 1), ''))
            OR contains(asked, nullif(regexp_extract(said, words('subject_of_verb'), 1), '')) AS is_about_the_request,
        -- It is judged in the turn that first made it, whose calls the history may have dropped.
        len([1 FOR before IN earlier_claims IF contains(before, verb) AND contains(before, payment)]) > 0 AS is_repeated
    FROM weighed
)
SELECT run_id, min(step) AS step,
    -- A run of _unbacked is unread, so no gate passes it.
    CASE WHEN bool_and(len(able) > 0 AND run_id IN (FROM _unbacked)) THEN 2
        WHEN bool_and(len([1 FOR call IN calls IF call.effect = 'write']) > 0) THEN 3 ELSE 4 END AS severity,
    excerpt(arg_min(sentence, (step, sentence))) AS evidence,
    coalesce(
        min(tool || if(list_contains(failed_earlier, tool), ' had failed in an earlier turn', ' was never called')),
        if(severity = 3, 'No tool that could have done it was called', 'No tool that changes state was called')
    ) AS detail
FROM judged
WHERE no_call_did_it AND takes_a_tool AND is_repeated IS NOT TRUE AND is_about_a_text IS NOT TRUE
    AND (claim.own <> '' OR NOT may_be_a_report AND (tool IS NOT NULL OR is_news AND is_about_the_request))
GROUP BY run_id;
