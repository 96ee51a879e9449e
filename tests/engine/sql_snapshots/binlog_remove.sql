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
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE TRUE AND "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 1 AND 2;
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_last"."id", "_rowferry_last"."v", "_rowferry_last"."upd", <time> FROM (SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY "id" ORDER BY _rowferry_change DESC, CASE WHEN _rowferry_is_delete THEN 0 ELSE 1 END) AS _rowferry_rank FROM (SELECT "id", "v", "upd", "_rowferry_change", "_rowferry_is_delete", "_rowferry_committed_at" FROM "_rowferry_rows" WHERE TRUE) AS "_rowferry_changes") AS ranked WHERE _rowferry_rank = 1 AND NOT _rowferry_is_delete) AS "_rowferry_last";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "state", "rows_new", "rows_changed", "rows_deleted") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- a resync: MySQL

-- a resync: Redshift
CREATE TEMP TABLE "_rowferry_gone" (
    "row_identity" VARCHAR(32) ENCODE ZSTD,
    "leading_key" VARCHAR(65535) ENCODE ZSTD
);
COPY "_rowferry_gone" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/gone-manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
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
DELETE FROM "raw"."t" USING "_rowferry_gone" WHERE ("raw"."t"."_rowferry_read_at" IS NULL OR "raw"."t"."_rowferry_read_at" < <time>) AND "raw"."t"."id" = CAST("_rowferry_gone".leading_key AS BIGINT) AND CASE WHEN "raw"."t"."id" = CAST("_rowferry_gone".leading_key AS BIGINT) THEN MD5(COALESCE(CAST("raw"."t"."id" AS VARCHAR), 'N')) = "_rowferry_gone".row_identity END;
DROP TABLE IF EXISTS "_rowferry_gone", "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "note", "sequence", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
