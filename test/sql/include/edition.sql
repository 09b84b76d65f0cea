-- Sets :is_extension, for the few tests of what the portable edition lacks.
SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'idemkey') AS is_extension \gset

-- Where the portable edition cannot see a table, the server refuses the unscoped call for it.
CREATE OR REPLACE FUNCTION pg_temp.unscoped(answer text, access text) RETURNS text
RETURN CASE WHEN :'is_extension' THEN answer ELSE regexp_replace(answer,
    '^42501 query would be affected .* table (".*")$', format('IK004 keyed %s table \1 needs a scope', access)) END;
