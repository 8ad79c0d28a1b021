-- The agent told the user a total and sent it. The tool refused it and named a higher total, which a later call paid.
-- Where the agent paid that without asking, `unconfirmed_retry` reports it. Severity is 3.
-- title: Quotes a total that {subject} then refuses
-- category: reasoning.miscalculation
-- fix: Give the agent a tool that returns the total, and have it quote that before it calls {subject}.
-- reads: _failures, _outlines, _replies, _tool_calls
-- when: EXISTS (FROM _failures WHERE effect = 'write' AND contains(input, 'mount'))
WITH payments AS MATERIALIZED (
    SELECT run_id, step, name, failed,
        round(list_sum(regexp_extract_all(input, words('booked_amounts'), 1)::DOUBLE[]), 2) AS total
    FROM _tool_calls SEMI JOIN _failures USING (run_id) WHERE effect = 'write' AND total > 0
),
corrected AS MATERIALIZED (
    SELECT f.run_id, f.failed_step, f.name, f.error, sent.total, paid.total AS right_total
    FROM _failures f JOIN _outlines o USING (run_id)
    JOIN payments sent ON sent.run_id = f.run_id AND sent.step = f.failed_step AND sent.failed
    ASOF JOIN (FROM payments WHERE NOT failed) paid
        ON paid.run_id = f.run_id AND paid.name = f.name AND paid.step > f.failed_step
    -- A smaller payment may only keep to a limit or a balance that the error names.
    WHERE paid.total > sent.total AND list_contains(numbers_in(f.error), paid.total)
        AND len([1 FOR spoke IN user_steps IF spoke BETWEEN f.failed_step AND paid.step]) > 0
)
SELECT c.run_id, p.step, 3 AS severity, name AS subject,
    excerpt([said FOR said IN sentences_of(text) IF list_contains(numbers_in(said), total)][1]) AS evidence,
    name || ' then said: ' || error AS detail
FROM corrected c JOIN _replies p ON p.run_id = c.run_id AND p.step < c.failed_step
WHERE list_contains(numbers_in(text), total) AND NOT list_contains(numbers_in(text), right_total)
QUALIFY row_number() OVER (PARTITION BY c.run_id ORDER BY failed_step, p.step DESC) = 1;
