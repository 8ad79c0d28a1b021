-- _foreign: one row for each run with a reply in a language that the word lists do not cover. It takes a sentence to
-- tell, so code, data, names, quotations and answers of one word are in no language.
--   run_id
-- makes: _foreign
-- reads: steps, _replies
-- threshold: sentence_words = 3   words that a sentence needs for foreign words in it to tell
-- threshold: plain_words = 6      small words in a row that tell by having no English word among them
-- threshold: prose_length = 2000  characters of a text's prose that are read

CREATE MACRO _without_code_and_quotations(text) AS text
    .regexp_replace('(?s)```.*?(?:```|$)', ' ', 'g')
    .regexp_replace('`[^`\n]*`|<[^<>\n]*>|"[^"\n]*"|“[^”\n]*”', ' ', 'g')
    .regexp_replace('(?m)^(?:>|.*(?:[{}=]|\w\(|;$)).*', ' ', 'g');

-- Of JSON, only the strings that end like a sentence are prose.
CREATE MACRO _prose(text) AS left(CASE
    WHEN regexp_matches(text, '^\s*(?:\{|\[\s*["{\[])')
    THEN array_to_string(regexp_extract_all(text, '"([^"]*[.!?。！？])"', 1), chr(10))
    ELSE _without_code_and_quotations(text)
END, $prose_length);

-- Words with digits or marks of an address are ids. A contraction is one word, since the end of "I've" is Turkish. In
-- the scripts of East and South East Asia, which have few spaces or none, two letters are taken for a word. The ranges
-- are much quicker to compile than Unicode's classes.
CREATE MACRO _words_in(sentence) AS regexp_extract_all(
    regexp_replace(sentence, '[\w.-]*(?:[\d_@/\\]|\w\.\w)[\w.@/\\-]*', ' ', 'g'),
    '(?i:' || words('contractions') || ')\b|[\x{e00}-\x{eff}\x{1000}-\x{109f}\x{1780}-\x{17ff}\x{3040}-\x{d7af}]{1,2}'
        || '|[A-Za-zÀ-ÖØ-öø-\x{963}\x{966}-\x{dff}\x{10a0}-\x{177f}\x{1800}-\x{1fff}]+'
);

CREATE TABLE _foreign AS
-- Most replies are plain English, and are spared the rest.
WITH doubtful AS MATERIALIZED (
    SELECT run_id, step, text FROM _replies
    WHERE regexp_matches(text, '[À-ÖØ-öø-\x{1fff}\x{3040}-\x{d7af}]|(?i:\b' || words('foreign_words') || '\b)')
        OR NOT regexp_matches(text, '(?i)\b' || words('common_words') || '\b.*\b' || words('common_words') || '\b')
),
said AS MATERIALIZED (
    SELECT * EXCLUDE (text), _prose(text) AS prose
    FROM (
        SELECT *, true AS is_reply FROM doubtful
        UNION ALL
        SELECT run_id, step, input, false FROM steps SEMI JOIN doubtful USING (run_id) WHERE kind = 'user'
    )
),
sentences AS MATERIALIZED (
    SELECT *, _words_in(sentence) AS words, regexp_matches(sentence, '[.!?。！？؟।]') AS has_end
    FROM (
        SELECT * EXCLUDE (prose), unnest(regexp_extract_all(prose, '(?:[^.!?。！？؟।\n]|\.\w)+.?')) AS sentence
        FROM said
    )
),
-- A name has a capital, so past a sentence's first word only small words count.
marked AS (
    SELECT *, [lower(word) FOR word, place IN words IF place = 1 OR word = lower(word)] AS counted FROM sentences
),
-- Small words with letters that English lacks are hints, and so is a particle that no name follows.
counts AS MATERIALIZED (
    SELECT run_id, step, is_reply, has_end, len(words) AS spelled,
        -- An ideographic full stop is as telling as a word.
        len(words) + contains(sentence, '。')::INTEGER AS length,
        len([1 FOR word IN words IF word = lower(word)]) AS small,
        len([1 FOR word IN counted IF regexp_full_match(word, words('common_words'))]) AS english,
        len([1 FOR word IN counted IF regexp_full_match(word, words('shared_words'))]) AS shared,
        len([1 FOR word IN counted IF regexp_full_match(word, words('foreign_words'))]) AS listed,
        len([1 FOR word IN counted IF regexp_full_match(word, words('loan_words'))]) AS loans,
        len([1 FOR word IN words IF word = lower(word) AND strlen(word) > length(word)])
            + regexp_matches(sentence, '(?:^| )(?i:' || words('name_particles') || ') [a-z]{4}')::INTEGER AS hints,
        regexp_matches(sentence, '(?:[a-z]+ ){' || ($plain_words - 1) || '}[a-z]') AS has_plain_run
    FROM marked
),
judged AS (
    SELECT *, sum(english) OVER (PARTITION BY run_id, step) AS all_english,
        length >= $sentence_words AND small > 0 AND CASE
            -- Amid English, an odd word is a loan or a name.
            WHEN english > 0 THEN has_end AND listed > greatest(english, loans)
            WHEN all_english > 0 THEN has_end AND listed + hints > greatest(1, loans)
            WHEN listed + hints > least(1, loans) THEN has_end OR listed > 0 AND small > 1
            ELSE has_end AND has_plain_run AND shared = 0
        END
        -- A shorter sentence tells too, by a word that English cannot have, in a reply with no English.
        OR spelled = $sentence_words - 1 AND all_english + shared = 0 AND has_end AND small > 0
            AND listed + hints > loans AS is_foreign
    FROM counts
)
-- Where the user speaks another language, two words with no English among them are enough.
SELECT run_id FROM judged GROUP BY run_id
HAVING bool_or(is_reply AND is_foreign)
    OR bool_or(is_foreign) AND bool_or(is_reply AND all_english = 0 AND length >= 2 AND small > 0);
