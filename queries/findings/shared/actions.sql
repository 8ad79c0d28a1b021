-- actions: one row for each call that worked, of a tool that may change state.
--   run_id, step, asked_at, name, effect, declared, basis, idempotent, acknowledged   as in _tool_calls
--   arguments     the start of its arguments
--   request       a hash of the tool and its arguments, without keys that differ at each try
--   gist          the same without free text, which no two runs word alike
--   turn          how often the user had spoken
--   times_asked   how often the user's last message may have asked for it: a count that the call does not carry, or 1
--                 where the message asks for a repeat
--   announced     the agent then told the user that something was done
--   altered       a look-up gave another result after it than before, and no other call can be the cause
--   differs, others   as in _second_looks, where the run had made the same call before
-- makes: actions
-- reads: steps, _outlines, _replies, _second_looks, _tool_calls
-- threshold: free_text_spaces = 5   a value with this many spaces is free text
CREATE TABLE actions AS
WITH calls AS (
    SELECT *, regexp_replace(input, '"\w*' || words('one_time_keys') || '\w*":(?:"[^"]*"|[\d.]+)', '', 'g') AS steady
    FROM _tool_calls WHERE coalesce(effect, 'write') = 'write' AND NOT failed AND input IS NOT NULL
),
requests AS (
    SELECT run_id, step, lower(excerpt(input)) AS asked,
        regexp_matches(asked, '\b' || words('repeat_requests') || '\b') AS asks_again,
        -- The twelve English words come first. Other languages' words for numbers are often English words too.
        regexp_extract_all(words('counting'), '\w+')[:12] AS counting,
        [
            coalesce(try_cast(said[1] AS INTEGER), list_position(counting, said), 2)
            FOR said IN regexp_split_to_array(asked, '[.!?,]*(?:\s|$)')
            IF regexp_full_match(said, '[2-9]x?|twice') OR list_contains(counting, said)
        ] AS counts
    FROM steps SEMI JOIN (SELECT run_id FROM calls GROUP BY run_id, name, steady HAVING count(*) > 1) USING (run_id)
    WHERE kind = 'user'
)
SELECT c.run_id, c.step, c.asked_at, c.name, c.effect, c.declared, c.basis, c.idempotent, c.acknowledged,
    left(c.input, 200) AS arguments,
    hash(c.name, steady) AS request,
    hash(c.name, regexp_replace(
        steady, ':"(?:(?:[^"\\ ]|\\.)* ){' || $free_text_spaces || '}(?:[^"\\]|\\.)*"', ':""', 'g'
    )) AS gist,
    len(list_filter(o.user_steps, lambda asked: asked < c.step)) AS turn,
    coalesce(
        list_max([n FOR n IN u.counts IF n > 1 AND NOT list_contains(numbers_in(c.input), n)]), if(u.asks_again, 1, 0)
    ) AS times_asked,
    coalesce(p.reports_success, false) AS announced, a.step IS NOT NULL AS altered, again.differs, again.others
FROM calls c
JOIN _outlines o USING (run_id)
LEFT JOIN _second_looks again USING (run_id, step)
LEFT JOIN (SELECT DISTINCT run_id, cause AS step FROM _second_looks) a USING (run_id, step)
LEFT JOIN _replies p ON p.run_id = c.run_id AND p.step = c.step + 1
ASOF LEFT JOIN requests u ON u.run_id = c.run_id AND c.step >= u.step;
