-- "make script" makes this script from src/install/update.sql and the files that it names.

\echo Use "ALTER EXTENSION idemkey UPDATE" to load this file. \quit

--@ include src/write/adapters.sql

--@ include src/install/privileges.sql
