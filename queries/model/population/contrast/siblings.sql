-- _siblings: one row for each run of a task that was run several times. Outcomes play no part here.
--   run_id, errand, last_call   as in _profiles
--   others                      how many other runs the task has
-- _made: one row for each distinct change of state in such a run.
--   run_id, errand, gist   as in _profiles and _changes
--   step, name, call       the first model call that asked for it, the tool, and the tool call as text
--   makers                 how many runs of the task made it
-- makes: _siblings, _made
-- scope: population
-- reads: contrasts, _changes, _dissent, _profiles
-- when: (SELECT count(errand) > count(DISTINCT errand) FROM _profiles WHERE comparable) AND EXISTS (FROM _changes)
CREATE TABLE _siblings AS
SELECT run_id, errand, last_call, count(*) OVER (PARTITION BY errand) - 1 AS others
FROM _profiles WHERE comparable AND errand IS NOT NULL QUALIFY others > 0;

CREATE TABLE _made AS
SELECT run_id, errand, gist, min(asked_at) AS step, min(name) AS name,
    arg_min(name || '(' || arguments || ')', step) AS call, count(*) OVER (PARTITION BY errand, gist) AS makers
FROM _changes JOIN _siblings USING (run_id) GROUP BY run_id, errand, gist;

INSERT INTO _dissent
WITH made AS (SELECT run_id, bit_xor(gist) AS changes, bit_xor(DISTINCT hash(name)) AS tools FROM _made GROUP BY run_id)
SELECT run_id,
    1 - (count(*) OVER (PARTITION BY errand, changes) + count(*) OVER (PARTITION BY errand, tools) - 2) / (2 * others)
FROM _siblings LEFT JOIN made USING (run_id);

-- A run's contrast is its first change that most others did not make, or else one that most made and it did not.
INSERT INTO contrasts
WITH usual AS (
    SELECT errand, gist, min(call) AS call, count(*) AS makers FROM _made JOIN _siblings USING (run_id, errand)
    WHERE 2 * makers > others GROUP BY errand, gist
),
differences AS (
    SELECT run_id, step, false AS missing,
        printf('Called %s, as %d of %d other runs of this task did', call, makers - 1, others) AS evidence
    FROM _made JOIN _siblings USING (run_id) WHERE 2 * (makers - 1) < others
    UNION ALL
    SELECT run_id, last_call, true,
        printf('Never called %s, which %d of %d other runs of this task did', call, makers, others)
    FROM _siblings JOIN usual USING (errand) ANTI JOIN _made USING (run_id, gist)
)
SELECT run_id, arg_min(step, (missing, step)), 'siblings', arg_min(evidence, (missing, step, evidence))
FROM differences GROUP BY run_id;
