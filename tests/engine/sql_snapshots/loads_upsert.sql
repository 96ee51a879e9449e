-- first load: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE (((`upd` >= '0001-01-01 00:00:00' AND `upd` < '2026-01-03 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- first load: Redshift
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
CREATE TABLE IF NOT EXISTS "raw"."t" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("id");
CREATE TABLE IF NOT EXISTS "raw"."t_deleted" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("_rowferry_deleted_at");
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state", "rows_new", "rows_changed", "rows_deleted") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- next day: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE (((`upd` >= '2026-01-02 11:00:00' AND `upd` < '2026-01-04 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- next day: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 2 AND 3;
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_from", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- a batch that was read before the last: MySQL

-- a batch that was read before the last: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
DELETE FROM "_rowferry_rows" USING "raw"."t" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."_rowferry_read_at" > <time>;
DELETE FROM "_rowferry_rows" USING "raw"."_rowferry_lock_t" WHERE "raw"."_rowferry_lock_t"."read_at" > <time> AND "raw"."_rowferry_lock_t"."claim" = MD5(COALESCE(CAST("_rowferry_rows"."id" AS VARCHAR), 'N'));
DELETE FROM "_rowferry_rows" USING "raw"."t" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND MD5(COALESCE(TO_CHAR("raw"."t"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000')) = MD5(COALESCE(TO_CHAR("_rowferry_rows"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000')) AND NOT "raw"."t"."_rowferry_deleted_at" IS NOT NULL AND (("_rowferry_rows"."upd" >= '2026-01-01 23:00:00' AND "_rowferry_rows"."upd" < '2026-01-04 00:00:00') OR ("_rowferry_rows"."upd" IS NULL OR "_rowferry_rows"."upd" < '0001-01-01 00:00:00'));
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 2 AND 2;
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_from", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- with a column of the user's own: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE (((`upd` >= '2026-01-02 23:00:00' AND `upd` < '2026-01-04 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- with a column of the user's own: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
ALTER TABLE "raw"."t_deleted" ADD COLUMN "remark" VARCHAR(10) ENCODE ZSTD;
CREATE TEMP TABLE "_rowferry_doubled" AS SELECT "_rowferry_rows"."id" FROM "_rowferry_rows", "raw"."t" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 3 AND 3 GROUP BY "_rowferry_rows"."id" HAVING COUNT(*) > 1;
DELETE FROM "raw"."t" USING "_rowferry_doubled" WHERE "raw"."t"."id" = "_rowferry_doubled"."id" AND "raw"."t"."id" BETWEEN 3 AND 3;
UPDATE "raw"."t" SET "id" = "_rowferry_rows"."id", "v" = "_rowferry_rows"."v", "upd" = "_rowferry_rows"."upd", "_rowferry_read_at" = <time>, "_rowferry_deleted_at" = NULL FROM "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 3 AND 3;
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows" WHERE NOT EXISTS (SELECT 1 FROM "raw"."t" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 3 AND 3);
DROP TABLE IF EXISTS "_rowferry_rows", "_rowferry_doubled";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_from", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- reload: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE TRUE;

-- reload: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
DELETE FROM "raw"."t" WHERE TRUE AND NOT EXISTS (SELECT 1 FROM "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id");
CREATE TEMP TABLE "_rowferry_doubled" AS SELECT "_rowferry_rows"."id" FROM "_rowferry_rows", "raw"."t" WHERE "raw"."t"."id" = "_rowferry_rows"."id" GROUP BY "_rowferry_rows"."id" HAVING COUNT(*) > 1;
DELETE FROM "raw"."t" USING "_rowferry_doubled" WHERE "raw"."t"."id" = "_rowferry_doubled"."id";
UPDATE "raw"."t" SET "id" = "_rowferry_rows"."id", "v" = "_rowferry_rows"."v", "upd" = "_rowferry_rows"."upd", "_rowferry_read_at" = <time>, "_rowferry_deleted_at" = NULL FROM "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id";
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows" WHERE NOT EXISTS (SELECT 1 FROM "raw"."t" WHERE "raw"."t"."id" = "_rowferry_rows"."id");
DROP TABLE IF EXISTS "_rowferry_rows", "_rowferry_doubled";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
