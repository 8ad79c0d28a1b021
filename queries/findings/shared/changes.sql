-- _changes: one row for each call that changed state.
--   run_id, step, asked_at, name, effect, declared            as in `actions`
--   arguments, request, gist, turn, times_asked, announced   as in `actions`
--   basis, idempotent, acknowledged, altered, differs, others   as in `actions`
-- makes: _changes
-- scope: population
-- reads: tool_effects, _stored_actions
CREATE TABLE _changes AS
FROM _stored_actions WHERE _in_period(run_id) AND name IN (SELECT name FROM tool_effects WHERE changes_state);
