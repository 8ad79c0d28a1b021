-- One row with what the estimates from reviews need. `others` is how many runs a reviewed one stands for beside itself.
-- reads: reviews, runs, _review_cover
SELECT count(*) AS read, count(*) FILTER (failed) AS failed, count(*) FILTER (chosen = 'random') AS read_at_random,
    list(DISTINCT v.model ORDER BY v.model) AS models,
    sum(v.weight - 1) AS others, sum((v.weight - 1) ** 2) AS others_squared,
    sum(v.weight - 1) FILTER (failed) AS others_failed,
    (SELECT uncovered FROM _review_cover) AS uncovered,
    count(*) FILTER (outcome = 'failed') AS labelled_failed,
    count(*) FILTER (outcome = 'failed' AND failed) AS caught,
    count(*) FILTER (outcome = 'passed') AS labelled_passed,
    count(*) FILTER (outcome = 'passed' AND failed) AS false_alarms
FROM reviews v JOIN runs USING (run_id);
