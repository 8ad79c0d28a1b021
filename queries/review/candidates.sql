-- One row for each run that a model can read, with its review if it has one. The likeliest to fail come first.
-- reads: _judged_reviews, _reviewable
SELECT run_id, transcript, lot_of(run_id) AS lot, v.model AS read_by, coalesce(steps > steps_read, false) AS has_grown,
    chosen, chance
FROM _reviewable r LEFT JOIN _judged_reviews v USING (run_id)
ORDER BY r.p_failed DESC, risk DESC, run_id;
