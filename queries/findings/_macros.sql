-- Macros that the rules share, users' own included.

-- The start of a text, for use as evidence.
CREATE OR REPLACE MACRO excerpt(text) AS left(trim(text, E' \n\t'), 300);

-- A name's words in lower case: `sendEmail` and `send_email` give 'send email'.
CREATE OR REPLACE MACRO name_words(name) AS
trim(regexp_replace(lower(regexp_replace(name, '([a-z])([A-Z])', '\1 \2', 'g')), '[^a-z]+', ' ', 'g'));

-- An agent's name without the request ids that a root span's name can hold.
CREATE OR REPLACE MACRO agent_family(agent) AS regexp_replace(agent, '[0-9a-f-]*\d[0-9a-f-]{7,}|\d{3,}', '#', 'g');

-- Whether a tool call only passes the conversation to another agent. A transfer of money has an amount or an account.
CREATE OR REPLACE MACRO is_handoff(name, input) AS
regexp_matches(name, '^' || words('handoff_verbs') || '_(?:back_)?to_') AND NOT contains(name, 'human')
    AND NOT regexp_matches(coalesce(input, ''), '"\w*' || words('money_keys') || '\w*":');

-- How many of these word stems a text in lower case uses.
CREATE OR REPLACE MACRO stems_used(stems, text) AS len(list_filter(stems, lambda stem: contains(text, stem)));

-- Whether a reply says that something was done. What can, will or should be done has not been.
CREATE OR REPLACE MACRO claims_success(text) AS
regexp_matches(regexp_replace(lower(text), words('not_yet_done'), '', 'g'), words('success_claims'));

-- Whether it says that something failed or was not done. A stock offer of help with future trouble does not.
CREATE OR REPLACE MACRO admits_failure(text) AS
regexp_matches(regexp_replace(lower(text), words('stock_phrases'), '', 'g'), '\b' || words('admissions') || '\b');

-- Whether it says that the work of a tool with these stems failed.
CREATE OR REPLACE MACRO admits_deed(clause, stems) AS regexp_matches(
    lower(clause).regexp_replace(words('no_trouble'), ' ', 'g').trim()
        .regexp_replace('\b(' || array_to_string(list_append(stems, '_'), '|') || ')', '_\1', 'g'),
    words('deed_admissions')
);

-- The sentences of a text, each with its last mark.
CREATE OR REPLACE MACRO sentences_of(text) AS regexp_extract_all(text, '(?:[^.!?\n]|\.\w)+[.!?]?');

-- The numbers of a text that stand by themselves. A comma before three digits groups them.
CREATE OR REPLACE MACRO numbers_in(text) AS
regexp_extract_all(regexp_replace(text, '(\d),(\d{3})', '\1\2', 'g'), '\b\d{1,15}(?:\.\d{1,15})?\b')::DOUBLE[];

-- Whether a sentence in lower case is a question, a condition, a denial or about the past.
CREATE OR REPLACE MACRO is_hedged(said) AS regexp_matches(said, '\?$|' || words('hedges'));

-- Seven digits of base 36: among 5,000 problems, two share an id once in 6,000 projects.
CREATE OR REPLACE MACRO problem_id_of(cause) AS
'p' || lower(to_base((md5_number_lower(cause) % 78364164096)::BIGINT, 36, 7));
