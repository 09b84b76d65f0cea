-- The tables in which runners note what they have applied, each with a query for its notes.
--
-- A table is known by its columns, and also by its name if a table of the user's might have
-- those.  The query gives only the columns in "kept", since others hold error messages and
-- statements.  The first is the key by which the runner knows a migration.  A tool with no
-- entry in runners.c has no runner's name here, and is only for --run.
WITH kinds (runner, name, marks, kept, condition) AS (VALUES
    ('Flyway', '', '{installed_rank,script,checksum}'::name[],
        '{version,script,checksum,type,description,installed_rank,installed_by,execution_time,success}'::name[],
        'success AND type !~ ''UNDO|DELETE'' AND installed_rank IN (SELECT max(installed_rank) FROM %1$s GROUP BY coalesce(version::text, script::text))'),
    ('goose', '', '{version_id,is_applied,tstamp}', '{version_id,id,is_applied}',
        'is_applied AND id IN (SELECT max(id) FROM %1$s GROUP BY version_id)'),
    ('Prisma', '', '{migration_name,finished_at,rolled_back_at}', '{migration_name,id,checksum,finished_at}',
        'finished_at IS NOT NULL AND rolled_back_at IS NULL'),
    ('sqlx', 'migration', '{version,installed_on,success,checksum}', '{version,description,success,checksum,execution_time}', 'success'),
    ('golang-migrate', 'migrat|version', '{version,dirty}', '{version,dirty}', 'true'),
    ('diesel', 'diesel', '{version,run_on}', '{version}', 'true'),
    ('Drizzle', 'drizzle|migration', '{id,hash,created_at}', '{created_at,id,hash,name}', 'true'),
    ('Liquibase', '', '{author,filename,orderexecuted}', '{id,author,filename,dateexecuted,orderexecuted,exectype,md5sum}', 'true'),
    ('Atlas', '', '{version,applied,total,operator_version}',
        '{version,description,type,applied,total,executed_at,execution_time,hash,operator_version}', 'applied = total AND version !~ ''^\.'''),
    ('Sqitch', '^changes$', '{change_id,change,planner_email}', '{change}', 'true'),
    ('Supabase', '^schema_migrations$', '{version,statements}', '{version,name}', 'true'),
    ('dbmate', 'schema_migrations?$', '{version}', '{version}', 'true'),
    ('tern', '^schema_version$', '{version}', '{version}', 'true'),
    ('sql-migrate', '^(gorp_|schema_)?migrations$', '{id,applied_at}', '{id,applied_at}', 'true'),
    ('node-pg-migrate', 'migrations$', '{id,name,run_on}', '{name,id,run_on}', 'true'),
    (NULL, '^django_migrations$', '{app,name,applied}', '{name,id,app,applied}', 'true'),
    (NULL, '^alembic_version$', '{version_num}', '{version_num}', 'true'),
    (NULL, 'migrations$', '{name,batch,migration_time}', '{name,id,batch,migration_time}', 'true'),
    (NULL, '^(typeorm_|kysely_)?migrations?$', '{name,timestamp}', '{name,id,timestamp}', 'true'),
    (NULL, '^SequelizeMeta$', '{name}', '{name}', 'true'),
    (NULL, '^__EFMigrationsHistory$', '{MigrationId}', '{MigrationId,ProductVersion}', 'true')
)
SELECT json_build_object('runner', runner, 'table', c.oid::regclass::text),
    c.oid::regclass,
    has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AND NOT row_security_active(c.oid),
    format('SELECT row_to_json(note) FROM (SELECT %2$s FROM %1$s WHERE ' || condition || ') AS note ORDER BY note', c.oid::regclass,
        (SELECT string_agg(quote_ident(name), ', ' ORDER BY position)
         FROM unnest(kept) WITH ORDINALITY AS k (name, position) WHERE name = ANY (columns)))
FROM pg_class AS c,
    LATERAL (SELECT array_agg(attname) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) AS a (columns),
    LATERAL (SELECT * FROM kinds WHERE marks <@ columns AND relname ~ name LIMIT 1) AS kind
WHERE c.oid >= 16384 AND relkind = 'r' AND relpersistence <> 't'
ORDER BY c.oid::regclass::text COLLATE "C"
