-- A login for each isolation level.  All act as one ordinary role.
CREATE ROLE shop;

CREATE ROLE read_committed LOGIN IN ROLE shop;
ALTER ROLE read_committed SET role = shop;

CREATE ROLE repeatable_read LOGIN IN ROLE shop;
ALTER ROLE repeatable_read SET role = shop;
ALTER ROLE repeatable_read SET default_transaction_isolation = 'repeatable read';

CREATE ROLE serializable LOGIN IN ROLE shop;
ALTER ROLE serializable SET role = shop;
ALTER ROLE serializable SET default_transaction_isolation = 'serializable';
