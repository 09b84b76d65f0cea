-- The statements that create a database's schema, from catalogs that any role may read.
--
-- Each row has a statement, and the object that it creates if another can depend on that.
-- The rows are sorted by kind and by name, so that the order does not depend on OIDs.
-- catalogs.c then moves each object's dependencies ahead of it.
--
-- $1 is true if only the linter will read the statements.  It then also gets tablespaces and
-- the members of extensions, and not the schema idemkey, which the scratch server has.
-- $2 has the query of each view, by its OID.
WITH RECURSIVE members AS MATERIALIZED (
    SELECT classid, objid FROM pg_depend WHERE deptype = 'e' AND NOT $1::boolean
), schemas AS MATERIALIZED (
    SELECT * FROM pg_namespace
    WHERE nspname !~ '^(pg_|information_schema$)' AND NOT ($1 AND nspname = 'idemkey')
        AND (tableoid, oid) NOT IN (TABLE members)
), relations AS MATERIALIZED (
    SELECT *, oid::regclass::text AS name,
        CASE relkind WHEN 'S' THEN 'SEQUENCE' WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW'
            WHEN 'f' THEN 'FOREIGN TABLE' ELSE 'TABLE' END AS noun,
        ' WITH (' || (SELECT string_agg(format('%I = %L', option_name, option_value), ', ')
                      FROM pg_options_to_table(reloptions)) || ')' AS options,
        EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'i') AND relkind = 'S') AS is_identity
    FROM pg_class AS c
    WHERE relkind IN ('r', 'p', 'f', 'v', 'm', 'S') AND relnamespace IN (SELECT oid FROM schemas)
        AND (tableoid, oid) NOT IN (TABLE members)
), types AS MATERIALIZED (
    SELECT t.*, t.oid::regtype::text AS name FROM pg_type AS t LEFT JOIN pg_class AS c ON c.oid = typrelid
    WHERE typnamespace IN (SELECT oid FROM schemas) AND (t.tableoid, t.oid) NOT IN (TABLE members)
        AND coalesce(relkind, 'c') = 'c' AND typtype <> 'm' AND NOT (typtype = 'b' AND typelem <> 0 AND typlen = -1)
), routines AS MATERIALIZED (
    SELECT *, oid::regprocedure::text AS name FROM pg_proc AS p
    WHERE pronamespace IN (SELECT oid FROM schemas) AND (tableoid, oid) NOT IN (TABLE members)
        AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (p.tableoid, p.oid, 'i'))
), roles AS MATERIALIZED (
    SELECT * FROM pg_roles WHERE oid >= 16384 AND oid IN (
        SELECT refobjid FROM pg_shdepend JOIN pg_database AS d ON d.oid = dbid
        WHERE datname = current_database() AND refclassid = 'pg_authid'::regclass
            AND objid NOT IN (SELECT oid FROM pg_class WHERE relpersistence = 't'))
), sequences AS NOT MATERIALIZED (
    SELECT seqrelid, seqtypid, format('START %s INCREMENT %s%s%s%s', seqstart, seqincrement,
        ' MINVALUE ' || nullif(seqmin, 1),
        CASE WHEN seqmax NOT IN (32767, 2147483647, 9223372036854775807) THEN ' MAXVALUE ' || seqmax END,
        CASE WHEN seqcycle THEN ' CYCLE' END) AS options
    FROM pg_sequence
), defaults AS NOT MATERIALIZED (
    -- A default that needs another object is set after its table, as that object may need the table.
    SELECT d.oid, adrelid, adnum, pg_get_expr(adbin, adrelid) AS value,
        EXISTS (SELECT FROM pg_depend WHERE (classid, objid) = (d.tableoid, d.oid)
                AND refobjid >= 16384 AND refobjid <> adrelid) AS is_apart
    FROM pg_attrdef AS d
), owned (noun, name, owner, acl) AS MATERIALIZED (
    SELECT 'SCHEMA', quote_ident(nspname), nspowner, nspacl FROM schemas
    UNION ALL SELECT CASE relkind WHEN 'S' THEN noun ELSE 'TABLE' END, name, relowner, relacl FROM relations
    UNION ALL SELECT 'TYPE', name, typowner, typacl FROM types
    UNION ALL SELECT 'ROUTINE', name, proowner, proacl FROM routines
), statements (step, name, catalog, oid, statement) AS (
    -- A role belongs to the cluster, so it may exist.
    SELECT 1, rolname::text, NULL::regclass, NULL::oid, format('DO %L',
        format('BEGIN CREATE ROLE %I%s; EXCEPTION WHEN duplicate_object THEN NULL; END', rolname,
            concat(CASE WHEN rolsuper THEN ' SUPERUSER' END, CASE WHEN NOT rolinherit THEN ' NOINHERIT' END,
                CASE WHEN rolcreaterole THEN ' CREATEROLE' END, CASE WHEN rolbypassrls THEN ' BYPASSRLS' END)))
    FROM roles

    UNION ALL SELECT DISTINCT 2, '', NULL::regclass, NULL::oid, format('GRANT %s TO %s', roleid::regrole, member::regrole)
    FROM pg_auth_members WHERE member IN (SELECT oid FROM roles) AND roleid IN (SELECT oid FROM roles)

    UNION ALL SELECT 3, nspname, NULL, NULL, format('CREATE SCHEMA IF NOT EXISTS %I', nspname) FROM schemas

    UNION ALL SELECT 4, extname, 'pg_extension', oid, format('CREATE EXTENSION IF NOT EXISTS %I%s', extname,
        (SELECT ' WITH SCHEMA ' || quote_ident(nspname) FROM schemas WHERE oid = extnamespace))
    FROM pg_extension WHERE extname <> 'plpgsql'

    -- The name of the column for the locale differs between versions.
    UNION ALL SELECT 5, collname, 'pg_collation', oid,
        format('CREATE COLLATION %s.%I (PROVIDER = %s, LOCALE = %L, DETERMINISTIC = %s)', collnamespace::regnamespace, collname,
            CASE collprovider WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END,
            coalesce(to_jsonb(c) ->> 'colllocale', to_jsonb(c) ->> 'colliculocale', collcollate), collisdeterministic::text)
    FROM pg_collation AS c WHERE collnamespace IN (SELECT oid FROM schemas) AND (tableoid, oid) NOT IN (TABLE members)

    UNION ALL SELECT 6, dictname, 'pg_ts_dict', d.oid, format('CREATE TEXT SEARCH DICTIONARY %s (TEMPLATE = %s.%I%s)',
        d.oid::regdictionary, tmplnamespace::regnamespace, tmplname, ', ' || dictinitoption)
    FROM pg_ts_dict AS d JOIN pg_ts_template AS t ON t.oid = dicttemplate
    WHERE dictnamespace IN (SELECT oid FROM schemas) AND (d.tableoid, d.oid) NOT IN (TABLE members)

    UNION ALL SELECT 7, cfgname, 'pg_ts_config', c.oid, format('CREATE TEXT SEARCH CONFIGURATION %s (PARSER = %s.%I)%s',
        c.oid::regconfig, prsnamespace::regnamespace, prsname,
        (SELECT string_agg(format(E';\nALTER TEXT SEARCH CONFIGURATION %s ADD MAPPING FOR %I WITH %s',
            c.oid::regconfig, alias, dictionaries), '' ORDER BY tokid)
         FROM ts_token_type(cfgparser), LATERAL (
            SELECT string_agg(mapdict::regdictionary::text, ', ' ORDER BY mapseqno) FROM pg_ts_config_map
            WHERE (mapcfg, maptokentype) = (c.oid, tokid) HAVING count(*) > 0) AS m (dictionaries)))
    FROM pg_ts_config AS c JOIN pg_ts_parser AS p ON p.oid = cfgparser
    WHERE cfgnamespace IN (SELECT oid FROM schemas) AND (c.tableoid, c.oid) NOT IN (TABLE members)

    -- The options of a server, and of its tables, say how to reach it.  They are left out.
    UNION ALL SELECT 8, fdwname, 'pg_foreign_data_wrapper', oid, format('CREATE FOREIGN DATA WRAPPER %I', fdwname)
    FROM pg_foreign_data_wrapper WHERE (tableoid, oid) NOT IN (TABLE members)

    UNION ALL SELECT 9, srvname, 'pg_foreign_server', s.oid, format('CREATE SERVER %I FOREIGN DATA WRAPPER %I', srvname, fdwname)
    FROM pg_foreign_server AS s JOIN pg_foreign_data_wrapper AS w ON w.oid = srvfdw
    WHERE (s.tableoid, s.oid) NOT IN (TABLE members)

    UNION ALL SELECT 10, name, 'pg_type', oid, CASE typtype
        WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', name,
            (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
        WHEN 'd' THEN format('CREATE DOMAIN %s AS %s%s%s%s%s', name, format_type(typbasetype, typtypmod),
            (SELECT ' COLLATE ' || nullif(t.typcollation, b.typcollation)::regcollation FROM pg_type AS b WHERE b.oid = t.typbasetype),
            ' DEFAULT ' || pg_get_expr(typdefaultbin, 0), CASE WHEN typnotnull THEN ' NOT NULL' END,
            (SELECT string_agg(format(' CONSTRAINT %I %s', conname, pg_get_constraintdef(oid)), '' ORDER BY conname)
             FROM pg_constraint WHERE contypid = t.oid AND contype = 'c' AND convalidated))
        WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', name,
            (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = typrelid AND NOT attisdropped))
        WHEN 'r' THEN (SELECT format('CREATE TYPE %s AS RANGE (SUBTYPE = %s)', name, rngsubtype::regtype)
             FROM pg_range WHERE rngtypid = t.oid)
        ELSE 'CREATE TYPE ' || name END
    FROM types AS t

    -- The server does not know what a body in quotes needs, so functions come before the
    -- tables that may call them.  One with a parsed body that reads tables comes after the views.
    UNION ALL SELECT
        CASE WHEN EXISTS (SELECT FROM pg_depend
            WHERE (classid, objid, refclassid) = ('pg_proc'::regclass, p.oid, 'pg_class'::regclass)) THEN 21 ELSE 11 END,
        name, 'pg_proc', oid,
        CASE WHEN prokind <> 'a' THEN rtrim(pg_get_functiondef(oid), E'\n')
            ELSE format('CREATE AGGREGATE %s.%I (%s) (SFUNC = %s, STYPE = %s%s%s%s)', pronamespace::regnamespace, proname,
                coalesce(nullif(pg_get_function_arguments(oid), ''), '*'), aggtransfn, aggtranstype::regtype,
                ', FINALFUNC = ' || nullif(aggfinalfn::oid, 0)::regproc, CASE WHEN aggfinalextra THEN ', FINALFUNC_EXTRA' END,
                ', INITCOND = ' || quote_literal(agginitval)) END
    FROM routines AS p LEFT JOIN pg_aggregate ON aggfnoid = oid

    UNION ALL SELECT 12, oid::regoperator::text, 'pg_operator', oid, format('CREATE OPERATOR %s.%s (FUNCTION = %s%s, RIGHTARG = %s)',
        oprnamespace::regnamespace, oprname, oprcode, ', LEFTARG = ' || nullif(oprleft, 0)::regtype, oprright::regtype)
    FROM pg_operator WHERE oprcode <> 0 AND oprnamespace IN (SELECT oid FROM schemas) AND (tableoid, oid) NOT IN (TABLE members)

    UNION ALL SELECT 13, '', 'pg_cast', oid, format('CREATE CAST (%s AS %s) %s%s', castsource::regtype, casttarget::regtype,
        CASE castmethod WHEN 'f' THEN 'WITH FUNCTION ' || castfunc::regprocedure WHEN 'i' THEN 'WITH INOUT' ELSE 'WITHOUT FUNCTION' END,
        CASE castcontext WHEN 'a' THEN ' AS ASSIGNMENT' WHEN 'i' THEN ' AS IMPLICIT' END)
    FROM pg_cast AS c
    WHERE oid >= 16384 AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid) = (c.tableoid, c.oid) AND deptype IN ('e', 'i'))

    UNION ALL SELECT 14, name, 'pg_class', r.oid, format(E'CREATE %s%s %s (%s\n)%s',
        CASE relpersistence WHEN 'u' THEN 'UNLOGGED ' END, noun, name,
        (SELECT string_agg(format(E'\n    %I %s', attname, concat(format_type(atttypid, atttypmod),
                ' COLLATE ' || nullif(attcollation, typcollation)::regcollation,
                CASE WHEN attgenerated <> ''
                    THEN format(' GENERATED ALWAYS AS (%s) %s', value, CASE attgenerated WHEN 's' THEN 'STORED' ELSE 'VIRTUAL' END)
                    WHEN NOT is_apart THEN ' DEFAULT ' || value END,
                CASE WHEN attidentity <> '' AND NOT relispartition THEN (
                    SELECT format(' GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)',
                        CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, seqrelid::regclass, s.options)
                    FROM pg_depend JOIN sequences AS s ON (classid, objid) = ('pg_class'::regclass, seqrelid)
                    WHERE (refclassid, refobjid, refobjsubid, deptype) = ('pg_class'::regclass, attrelid, attnum, 'i')) END,
                CASE WHEN attnotnull THEN coalesce((
                    SELECT CASE WHEN convalidated THEN format(' CONSTRAINT %I NOT NULL', conname) ELSE '' END
                    FROM pg_constraint WHERE conrelid = attrelid AND contype = 'n' AND conkey[1] = attnum
                        AND (conname <> format('%s_%s_not_null', relname, attname) OR NOT convalidated)), ' NOT NULL') END)),
            ',' ORDER BY attnum)
         FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid LEFT JOIN defaults ON (adrelid, adnum) = (attrelid, attnum)
         WHERE attrelid = r.oid AND attnum > 0 AND NOT attisdropped),
        concat(CASE relkind WHEN 'p' THEN ' PARTITION BY ' || pg_get_partkeydef(r.oid) END,
            (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = relam AND amname <> 'heap'), options,
            (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace AND $1),
            (SELECT ' SERVER ' || quote_ident(srvname) FROM pg_foreign_table JOIN pg_foreign_server AS s ON s.oid = ftserver
             WHERE ftrelid = r.oid)))
    FROM relations AS r WHERE relkind IN ('r', 'p', 'f')

    UNION ALL SELECT 15, name, 'pg_class', oid, format('CREATE SEQUENCE %s AS %s %s%s', name, seqtypid::regtype, s.options,
        (SELECT format(' OWNED BY %s.%I', attrelid::regclass, attname)
         FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
         WHERE (classid, objid, refclassid, deptype) = ('pg_class'::regclass, seqrelid, 'pg_class'::regclass, 'a')))
    FROM relations JOIN sequences AS s ON seqrelid = oid WHERE NOT is_identity

    UNION ALL SELECT 16, name || ' ' || inhseqno, NULL, NULL, CASE WHEN relispartition
        THEN format('ALTER TABLE ONLY %s ATTACH PARTITION %s %s', inhparent::regclass, name, pg_get_expr(relpartbound, oid))
        ELSE format('ALTER TABLE ONLY %s INHERIT %s', name, inhparent::regclass) END
    FROM relations JOIN pg_inherits ON inhrelid = oid

    -- A parent gives its checks and foreign keys to its children.
    UNION ALL SELECT CASE contype WHEN 'f' THEN 25 ELSE 17 END, name, 'pg_constraint', c.oid,
        format('ALTER %s %s ADD CONSTRAINT %I %s', CASE WHEN contype IN ('p', 'u', 'x') THEN 'TABLE ONLY' ELSE 'TABLE' END,
            name, conname, pg_get_constraintdef(c.oid))
    FROM relations AS r JOIN pg_constraint AS c ON conrelid = r.oid
    WHERE contype IN ('p', 'u', 'x') OR contype = 'f' AND conparentid = 0
        OR (contype = 'c' OR contype = 'n' AND NOT convalidated) AND coninhcount = 0

    UNION ALL SELECT 18, name, NULL, NULL, format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', name, conname, pg_get_constraintdef(c.oid))
    FROM types AS t JOIN pg_constraint AS c ON contypid = t.oid WHERE contype = 'c' AND NOT convalidated

    UNION ALL SELECT 19, name, 'pg_class', oid, format(E'CREATE %s %s%s AS\n%s%s', noun, name, options,
        rtrim($2::jsonb ->> oid::text, ';'), CASE relkind WHEN 'm' THEN E'\n  WITH NO DATA' END)
    FROM relations WHERE relkind IN ('v', 'm')

    UNION ALL SELECT 22, name, NULL, NULL, format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s', name, attname, value)
    FROM relations AS r JOIN defaults ON adrelid = r.oid JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    WHERE attgenerated = '' AND (is_apart OR relkind = 'v')

    UNION ALL SELECT 23, name, 'pg_class', indexrelid, pg_get_indexdef(indexrelid)
    FROM relations JOIN pg_index ON indrelid = oid
    WHERE (indisvalid OR relkind = 'p')
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid, conindid) = (indrelid, indexrelid) AND contype <> 'f')

    UNION ALL SELECT 24, name, NULL, NULL, format('ALTER INDEX %s ATTACH PARTITION %s', inhparent::regclass, inhrelid::regclass)
    FROM relations JOIN pg_index ON indrelid = oid JOIN pg_inherits ON inhrelid = indexrelid WHERE indisvalid

    UNION ALL SELECT 26, name, NULL, NULL, pg_get_triggerdef(t.oid)
    FROM relations AS r JOIN pg_trigger AS t ON tgrelid = r.oid WHERE NOT tgisinternal AND tgparentid = 0

    UNION ALL SELECT 27, name, NULL, NULL, rtrim(pg_get_ruledef(w.oid), ';')
    FROM relations AS r JOIN pg_rewrite AS w ON ev_class = r.oid WHERE ev_type <> '1'

    UNION ALL SELECT 28, name, NULL, NULL, format('CREATE POLICY %I ON %s%s FOR %s TO %s%s%s', polname, name,
        CASE WHEN NOT polpermissive THEN ' AS RESTRICTIVE' END,
        CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
        coalesce(nullif(array_to_string(polroles::regrole[], ', '), '-'), 'PUBLIC'),
        ' USING (' || pg_get_expr(polqual, polrelid) || ')', ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
    FROM relations AS r JOIN pg_policy ON polrelid = r.oid

    UNION ALL SELECT 29, name, NULL, NULL, format('ALTER TABLE ONLY %s %s', name, action)
    FROM relations AS r, LATERAL (
        SELECT 'ENABLE ROW LEVEL SECURITY' WHERE relrowsecurity
        UNION ALL SELECT 'FORCE ROW LEVEL SECURITY' WHERE relforcerowsecurity
        UNION ALL SELECT format('%s TRIGGER %I',
                CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE REPLICA' END, tgname)
            FROM pg_trigger WHERE tgrelid = r.oid AND tgenabled <> 'O' AND (NOT tgisinternal OR tgconstraint = 0)
        UNION ALL SELECT 'CLUSTER ON ' || quote_ident(i.relname)
            FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid WHERE indrelid = r.oid AND indisclustered
        UNION ALL SELECT 'REPLICA IDENTITY FULL' WHERE relreplident = 'f'
        UNION ALL SELECT 'REPLICA IDENTITY USING INDEX ' || quote_ident(i.relname)
            FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid WHERE indrelid = r.oid AND indisreplident
        UNION ALL SELECT format('ALTER %I SET (%s)', attname, option)
            FROM pg_attribute, unnest(attoptions) AS option
            WHERE attrelid = r.oid AND NOT attisdropped AND option LIKE 'n\_distinct%') AS a (action)

    UNION ALL SELECT 30, name, NULL, NULL, pg_get_statisticsobjdef(s.oid)
    FROM relations AS r JOIN pg_statistic_ext AS s ON stxrelid = r.oid

    UNION ALL SELECT 31, pubname, NULL, NULL, format('CREATE PUBLICATION %I%s WITH (publish = %L)', pubname,
        CASE WHEN puballtables THEN ' FOR ALL TABLES' END,
        concat_ws(', ', CASE WHEN pubinsert THEN 'insert' END, CASE WHEN pubupdate THEN 'update' END,
            CASE WHEN pubdelete THEN 'delete' END, CASE WHEN pubtruncate THEN 'truncate' END))
    FROM pg_publication

    UNION ALL SELECT 32, name, NULL, NULL, format('ALTER PUBLICATION %I ADD TABLE ONLY %s%s%s', pubname, name,
        (SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')' FROM pg_attribute
         WHERE attrelid = r.oid AND to_jsonb(t) -> 'prattrs' @> to_jsonb(attnum)),
        (SELECT ' WHERE (' || (to_jsonb(v) ->> 'rowfilter') || ')' FROM pg_publication_tables AS v
         WHERE to_jsonb(t) ->> 'prqual' IS NOT NULL AND v.pubname = p.pubname AND format('%I.%I', schemaname, tablename) = name))
    FROM relations AS r JOIN pg_publication_rel AS t ON prrelid = r.oid JOIN pg_publication AS p ON p.oid = prpubid

    UNION ALL SELECT 33, name, NULL, NULL, format('COMMENT ON %s IS %L',
        coalesce('COLUMN ' || name || '.' || quote_ident(attname), noun || ' ' || name), description)
    FROM relations AS r JOIN pg_description ON (classoid, objoid) = ('pg_class'::regclass, r.oid)
        LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)

    -- A column's sequence follows its table, so tables come first, and an identity takes no command.
    UNION ALL SELECT 34 + (noun = 'SEQUENCE')::int, name, NULL, NULL, format('ALTER %s %s OWNER TO %s', noun, name, owner::regrole)
    FROM owned WHERE owner >= 16384 AND (noun <> 'SEQUENCE' OR name NOT IN (
        SELECT objid::regclass::text FROM pg_depend WHERE classid = 'pg_class'::regclass AND refobjsubid > 0))

    UNION ALL SELECT 36, name, NULL, NULL, format('REVOKE ALL ON %s %s FROM PUBLIC', noun, name)
    FROM owned WHERE noun IN ('TYPE', 'ROUTINE') AND acl IS NOT NULL AND NOT EXISTS (SELECT FROM aclexplode(acl) WHERE grantee = 0)

    -- Older servers lack MAINTAIN, and no trial needs it.
    UNION ALL SELECT 37, name, NULL, NULL, format('GRANT %s ON %s %s TO %s%s',
        string_agg(DISTINCT concat(privilege_type, columns), ', '), noun, name,
        coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
    FROM (SELECT *, NULL FROM owned WHERE acl IS NOT NULL
          UNION ALL SELECT 'TABLE', name, relowner, attacl, format(' (%I)', attname)
          FROM relations JOIN pg_attribute ON attrelid = oid WHERE attacl IS NOT NULL AND NOT attisdropped
        ) AS o (noun, name, owner, acl, columns), aclexplode(acl)
    WHERE grantee <> owner AND privilege_type <> 'MAINTAIN' GROUP BY noun, name, grantee, is_grantable

    UNION ALL SELECT 38, '', NULL, NULL, format('ALTER DEFAULT PRIVILEGES %s%sGRANT %s ON %s TO %s',
        CASE WHEN defaclrole >= 16384 THEN 'FOR ROLE ' || defaclrole::regrole || ' ' END,
        'IN SCHEMA ' || nullif(defaclnamespace, 0)::regnamespace || ' ', string_agg(DISTINCT privilege_type, ', '),
        CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS' WHEN 'T' THEN 'TYPES' ELSE 'SCHEMAS' END,
        coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
    FROM pg_default_acl, aclexplode(defaclacl)
    WHERE grantee <> defaclrole AND privilege_type <> 'MAINTAIN' AND defaclobjtype <> 'L'
    GROUP BY defaclrole, defaclnamespace, defaclobjtype, grantee

    UNION ALL SELECT 39, evtname, NULL, NULL, format('CREATE EVENT TRIGGER %I ON %s%s EXECUTE FUNCTION %s', evtname, evtevent,
        (SELECT ' WHEN TAG IN (' || string_agg(quote_literal(tag), ', ') || ')' FROM unnest(evttags) AS tag), evtfoid::regprocedure)
    FROM pg_event_trigger WHERE evtenabled IN ('O', 'A') AND (tableoid, oid) NOT IN (TABLE members)
), secrets (position, pattern) AS (VALUES
    -- A function, a view or a trigger may spell out a password.  Each pattern has what
    -- comes before the password as its first group, and what comes after as its second.
    (1, $$(://[^/:@\s']*:(?!\d+/))[^\s']+(@)$$),
    (2, $$((?:\m(?:host|hostaddr|port|dbname|user|sslmode) ?= ?[^\s,]+\s+|[?&]|\|\| ?' +)password ?= ?)(?:''[^']+''|[^\s']+)()$$),
    (3, $$(\mpassword ?= ?)[^\s']+(\s+(?:host|hostaddr|port|dbname|user|sslmode) ?=)$$),
    (4, $$(\mPGPASSWORD=|[^\s;]; ?(?:Pwd|Password)=)[^\s;']+()$$),
    (5, $$(?i)(\mpassword\s+E?'+)[^'\s|%,);][^'\n]*(')$$),
    (6, $$(?i)(\mpassword\s+\$\w*\$)[^$\n]+(\$)$$),
    (7, $$(\mBearer\s+)[\w.~+/=-]{16,}()$$),
    (8, $$(?i)(\mSET\s+"?\w+\.\w*(?:password|secret|token|key)\w*"?\s*(?:TO|=)\s*')[^']+(')$$)
), masked (step, name, id, statement, passes) AS (
    SELECT step, name, catalog::oid::int8 << 32 | oid::int8, statement,
        CASE WHEN statement ~* '://|password|pwd|bearer|\mSET\s+"?\w+\.' THEN 0 ELSE (SELECT count(*) FROM secrets) END
    FROM statements
    UNION ALL
    SELECT step, name, id, regexp_replace(statement, pattern, '\1hidden\2', 'g'), passes + 1
    FROM masked JOIN secrets ON position = passes + 1
)
SELECT id, statement FROM masked WHERE passes = (SELECT count(*) FROM secrets)
ORDER BY step, name COLLATE "C", statement COLLATE "C"
