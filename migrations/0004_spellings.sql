-- Another spelling of a protected value is stored as `label:id=number`, and is shown with the number.
CREATE OR REPLACE FUNCTION show_tokens(stored text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN regexp_replace(stored, U&'\FDD0!?([^\FDD0]+):(?:[0-9]+=)?([0-9]+)\FDD0', '[[pii:\1:\2]]', 'g');
