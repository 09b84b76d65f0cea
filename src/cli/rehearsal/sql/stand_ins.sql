-- Objects that real databases have, and that no migration creates.
--
-- An entry begins with two lines: what it stands in for, and the names for which
-- it is provided when the server says that one does not exist.  A table whose
-- schema is * goes in the schema that the migration named.  The entries have the
-- real columns and signatures, but not the real behaviour.

--- Supabase's roles
--- anon authenticated service_role
CREATE ROLE anon;
CREATE ROLE authenticated;
CREATE ROLE service_role BYPASSRLS;

--- a new Supabase project's extensions, search path and default privileges
--- <supabase>
CREATE SCHEMA IF NOT EXISTS extensions;
GRANT USAGE ON SCHEMA public, extensions TO anon, authenticated, service_role;
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO anon, authenticated, service_role;
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO anon, authenticated, service_role;
ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON FUNCTIONS TO anon, authenticated, service_role;
DO $$
DECLARE
    extension text;
BEGIN
    EXECUTE format('ALTER DATABASE %I SET search_path = "$user", public, extensions', current_database());
    FOREACH extension IN ARRAY '{pgcrypto,uuid-ossp}'::text[] LOOP
        BEGIN
            EXECUTE format('CREATE EXTENSION %I SCHEMA extensions', extension);
        EXCEPTION WHEN feature_not_supported OR undefined_file THEN
            NULL;
        END;
    END LOOP;
END
$$;

--- Supabase's schema for extensions
--- extensions
CREATE SCHEMA extensions;

--- uuid-ossp's function in a Supabase project
--- extensions.uuid_generate_v4
CREATE FUNCTION extensions.uuid_generate_v4() RETURNS uuid LANGUAGE sql RETURN gen_random_uuid();

--- the creation of extension pgcrypto
--- gen_random_bytes() crypt() gen_salt() digest() hmac() pgp_sym_encrypt() pgp_sym_decrypt()
CREATE EXTENSION pgcrypto;

--- the creation of extension uuid-ossp
--- uuid_generate_v1() uuid_generate_v1mc() uuid_generate_v4() uuid_generate_v5() uuid_nil()
CREATE EXTENSION "uuid-ossp";

--- Supabase's publication
--- supabase_realtime
CREATE PUBLICATION supabase_realtime;

--- Supabase's schema auth
--- auth auth.users auth.identities auth.uid auth.role auth.email auth.jwt
CREATE SCHEMA IF NOT EXISTS auth;
GRANT USAGE ON SCHEMA auth TO PUBLIC;
CREATE TABLE IF NOT EXISTS auth.users (
    id uuid PRIMARY KEY, instance_id uuid, aud varchar(255), role varchar(255),
    email varchar(255), phone text UNIQUE, encrypted_password varchar(255),
    raw_app_meta_data jsonb, raw_user_meta_data jsonb,
    is_super_admin boolean, is_sso_user boolean NOT NULL DEFAULT false,
    is_anonymous boolean NOT NULL DEFAULT false,
    confirmation_token varchar(255), recovery_token varchar(255),
    reauthentication_token varchar(255), email_change varchar(255),
    email_change_token_new varchar(255), email_change_token_current varchar(255),
    email_change_confirm_status smallint, phone_change text, phone_change_token varchar(255),
    created_at timestamptz, updated_at timestamptz, deleted_at timestamptz,
    invited_at timestamptz, confirmed_at timestamptz, email_confirmed_at timestamptz,
    phone_confirmed_at timestamptz, last_sign_in_at timestamptz, banned_until timestamptz,
    confirmation_sent_at timestamptz, recovery_sent_at timestamptz,
    reauthentication_sent_at timestamptz, email_change_sent_at timestamptz,
    phone_change_sent_at timestamptz
);
CREATE TABLE IF NOT EXISTS auth.identities (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    user_id uuid NOT NULL REFERENCES auth.users ON DELETE CASCADE,
    provider text NOT NULL, provider_id text NOT NULL, identity_data jsonb NOT NULL, email text,
    created_at timestamptz, updated_at timestamptz, last_sign_in_at timestamptz
);
-- The user who is signed in is the first that is made up.  Role anon has none.
CREATE OR REPLACE FUNCTION auth.uid() RETURNS uuid STABLE LANGUAGE sql
    RETURN CASE WHEN current_setting('role') <> 'anon' THEN '00000000-0000-4000-8000-000000000001'::uuid END;
CREATE OR REPLACE FUNCTION auth.role() RETURNS text STABLE LANGUAGE sql RETURN current_user::text;
CREATE OR REPLACE FUNCTION auth.email() RETURNS text STABLE LANGUAGE sql RETURN 'user@example.com';
CREATE OR REPLACE FUNCTION auth.jwt() RETURNS jsonb STABLE LANGUAGE sql
    RETURN jsonb_build_object('sub', auth.uid(), 'role', auth.role(), 'email', auth.email());

--- Supabase's schema storage
--- storage storage.buckets storage.objects storage.foldername storage.filename storage.extension
CREATE SCHEMA IF NOT EXISTS storage;
GRANT USAGE ON SCHEMA storage TO PUBLIC;
CREATE TABLE IF NOT EXISTS storage.buckets (
    id text PRIMARY KEY, name text NOT NULL UNIQUE, owner uuid, owner_id text,
    public boolean DEFAULT false, avif_autodetection boolean DEFAULT false,
    file_size_limit bigint, allowed_mime_types text[],
    created_at timestamptz DEFAULT now(), updated_at timestamptz DEFAULT now()
);
CREATE TABLE IF NOT EXISTS storage.objects (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(), bucket_id text REFERENCES storage.buckets,
    name text, path_tokens text[], version text, owner uuid, owner_id text,
    metadata jsonb, user_metadata jsonb, created_at timestamptz DEFAULT now(),
    updated_at timestamptz DEFAULT now(), last_accessed_at timestamptz DEFAULT now()
);
CREATE OR REPLACE FUNCTION storage.foldername(name text) RETURNS text[] LANGUAGE sql
    RETURN trim_array(string_to_array(name, '/'), 1);
CREATE OR REPLACE FUNCTION storage.filename(name text) RETURNS text LANGUAGE sql
    RETURN split_part(name, '/', -1);
CREATE OR REPLACE FUNCTION storage.extension(name text) RETURNS text LANGUAGE sql
    RETURN split_part(name, '.', -1);

--- Supabase's version table
--- supabase_migrations supabase_migrations.schema_migrations
CREATE SCHEMA IF NOT EXISTS supabase_migrations;
CREATE TABLE supabase_migrations.schema_migrations (version text PRIMARY KEY, name text, statements text[]);

--- the version table of dbmate, golang-migrate or Rails
--- *.schema_migrations
CREATE TABLE schema_migrations (version varchar PRIMARY KEY, dirty boolean);

--- Flyway's version table
--- *.flyway_schema_history
CREATE TABLE flyway_schema_history (
    installed_rank int PRIMARY KEY, version varchar(50), description varchar(200), type varchar(20),
    script varchar(1000), checksum int, installed_by varchar(100),
    installed_on timestamp DEFAULT now(), execution_time int, success boolean
);

--- Prisma's version table
--- *._prisma_migrations
CREATE TABLE _prisma_migrations (
    id varchar(36) PRIMARY KEY, checksum varchar(64), migration_name varchar(255), logs text,
    started_at timestamptz DEFAULT now(), finished_at timestamptz, rolled_back_at timestamptz,
    applied_steps_count int DEFAULT 0
);

--- diesel's version table
--- *.__diesel_schema_migrations
CREATE TABLE __diesel_schema_migrations (version varchar(50) PRIMARY KEY, run_on timestamp DEFAULT now());

--- goose's version table
--- *.goose_db_version
CREATE TABLE goose_db_version (
    id serial PRIMARY KEY, version_id bigint, is_applied boolean, tstamp timestamp DEFAULT now()
);

--- sqlx's version table
--- *._sqlx_migrations
CREATE TABLE _sqlx_migrations (
    version bigint PRIMARY KEY, description text, installed_on timestamptz DEFAULT now(),
    success boolean, checksum bytea, execution_time bigint
);

--- sql-migrate's version table
--- *.gorp_migrations
CREATE TABLE gorp_migrations (id text PRIMARY KEY, applied_at timestamptz);

--- node-pg-migrate's version table
--- *.pgmigrations
CREATE TABLE pgmigrations (id serial PRIMARY KEY, name varchar(255), run_on timestamp);

--- tern's version table
--- *.schema_version
CREATE TABLE schema_version (version int);

--- Liquibase's version table
--- *.databasechangelog
CREATE TABLE databasechangelog (
    id varchar(255), author varchar(255), filename varchar(255), dateexecuted timestamp,
    orderexecuted int, exectype varchar(10), md5sum varchar(35), description varchar(255),
    comments varchar(255), tag varchar(255), liquibase varchar(20), contexts varchar(255),
    labels varchar(255), deployment_id varchar(10)
);

--- Drizzle's version table
--- drizzle drizzle.__drizzle_migrations
CREATE SCHEMA IF NOT EXISTS drizzle;
CREATE TABLE drizzle.__drizzle_migrations (id serial PRIMARY KEY, hash text, created_at bigint);

--- Atlas's version table
--- *.atlas_schema_revisions
CREATE TABLE atlas_schema_revisions (
    version varchar PRIMARY KEY, description varchar, type bigint, applied bigint, total bigint,
    executed_at timestamptz, execution_time bigint, error text, error_stmt text, hash varchar,
    partial_hashes jsonb, operator_version varchar
);

--- Django's version table
--- *.django_migrations
CREATE TABLE django_migrations (id bigserial PRIMARY KEY, app varchar(255), name varchar(255), applied timestamptz);

--- Alembic's version table
--- *.alembic_version
CREATE TABLE alembic_version (version_num varchar(32) PRIMARY KEY);

--- Knex's version table
--- *.knex_migrations
CREATE TABLE knex_migrations (id serial PRIMARY KEY, name varchar(255), batch int, migration_time timestamptz);
