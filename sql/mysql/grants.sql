-- The login with which rowferry reads. Run as an administrator, with your own databases in place of these two.
-- It stays locked until you give it a password:
--   ALTER USER rowferry_reader IDENTIFIED BY '...' ACCOUNT UNLOCK;
CREATE USER IF NOT EXISTS rowferry_reader ACCOUNT LOCK;

GRANT SELECT ON `prod`.* TO rowferry_reader;
-- A bare underscore would match any character.
GRANT SELECT ON `history\_db`.* TO rowferry_reader;

-- Only for mode `binlog`. The log has the changes of every table on the server, whatever the login may SELECT.
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO rowferry_reader;
-- On RDS and Aurora, also keep the log for a week, and let `init`, `doctor` and `status` see that:
--   CALL mysql.rds_set_configuration('binlog retention hours', 168);
--   GRANT SELECT ON mysql.rds_configuration TO rowferry_reader;
