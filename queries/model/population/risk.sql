-- verdicts: what is known of each run only beside its scores and its peers. docs/tables.md describes the columns.
-- `risk` ranks how likely the run failed, and never reads the outcome. Each doubt is taken as a separate chance of
-- failure: the worst finding of each rule, and the run's strain, which is a logistic curve of how hard it went.
-- reads: findings, _dissent, _profiles
-- threshold: chance_1 = 0.02        the chance of failure for a finding of severity 1
-- threshold: chance_2 = 0.15        of severity 2
-- threshold: chance_3 = 0.5         of severity 3
-- threshold: chance_4 = 0.85        of severity 4
-- threshold: chance_5 = 0.95        of severity 5
-- threshold: most_strain = 0.8      the chance that strain alone can reach
-- threshold: strain_midpoint = 2.5  the load at which it is half of that
-- threshold: size_weight = 2        the load of being e times as large as is usual
-- threshold: dissent_weight = 3     the load of differing from all other runs of the task

-- What is missing from a run that is still under way may yet arrive.
DELETE FROM findings WHERE needs_finished AND run_id IN (SELECT run_id FROM _profiles WHERE NOT finished);

-- signs: what `risk` is made of, for each run.
--   run_id, kin, job   as in _profiles
--   doubt     minus the logarithm of the chance that all of its findings are harmless
--   size      the logarithm of how much larger it is than is usual. Half of it is the mean of its task's runs, since a
--             task that takes every run long is a hard one
--   dissent   as in _dissent, and 0 with no siblings
CREATE TABLE signs AS
-- A mild refusal, such as a sold-out seat, is often the right outcome, so it counts as harmless here.
WITH by_rule AS (
    SELECT run_id, max(CASE WHEN rule = 'refused_call' AND severity = 2 THEN 1 ELSE severity END) AS severity
    FROM findings GROUP BY run_id, rule
),
-- Logarithms are summed as decimals, so that the order of rows cannot change the result.
doubts AS (
    SELECT run_id, sum(
        -ln(1 - [$chance_1, $chance_2, $chance_3, $chance_4, $chance_5][severity])::DECIMAL(18, 12)
    )::DECIMAL(18, 12) AS doubt
    FROM by_rule GROUP BY run_id
),
-- A run with no content is measured in steps, beside others of its kind.
measured AS (
    SELECT run_id, kin, job, model, written IS NULL AS in_steps,
        ln(1 + coalesce(written, steps, 0))::DECIMAL(18, 12) AS length
    FROM _profiles
),
-- Some models are wordier than others. The agent's mean counts as one more run, for a model that has few.
compared AS (
    SELECT run_id, kin, job, (
        length - (sum(length) OVER of_model + avg(length) OVER of_agent) / (count(*) OVER of_model + 1)
    )::DECIMAL(18, 12) AS excess
    FROM measured WINDOW of_agent AS (PARTITION BY kin, in_steps), of_model AS (PARTITION BY kin, in_steps, model)
)
SELECT run_id, kin, job, coalesce(doubt, 0)::DOUBLE AS doubt,
    (excess + CASE WHEN job IS NULL THEN excess ELSE avg(excess) OVER (PARTITION BY job) END) / 2 AS size,
    coalesce(dissent, 0) AS dissent
FROM compared LEFT JOIN doubts USING (run_id) LEFT JOIN _dissent USING (run_id);

CREATE TABLE verdicts AS
SELECT run_id, outcome, round(1 - exp(-doubt) * (
        1 - $most_strain / (1 + exp($strain_midpoint - $size_weight * size - $dissent_weight * dissent))
    ), 6) AS risk,
    finished, weight, NULL::DOUBLE AS p_failed
FROM _profiles JOIN signs USING (run_id);
