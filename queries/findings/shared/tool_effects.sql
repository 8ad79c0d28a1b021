-- tool_effects: one row for each tool that may change state. Where only its name tells, or nothing does, its behaviour
-- comes first. It changes state if most of its calls are acknowledged, or are followed at once by a report that
-- something was done, or if look-ups differ after it. It does not if it answers like a look-up: alike each time, until
-- another tool acts.
--   name, calls
--   changes_state   whether it is taken to
--   basis           why: 'declared', 'annotation', 'description', 'behaviour' or 'name'
-- makes: tool_effects
-- scope: population
-- reads: _stored_actions
-- threshold: fewest_announced = 3     calls that must be followed by such a report
-- threshold: announced_share = 0.6    and their share of all its calls; the same share must be acknowledged
-- threshold: fewest_signs = 2         look-ups that must differ after it, or answers of each kind that it must give
CREATE TABLE tool_effects AS
WITH signs AS (
    SELECT name, count(*) AS calls,
        arg_min(basis, list_position(['declared', 'annotation', 'description', 'name'], basis)) AS told,
        count_if(announced) >= greatest($fewest_announced, $announced_share * count(*))
            OR count_if(acknowledged) >= $announced_share * count(*) OR count_if(altered) >= $fewest_signs AS acts,
        -- An update that returns its record answers in the same way.
        NOT bool_or(idempotent OR altered) AND count(*) FILTER (differs AND others = 0) = 0
            AND least(count(*) FILTER (differs), count(*) FILTER (NOT differs AND others = 0)) >= $fewest_signs AS looks
    FROM _stored_actions GROUP BY name
)
SELECT name, CASE WHEN told IS NULL THEN acts WHEN told = 'name' THEN acts OR NOT looks ELSE true END AS changes_state,
    CASE WHEN changes_state AND told IS NOT NULL THEN told ELSE 'behaviour' END AS basis, calls
FROM signs;
