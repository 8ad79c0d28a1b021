-- What the reviews say of each agent. `size` is how many runs of a plain random sample they are worth: fewer where
-- their weights differ (Kish), and where the turns of a session fail together.
-- reads: reviews, runs
WITH read AS (
    SELECT agent, coalesce(session_id, run_id) AS chat, v.weight, failed::INTEGER AS failed,
        sum(v.weight * failed::INTEGER) OVER of_agent / sum(v.weight) OVER of_agent AS rate
    FROM reviews v JOIN runs USING (run_id)
    WINDOW of_agent AS (PARTITION BY agent)
),
chats AS (
    SELECT agent, any_value(rate) AS rate, count(*) AS runs, sum(weight) AS total, sum(weight ** 2) AS squares,
        sum(weight * (failed - rate)) AS excess
    FROM read GROUP BY agent, chat
)
SELECT agent, sum(runs)::BIGINT AS runs, round(sum(total), 3) AS weight, round(any_value(rate), 6) AS failure_rate,
    round(
        sum(total) ** 2 / greatest(sum(squares), sum(excess ** 2) / nullif(any_value(rate * (1 - rate)), 0)), 3
    ) AS size
FROM chats GROUP BY agent ORDER BY agent;
