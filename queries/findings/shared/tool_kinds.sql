-- _tool_kinds: one row for each tool that was offered or called under each set of definitions. It says what the tool
-- does, by the first of these that tells: the project's settings, its MCP annotations, its description, its name.
--   tools_hash, name
--   offered    the definitions have it
--   declared   settings.yaml gives its effect
--   effect     'write' changes something outside the agent, and 'read' looks something up; 'scratch' is for notes and
--              arithmetic; 'ends' hands over or gives the answer; 'runs' runs code, to any effect; NULL is not known
--   basis      which of them told: 'declared', 'annotation', 'description' or 'name'
--   idempotent   the same call a second time changes nothing more
--   stems      the starts of its name's telling words, by which a text is seen to speak of it
-- makes: _tool_kinds
-- reads: runs, steps, texts, _declared, _offered
-- threshold: shortest_word = 4   shorter words of a name tell nothing
-- threshold: stem_length = 5     letters that a text must share with such a word

-- The first verb decides, so `get_refund` reads. `refund_status` reads too: there the verb is a noun.
CREATE MACRO verb_in(text) AS regexp_extract(
    text,
    '\b(?:(' || words('scratch_verbs') || ')|(' || words('ending_verbs') || ')|(' || words('running_verbs')
        || ')|(' || words('reading_verbs') || '|' || words('question_words') || ' \w+)|(' || words('writing_verbs')
        || '))\b',
    ['scratch', 'ends', 'runs', 'read', 'write']
);

CREATE MACRO effect_of(verb) AS CASE
    WHEN verb['write'] <> '' THEN 'write' WHEN verb['read'] <> '' THEN 'read' WHEN verb['runs'] <> '' THEN 'runs'
    WHEN verb['ends'] <> '' THEN 'ends' WHEN verb['scratch'] <> '' THEN 'scratch'
END;

CREATE MACRO stems_of(name) AS [
    left(word, $stem_length) FOR word IN string_split(name_words(name), ' ')
    IF length(word) >= $shortest_word AND NOT regexp_full_match(word, words('empty_name_words'))
];

-- The words of a tool's name that say what change it makes.
CREATE MACRO verbs_of(name) AS [
    word FOR word IN string_split(name_words(name), ' ')
    IF regexp_matches(word || ' it', '^' || words('writing_verbs') || '\b')
];

CREATE TABLE _tool_kinds AS
WITH mentions AS (
    SELECT tools_hash, name, description, hints, true AS offered FROM _offered
    UNION ALL
    SELECT DISTINCT r.tools_hash, s.name, NULL, NULL, false
    FROM steps s JOIN runs r USING (run_id) WHERE s.kind IN ('tool', 'retrieval')
),
-- Some libraries record annotations apart from the definitions.
annotations AS (
    SELECT text ->> 'name' AS name, text ->> 'hints' AS apart FROM texts
    WHERE starts_with(text, '{"hints":') AND json_valid(text)
),
tools AS (
    SELECT tools_hash, name, bool_or(offered) AS offered, lower(coalesce(min(description), '')) AS said,
        coalesce(min(hints), min(apart)) AS hints
    FROM mentions LEFT JOIN annotations USING (name) GROUP BY tools_hash, name
),
verbs AS MATERIALIZED (
    SELECT *, verb_in(name_words(name)) AS named, verb_in(regexp_extract(said, words('opening_verb'), 1)) AS described,
        coalesce((hints ->> 'readOnlyHint') = 'true', CASE WHEN (hints ->> 'destructiveHint') = 'true' THEN false END)
            AS is_read_only
    FROM tools
),
signs AS MATERIALIZED (
    SELECT *, effect_of(named) AS by_name,
        -- Of code, a handoff or a note, it says too little that it may change something.
        CASE WHEN is_read_only THEN if(by_name IN ('scratch', 'ends'), by_name, 'read')
            WHEN NOT is_read_only THEN if(by_name IN ('scratch', 'ends', 'runs'), by_name, 'write')
        END AS by_annotation,
        CASE
            WHEN by_name IN ('scratch', 'ends', 'runs') THEN NULL
            WHEN regexp_matches(said, words('read_only_notices')) THEN 'read'
            -- "Checks the order and refunds it" and "Sends a search query" bear the name out, whatever they open with.
            WHEN by_name IS NOT NULL
                AND contains(split_part(said, '. ', 1), split_part(named.read || named.write, ' ', 1)) THEN by_name
            WHEN regexp_matches(said, words('change_notices')) THEN 'write'
            WHEN by_name IS NULL
                OR effect_of(described) IN ('read', 'write') AND NOT regexp_matches(said, words('mere_requests'))
                THEN effect_of(described)
        END AS by_description
    FROM verbs
)
SELECT tools_hash, name, offered, d.effect IS NOT NULL AS declared,
    coalesce(d.effect, by_annotation, by_description, by_name) AS effect,
    CASE WHEN d.effect IS NOT NULL THEN 'declared' WHEN by_annotation IS NOT NULL THEN 'annotation'
        WHEN by_description IS NOT NULL THEN 'description' WHEN by_name IS NOT NULL THEN 'name'
    END AS basis,
    -- Servers send `idempotentHint: false` by default, so only `true` tells anything.
    (hints ->> 'idempotentHint') IS NOT DISTINCT FROM 'true'
        OR regexp_matches(name_words(name), '\b' || words('overwriting_verbs') || '\b') AS idempotent,
    stems_of(name) AS stems
FROM signs LEFT JOIN _declared d USING (name);
