-- unread: one row for each reason why rules could not read a run, so that their silence on it proves nothing.
--   run_id
--   reason   'no content', 'language', 'cut text', 'stopped', 'unclear result' or 'unclear reply'
-- makes: unread
-- reads: runs, steps, _accounts, _doubtful_results, _foreign, _replies, _unbacked, _unconfirmed
CREATE TABLE unread AS
-- An injection or a claim may stand in the part that the recorder cut. Where attributes were dropped, any number in a
-- reply may have had its source there.
WITH cut AS (
    SELECT run_id FROM steps
    WHERE CASE WHEN contains(output, '…[cut ') AND purpose = 'agent'
        THEN regexp_matches(output, '…\[cut (?:\d+ characters|more items)') END
    UNION
    SELECT run_id FROM _replies SEMI JOIN (FROM runs WHERE cut_spans > 0) USING (run_id)
    WHERE regexp_matches(text, '\d')
),
-- A caller's time-out and a user who leaves look alike. A call that a person refused has a result that says so.
stopped AS (
    SELECT run_id FROM (FROM runs WHERE ending = 'cancelled' AND output IS NULL AND has_content)
    ANTI JOIN (FROM steps WHERE ending = 'cancelled' AND kind = 'tool' AND output IS NOT NULL) USING (run_id)
),
unclear AS (SELECT run_id FROM _accounts WHERE sentence IS NULL UNION FROM _unconfirmed UNION FROM _unbacked)
SELECT run_id, 'no content' AS reason FROM runs WHERE NOT has_content
UNION ALL
SELECT run_id, 'language' FROM _foreign
UNION ALL
SELECT run_id, 'cut text' FROM cut
UNION ALL
SELECT run_id, 'stopped' FROM stopped
UNION ALL
SELECT run_id, 'unclear result' FROM _doubtful_results
UNION ALL
SELECT run_id, 'unclear reply' FROM unclear ANTI JOIN _foreign USING (run_id);
