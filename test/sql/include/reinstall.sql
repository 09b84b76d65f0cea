-- Installs afresh whichever edition the database has, with the type in the schema public.
\i test/sql/include/edition.sql
SELECT current_setting('search_path') AS path \gset
SET LOCAL search_path = public;
\if :is_extension
    DROP EXTENSION idemkey CASCADE;
    CREATE EXTENSION idemkey;
\else
    \i sql/portable/uninstall.sql
    \i sql/portable/install.sql
\endif
SET LOCAL search_path = :path;
