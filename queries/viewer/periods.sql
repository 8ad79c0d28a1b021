-- One row for each period of $width seconds from $origin that has runs. A sampled run counts as often as its weight.
-- reads: runs, _standings
SELECT floor((epoch(started_at) - $origin) / $width)::INTEGER AS period, sum(weight) AS runs,
    coalesce(sum(weight) FILTER (flagged), 0) AS failing_runs,
    coalesce(sum(weight) FILTER (flagged IS NOT NULL), 0) AS judged_runs,
    sum(weight * priced_usd) AS cost_usd, sum(unpriced_calls)::BIGINT AS unpriced_calls,
    quantile_cont(duration_s, 0.5) AS p50_s, quantile_cont(duration_s, 0.9) AS p90_s
FROM runs JOIN _standings USING (run_id)
WHERE started_at IS NOT NULL
GROUP BY period;
