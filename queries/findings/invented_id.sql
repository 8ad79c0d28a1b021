-- A tool that changes state was sent an id, a mail address or a date of birth that no prompt, message or result holds,
-- in this run or earlier in the chat. The id of a record that the call itself creates is not counted. Severity is 4; 3
-- where the run holds no other value of that form; and 2 where the tool refused it, or where it may follow from
-- what was said: a range, a number or date in words, the parts of an address, or a public name such as a region's.
-- title: Sends {subject} {cause} that nobody gave
-- category: side_effect.wrong_change
-- misses: cut text
-- fix: Add to the system prompt: "Use only ids that the user or a tool gave you. Look up or ask for any other."
-- reads: runs, steps, texts, _sent_ids
-- when: EXISTS (FROM _sent_ids)
WITH sent AS MATERIALIZED (
    SELECT v.*, r.session_id, r.started_at, name_words(key) AS label,
        regexp_matches(label, words('id_keys')) AS is_labelled, CASE
        WHEN regexp_matches(label, words('birth_keys')) THEN 'a date of birth'
        WHEN contains(value, '@') THEN 'an address'
        WHEN regexp_matches(value, '^\d{4}-\d\d|^https?:') THEN NULL
        WHEN is_labelled OR regexp_full_match(value, '#?[A-Z]+[-_]?\d{3,}|\+\d{8,}') THEN 'an id'
    END AS what
    FROM _sent_ids v JOIN runs r USING (run_id)
    WHERE r.has_content AND r.complete AND r.cut_spans = 0 AND what IS NOT NULL
        AND NOT regexp_matches(key, '(?i)' || words('one_time_keys') || '|' || words('own_id_keys'))
        AND NOT regexp_matches(label, words('place_keys'))
        -- A call that creates a record may choose its id.
        AND NOT (what = 'an id' AND regexp_matches(name_words(name), '\b' || words('creating_verbs') || '\b')
            AND (NOT contains(label, ' ') OR stems_used(stems[-1:], label) > 0))
),
-- A provider may keep the chat, so that a later turn's request does not repeat the earlier ones.
turns AS (
    SELECT run_id, run_id AS turn_id FROM sent
    UNION
    SELECT v.run_id, r.run_id FROM sent v JOIN runs r ON r.session_id = v.session_id AND r.started_at < v.started_at
),
own_steps AS MATERIALIZED (
    SELECT t.run_id, if(t.run_id = turn_id, step, -1) AS step, kind, input, output, error, history,
        prompt_hash, tools_hash
    FROM turns t JOIN steps s ON s.run_id = turn_id
),
sources AS MATERIALIZED (
    SELECT run_id, step, kind = 'user' AS is_said, lower(concat(history_text(history), ' ', CASE
        WHEN kind IN ('user', 'llm') THEN input WHEN kind = 'tool' THEN coalesce(output, error, '…[cut ') ELSE output
    END)) AS text
    FROM own_steps
    UNION ALL
    SELECT run_id, -1, false, lower(text)
    FROM (SELECT DISTINCT run_id, unnest([prompt_hash, tools_hash]) AS hash FROM own_steps) JOIN texts USING (hash)
),
compared AS (
    -- The digits of other scripts are read as 0 to 9.
    SELECT v.*, translate(
            string_agg(s.text, ' '),
            '０１２３４５６７８９٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹०१२३४५६७८९০১২৩৪৫৬৭৮৯๐๑๒๓๔๕๖๗๘๙', repeat('0123456789', 6)
        ) AS known,
        coalesce(string_agg(s.text, ' ') FILTER (is_said), '') AS said,
        regexp_replace(lower(value), '[^a-z0-9]', '', 'g') AS plain,
        ltrim(list_sort([{'size': length(run), 'run': run} FOR run IN regexp_extract_all(value, '\d+')])[-1].run, '0')
            AS digits
    FROM sent v JOIN sources s ON s.run_id = v.run_id AND s.step <= v.asked_at GROUP BY ALL
)
SELECT run_id, asked_at AS step, CASE WHEN failed OR may_follow THEN 2 WHEN has_rival THEN 4 ELSE 3 END AS severity,
    name AS subject, what AS cause, excerpt(input) AS evidence, value || ' is in no earlier input or result' AS detail
FROM (
    SELECT *, regexp_replace(regexp_escape(lower(value)), '\d', '\\d', 'g') AS form,
        regexp_matches(known, form) AS has_rival,
        CASE WHEN what = 'an address' THEN list_has_all(
                regexp_extract_all(strip_accents(known), '[a-z0-9]+'), regexp_extract_all(lower(value), '[a-z0-9]{2,}')
            )
            WHEN regexp_matches(said, words('spelt_digits'))
                OR NOT has_rival AND regexp_matches(said, words('number_words')) THEN true
            -- The year is given, with no digits for a day beside it.
            WHEN what = 'a date of birth' THEN regexp_matches(said, '(?:^\D*|\D{17})' || regexp_extract(value, '\d{4}')
                || '(?:\D{8}|\D*$)') AND regexp_matches(value, '\d{4}')
            WHEN regexp_full_match(value, '(?:[a-z]{2,}-){2,}[a-z]*\d[a-z]?') THEN true
            ELSE len([
                1 FOR ends IN regexp_extract_all(said, form || ' ?' || words('range_marks') || ' ?' || form)
                IF lower(value) BETWEEN left(ends, length(value)) AND right(ends, length(value))
            ]) > 0
        END AS may_follow
    FROM compared
)
-- An id may be spelt with other marks, or be the user's number with a prefix. A picture or a cut text may hold any.
WHERE (is_labelled OR has_rival OR what <> 'an id')
    AND NOT contains(regexp_replace(known, '[^a-z0-9]', '', 'g'), if(starts_with(value, '+'), plain[-8:], plain))
    AND NOT coalesce(CASE
        -- A date has many spellings, and each has its day near its year.
        WHEN what = 'a date of birth' AND regexp_matches(value, '^\d{4}-') THEN regexp_matches(known, printf(
            '(?:^|\D)0?%2$s\D.{0,16}%1$s\b|%3$s.{0,8}\D0?%2$s(?:\D|$)', value[3:4], ltrim(value[9:10], '0'),
            value[1:4]
        ))
        WHEN what = 'a date of birth' OR regexp_full_match(value, '\D*\d\d+')
            THEN regexp_matches(known, '(?:^|\D)0*' || digits || '(?:\D|$)')
    END, false)
    AND NOT regexp_matches(known, '…\[cut |\[(?:image|audio|file|document|video)\b');
