-- first load: MySQL
SELECT `v`, `id` FROM (SELECT v, id FROM shop.t
) AS query WHERE TRUE;

-- first load: Redshift
BEGIN;
CREATE TABLE IF NOT EXISTS "raw"."_rowferry_lock_by_hand" (head VARCHAR(32) ENCODE ZSTD, claim VARCHAR(32) ENCODE ZSTD, read_at TIMESTAMP);
COMMIT;
CREATE TEMP TABLE "_rowferry_rows" (
    "v" VARCHAR(80) ENCODE ZSTD,
    "id" BIGINT
);
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_by_hand";
CREATE TABLE IF NOT EXISTS "raw"."by_hand" (
    "v" VARCHAR(80) ENCODE ZSTD,
    "id" BIGINT,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
);
INSERT INTO "raw"."by_hand" ("v", "id", "_rowferry_read_at") SELECT "_rowferry_rows"."v", "_rowferry_rows"."id", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "state", "rows_new", "rows_changed", "rows_deleted") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- again: MySQL
SELECT `v`, `id` FROM (SELECT v, id FROM shop.t
) AS query WHERE TRUE;

-- again: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "v" VARCHAR(80) ENCODE ZSTD,
    "id" BIGINT
);
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_by_hand";
INSERT INTO "raw"."by_hand" ("v", "id", "_rowferry_read_at") SELECT "_rowferry_rows"."v", "_rowferry_rows"."id", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
