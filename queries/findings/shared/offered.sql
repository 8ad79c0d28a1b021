-- _offered: one row for each tool in each set of tool definitions.
--   tools_hash                      the set
--   name, description, parameters   the tool's definition; `parameters` is a JSON Schema
--   hints                           its MCP annotations, such as `readOnlyHint`
-- makes: _offered
-- reads: texts
CREATE TABLE _offered AS
WITH definitions AS (
    SELECT hash, unnest(json_extract(text, '$[*]')) AS tool
    FROM texts WHERE starts_with(text, '[{"description":') AND json_valid(text)
)
SELECT hash AS tools_hash, tool ->> 'name' AS name, tool ->> 'description' AS description,
    tool -> 'parameters' AS parameters, tool ->> 'hints' AS hints
FROM definitions;
