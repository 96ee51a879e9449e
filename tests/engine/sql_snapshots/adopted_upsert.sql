-- narrow columns that hold the values: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE (((`upd` >= '0001-01-01 00:00:00' AND `upd` < '2026-01-03 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- narrow columns that hold the values: Redshift
BEGIN;
CREATE TABLE IF NOT EXISTS "raw"."_rowferry_lock_t" (head VARCHAR(32) ENCODE ZSTD, claim VARCHAR(32) ENCODE ZSTD, read_at TIMESTAMP);
COMMIT;
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
ALTER TABLE "raw"."t" ADD COLUMN "_rowferry_read_at" TIMESTAMP;
ALTER TABLE "raw"."t" ADD COLUMN "_rowferry_deleted_at" TIMESTAMP;
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "finished_at", "note", "sequence", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
CREATE TABLE IF NOT EXISTS "raw"."t_deleted" (
    "id" INTEGER,
    "v" VARCHAR(10) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("_rowferry_deleted_at");
INSERT INTO "raw"."t_deleted" ("_rowferry_deleted_at", "id", "upd", "v") SELECT "raw"."t"."_rowferry_deleted_at", "raw"."t"."id", "raw"."t"."upd", "raw"."t"."v" FROM "raw"."t" WHERE "raw"."t"."_rowferry_deleted_at" IS NOT NULL;
DELETE FROM "raw"."t" WHERE "raw"."t"."_rowferry_deleted_at" IS NOT NULL;
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = CAST("_rowferry_rows"."id" AS INTEGER) AND "raw"."t"."id" BETWEEN 1 AND 2;
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT CAST("_rowferry_rows"."id" AS INTEGER), "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
