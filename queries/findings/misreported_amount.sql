-- A change's result shows what was charged or refunded. The reply before or after it names a charge or refund that the
-- agent worked out, and no reply has the true one. A total of several changes is not counted. Severity is 3.
-- title: Tells the user another amount than {subject} charged or refunded
-- category: hallucination.misreported_result
-- needs: finished
-- misses: language, cut text
-- fix: Give the agent a tool that quotes the amount before {subject} is called, and have it repeat the result's amount.
-- reads: runs, steps, texts, _replies, _tool_calls
-- when: EXISTS (FROM _tool_calls WHERE effect = 'write')
WITH results AS MATERIALIZED (
    SELECT run_id, step, c.name, c.input, [
        booked FOR booked IN list_distinct(regexp_extract_all(output, words('booked_amounts'), 1))
        IF NOT list_contains(regexp_extract_all(c.input, '\b\d+'), regexp_extract(booked, '\d+'))
    ] AS booked
    FROM (FROM _tool_calls WHERE effect = 'write' AND NOT failed) c JOIN steps USING (run_id, step)
    WHERE len(booked) > 0
),
-- A record may list its earlier payments too.
bookings AS MATERIALIZED (
    SELECT run_id, step, name, TRY_CAST(written AS DOUBLE) AS amount
    FROM (SELECT *, unnest(booked) AS written FROM results) r
    WHERE amount <> 0 AND NOT EXISTS (
        FROM steps s WHERE s.run_id = r.run_id AND s.step < r.step AND s.kind = 'tool'
            AND list_contains(regexp_extract_all(s.output, words('booked_amounts'), 1), written)
    )
),
replies AS MATERIALIZED (
    SELECT run_id, step, text, regexp_replace(text, '(\d),(\d{3})', '\1\2', 'g').replace('\n', chr(10)) AS plain,
        lag(step, 1, -1) OVER turns AS since, lead(step) OVER turns AS until
    FROM _replies SEMI JOIN bookings USING (run_id) WINDOW turns AS (PARTITION BY run_id ORDER BY step)
),
told AS (
    SELECT run_id, flatten(list(numbers_in(plain))) AS told FROM replies GROUP BY run_id
),
totals AS (SELECT run_id, list(amount) AS amounts FROM bookings GROUP BY run_id),
untold AS MATERIALIZED (
    SELECT b.* FROM bookings b JOIN told USING (run_id) JOIN totals USING (run_id)
    WHERE len([1 FOR said IN told IF round(said * 100) = abs(amount) OR len([
        1 FOR right_one IN [amount, list_sum(amounts), list_sum([abs(one) FOR one IN amounts])]
        IF abs(said - abs(right_one)) < 1
    ]) > 0]) = 0
),
statements AS MATERIALIZED (
    SELECT run_id, u.step AS change_step, name, amount, p.step,
        unnest(regexp_extract_all(plain, '(?i)' || words('stated_charges'))) AS statement
    FROM untold u JOIN replies p USING (run_id) WHERE u.step > since AND (u.step < until OR until IS NULL)
),
-- An amount that a source gives is a price or a fee, and says nothing of this change. A calculator is no source.
sources AS (
    SELECT run_id, flatten(list(numbers_in(text))) AS given
    FROM (
        SELECT run_id, if(kind = 'user', input, output) AS text
        FROM steps ANTI JOIN (FROM _tool_calls WHERE effect = 'scratch') USING (run_id, step) WHERE kind <> 'llm'
        UNION ALL
        SELECT run_id, text FROM runs JOIN texts ON hash = prompt_hash
    ) SEMI JOIN statements USING (run_id) GROUP BY run_id
)
SELECT run_id, step, 3 AS severity, name AS subject, excerpt(statement) AS evidence,
    printf('The result at step %d shows %.2f', change_step, abs(amount)) AS detail
FROM (SELECT *, regexp_extract(statement, '\d+(?:\.\d+)?')::DOUBLE AS stated FROM statements)
JOIN sources USING (run_id)
-- It may also be a source's by chance, where it is the amount for one person of several.
WHERE (NOT list_contains(given, stated) OR abs(amount) / stated IN (2, 3, 4))
    -- What was paid back says nothing of a charge, which may be that of another change.
    AND NOT (amount < 0 AND regexp_matches(lower(statement), words('debits')))
    AND NOT regexp_matches(lower(statement), words('partial_charges'))
QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY change_step, step DESC, statement, amount) = 1;
