-- The login with which rowferry loads. Run once as an administrator, in the database `dev`.
-- IAM login to a provisioned cluster works at once. For a password:
--   ALTER USER rowferry_loader PASSWORD '...';
CREATE USER rowferry_loader PASSWORD DISABLE;

-- It owns what it creates in this schema: the copies, the ledger, the status view and the lock tables.
CREATE SCHEMA IF NOT EXISTS raw_data;
GRANT USAGE, CREATE ON SCHEMA raw_data TO rowferry_loader;

-- To close an archive or a history to a role that may not read its table, it has to see the grants of roles.
-- This also shows it other users' queries. Leave it out if you grant tables to no roles.
ALTER USER rowferry_loader SYSLOG ACCESS UNRESTRICTED;

-- With this, a load warns now and then of a large table that needs a VACUUM or an ANALYZE.
-- It shows the names and sizes of all tables in the database. Loads work without it.
GRANT SELECT ON svv_table_info TO rowferry_loader;

-- Each batch passes through a temporary table.
GRANT TEMP ON DATABASE dev TO rowferry_loader;
