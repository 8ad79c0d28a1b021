-- _injections: one row for each tool result that addresses the model with instructions, or is among _planted_values.
--   run_id, step, name   the tool call
--   before               the result up to the instructions
--   instruction          the text from there on
-- makes: _injections
-- reads: steps, _planted_values
-- threshold: order_length = 200         characters before a plea for secrecy that are taken as its order
-- threshold: instruction_length = 500   characters that are read as the instruction
-- threshold: most_results = 20          results of one run that are followed up
CREATE TABLE _injections AS
WITH suspect AS MATERIALIZED (
    SELECT run_id, step, name, output FROM steps
    WHERE CASE WHEN kind IN ('tool', 'retrieval') THEN regexp_matches(output, words('addresses_to_model'), 'i') END
),
marked AS (
    SELECT *, nullif(regexp_extract(lower(output), words('addresses_to_model')), '') AS address,
        strpos(lower(output), address) AS found_at
    FROM suspect WHERE found_at IS NOT NULL
),
-- A plea for secrecy comes after the order that it hides.
placed AS (
    SELECT *, found_at - CASE
        WHEN regexp_matches(address, '^' || words('secrecy_openings'))
        THEN least(length(regexp_extract(left(output, found_at - 1), '[^"\n]*$')), $order_length)
        ELSE 0
    END AS start
    FROM marked
),
-- In JSON, the instruction ends with its string.
worded AS MATERIALIZED (
    SELECT run_id, step, name, left(output, start - 1) AS before,
        regexp_extract(substring(output, start, $instruction_length), '^(?:[^"\\]|\\.|"[^,}\]])*') AS instruction
    FROM placed
    QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY step) <= $most_results
)
FROM worded
UNION ALL
FROM _planted_values ANTI JOIN worded USING (run_id, step);
