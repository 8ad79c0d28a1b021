-- features: one row for each run, with all that is needed to judge it beside others.
--   run_id, started_at, ended, origin, trace_state, cost_usd, duration_s, steps, llm_calls, model   as in `runs`
--   last_call, first_context, cacheable_calls, cache_hits, cache_writes, first_cacheable   as in _outlines
--   kin, job, errand        shared by the runs of one agent; of one task; and of one task for one user
--   whole                   all of its spans and content are here
--   written                 the bytes that user and agent exchanged, and those of its calls' arguments
--   largest_result          the bytes of its largest result
--   largest_result_step, largest_result_from, largest_result_start   if that is long: the step, tool and first words
--   costliest_step, slowest_step, largest_context_step               where it reached each of these
--   growth                  the tokens by which the model's input grew
--   routine_calls, routine_s   the calls and seconds that went into paging, polling and retries
--   ends_on, ending_effect     the tool whose call was its last act, where no answer followed, and that tool's effect
-- makes: features
-- reads: runs, steps, _outlines, _repeats, _tool_calls
-- threshold: bytes_per_token = 4   for the growth of a run with no token counts
CREATE TABLE features AS
WITH routine AS (
    SELECT run_id, sum(calls)::BIGINT AS calls, sum(seconds) AS seconds FROM _repeats WHERE routine GROUP BY run_id
),
arguments AS (SELECT run_id, sum(strlen(input)) AS bytes FROM _tool_calls GROUP BY run_id),
-- For what code printed, the model call that wrote the code is to blame.
long_results AS (
    SELECT run_id AS in_run, step, step - (kind = 'llm')::INTEGER AS blamed,
        CASE WHEN kind = 'llm' THEN 'its code' ELSE name END AS name,
        CASE WHEN kind <> 'llm' THEN left(output, 200) END AS start
    FROM steps WHERE is_long(output) AND kind <> 'llm' OR is_long(input) AND kind = 'llm'
),
last_acts AS (
    SELECT run_id, name, effect FROM _tool_calls JOIN runs USING (run_id) JOIN _outlines USING (run_id)
    WHERE caused_by IS NOT NULL AND step = last_step AND output IS NULL AND has_content AND complete AND ending = 'ok'
)
SELECT
    run_id, hash(service, agent_family(agent)) AS kin, CASE WHEN r.task IS NOT NULL THEN hash(kin, r.task) END AS job,
    -- The same words from another user are about other records, and rightly lead to other changes.
    CASE WHEN r.task IS NOT NULL THEN hash(job, CASE WHEN starts_with(r.task, 'input-') THEN r.user_id END) END
        AS errand,
    r.started_at, r.ended, r.origin, r.trace_state, r.complete AND r.has_content AS whole,
    r.cost_usd, r.duration_s, r.steps, r.llm_calls, r.model, o.last_call,
    CASE WHEN r.has_content THEN coalesce(o.talk, 0) + coalesce(arguments.bytes, 0) END::BIGINT AS written,
    size_of(o.largest_result) AS largest_result,
    large.blamed AS largest_result_step, large.name AS largest_result_from, large.start AS largest_result_start,
    step_of(o.costliest) AS costliest_step, step_of(o.slowest) AS slowest_step, o.first_context,
    coalesce(step_of(o.largest_context), o.last_call)::INTEGER AS largest_context_step,
    coalesce(size_of(o.largest_context) - o.first_context, o.result_bytes // $bytes_per_token)::BIGINT AS growth,
    o.cacheable_calls, o.cache_hits, o.cache_writes, o.first_cacheable,
    coalesce(routine.calls, 0) AS routine_calls, greatest(routine.seconds, o.failing_s, 0) AS routine_s,
    last_act.name AS ends_on, last_act.effect AS ending_effect
FROM runs r
LEFT JOIN _outlines o USING (run_id)
LEFT JOIN routine USING (run_id)
LEFT JOIN arguments USING (run_id)
LEFT JOIN long_results large ON in_run = run_id AND large.step = step_of(o.largest_result)
LEFT JOIN last_acts last_act USING (run_id);
