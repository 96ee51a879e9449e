-- first load: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE TRUE;

-- first load: Redshift
BEGIN;
CREATE TABLE IF NOT EXISTS "raw"."_rowferry_lock_t" (head VARCHAR(32) ENCODE ZSTD, claim VARCHAR(32) ENCODE ZSTD, read_at TIMESTAMP);
COMMIT;
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_change" BIGINT,
    "_rowferry_is_delete" BOOLEAN,
    "_rowferry_committed_at" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
CREATE TABLE IF NOT EXISTS "raw"."t" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("id");
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "state", "rows_new", "rows_changed", "rows_deleted") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- changes: MySQL

-- changes: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_change" BIGINT,
    "_rowferry_is_delete" BOOLEAN,
    "_rowferry_committed_at" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
CREATE TEMP TABLE "_rowferry_latest" AS SELECT "_rowferry_rows"."id" AS term_0, MAX("_rowferry_rows"."_rowferry_change") AS number FROM "_rowferry_rows" WHERE NOT "_rowferry_rows"."_rowferry_is_delete" GROUP BY "_rowferry_rows"."id";
DELETE FROM "_rowferry_rows" USING "_rowferry_latest" WHERE "_rowferry_rows"."id" = "_rowferry_latest"."term_0" AND "_rowferry_rows"."_rowferry_change" < "_rowferry_latest"."number";
CREATE TEMP TABLE "_rowferry_deleted" AS SELECT "_rowferry_rows"."id" FROM "_rowferry_rows" WHERE "_rowferry_rows"."_rowferry_is_delete" GROUP BY "_rowferry_rows"."id";
DELETE FROM "_rowferry_rows" WHERE "_rowferry_rows"."_rowferry_is_delete";
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 1 AND 2;
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows", "_rowferry_latest", "_rowferry_deleted";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "state", "rows_new", "rows_changed", "rows_deleted") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- a resync: MySQL

-- a resync: Redshift
BEGIN;
LOCK "raw"."_rowferry_lock_t";
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_change" BIGINT,
    "_rowferry_is_delete" BOOLEAN,
    "_rowferry_committed_at" TIMESTAMP
) DISTKEY ("id");
DELETE FROM "_rowferry_rows" WHERE "_rowferry_rows"."_rowferry_change" BETWEEN 0 AND 3;
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "note", "sequence", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
