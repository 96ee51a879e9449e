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
DELETE FROM "raw"."t" WHERE (("raw"."t"."upd" >= '0001-01-01 00:00:00' AND "raw"."t"."upd" < '0001-01-04 00:00:00') OR ("raw"."t"."upd" >= '2026-01-01 00:00:00' AND "raw"."t"."upd" < '2026-01-03 00:00:00') OR ("raw"."t"."upd" IS NULL OR "raw"."t"."upd" < '0001-01-01 00:00:00')) AND MD5(COALESCE(CAST("raw"."t"."id" AS VARCHAR), 'N')) IN (SELECT MD5(COALESCE(CAST("_rowferry_rows"."id" AS VARCHAR), 'N')) FROM "_rowferry_rows");
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT CAST("_rowferry_rows"."id" AS INTEGER), "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
UPDATE "raw"."t" SET "_rowferry_deleted_at" = <time>, "_rowferry_read_at" = <time> WHERE "raw"."t"."_rowferry_deleted_at" IS NULL AND ("raw"."t"."_rowferry_read_at" IS NULL OR "raw"."t"."_rowferry_read_at" < <time>) AND (("raw"."t"."upd" >= '0001-01-01 00:00:00' AND "raw"."t"."upd" < '0001-01-04 00:00:00') OR ("raw"."t"."upd" >= '2026-01-01 00:00:00' AND "raw"."t"."upd" < '2026-01-03 00:00:00') OR ("raw"."t"."upd" IS NULL OR "raw"."t"."upd" < '0001-01-01 00:00:00')) AND ("raw"."t"."_rowferry_deleted_at" IS NOT NULL OR NOT COALESCE((("raw"."t"."upd" >= '0001-01-04 00:00:00' AND "raw"."t"."upd" < '2026-01-01 12:00:00')), FALSE));
UPDATE "raw"."t" SET "_rowferry_deleted_at" = <time>, "_rowferry_read_at" = <time> FROM "_rowferry_rows" WHERE "raw"."t"."_rowferry_deleted_at" IS NULL AND ("raw"."t"."_rowferry_read_at" IS NULL OR "raw"."t"."_rowferry_read_at" < <time>) AND ("raw"."t"."_rowferry_deleted_at" IS NOT NULL OR NOT COALESCE((("raw"."t"."upd" >= '0001-01-04 00:00:00' AND "raw"."t"."upd" < '2026-01-01 12:00:00')), FALSE)) AND "raw"."t"."id" = CAST("_rowferry_rows"."id" AS INTEGER);
DELETE FROM "raw"."_rowferry_lock_t" WHERE claim IN ('/3c59862000', 'e307515437b000/e3076f80fac000', 'undated') AND read_at <= <time>;
INSERT INTO "raw"."_rowferry_lock_t" (claim, read_at) VALUES ('/3c59862000', <time>), ('e307515437b000/e3076f80fac000', <time>), ('undated', <time>);
INSERT INTO "raw"."t_deleted" ("_rowferry_deleted_at", "id", "upd", "v") SELECT "raw"."t"."_rowferry_deleted_at", "raw"."t"."id", "raw"."t"."upd", "raw"."t"."v" FROM "raw"."t" WHERE "raw"."t"."_rowferry_deleted_at" IS NOT NULL;
DELETE FROM "raw"."t" WHERE "raw"."t"."_rowferry_deleted_at" IS NOT NULL;
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
