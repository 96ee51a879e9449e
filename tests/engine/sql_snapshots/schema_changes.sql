-- ADD price DECIMAL(6,2): MySQL
SELECT `id`, `v`, `upd`, `price` FROM `shop`.`t` WHERE (((`upd` >= '0001-01-01 00:00:00' AND `upd` < '2026-01-02 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- ADD price DECIMAL(6,2): Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" INTEGER,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "price" DECIMAL(6,2)
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
ALTER TABLE "raw"."t" ADD COLUMN "price" DECIMAL(6,2);
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "finished_at", "note", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
ALTER TABLE "raw"."t_deleted" ADD COLUMN "price" DECIMAL(6,2);
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 1 AND 1;
INSERT INTO "raw"."t" ("id", "v", "upd", "price", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", "_rowferry_rows"."price", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- MODIFY v VARCHAR(40): MySQL
SELECT `id`, `v`, `upd`, `price` FROM `shop`.`t` WHERE (((`upd` >= '2025-12-31 23:00:00' AND `upd` < '2026-01-02 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- MODIFY v VARCHAR(40): Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" INTEGER,
    "v" VARCHAR(160) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "price" DECIMAL(6,2)
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
ALTER TABLE "raw"."t" ALTER COLUMN "v" TYPE VARCHAR(160);
BEGIN;
LOCK "raw"."_rowferry_lock_t";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "finished_at", "note", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
ALTER TABLE "raw"."t_deleted" ALTER COLUMN "v" TYPE VARCHAR(160);
BEGIN;
LOCK "raw"."_rowferry_lock_t";
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 1 AND 1;
INSERT INTO "raw"."t" ("id", "v", "upd", "price", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", "_rowferry_rows"."price", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_from", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
COMMIT;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
COMMIT;

-- MODIFY price DECIMAL(9,3): MySQL
SELECT `id`, `v`, `upd`, `price` FROM `shop`.`t` WHERE (((`upd` >= '2025-12-31 23:00:00' AND `upd` < '2026-01-02 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- MODIFY price DECIMAL(9,3): Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" INTEGER,
    "v" VARCHAR(160) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "price" DECIMAL(9,3)
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
ALTER TABLE "raw"."t" ADD COLUMN "_rowferry_new" DECIMAL(9,3);
UPDATE "raw"."t" SET "_rowferry_new" = CAST("price" AS DECIMAL(9,3));
ALTER TABLE "raw"."t" RENAME COLUMN "price" TO "_rowferry_old_cdc003ae";
ALTER TABLE "raw"."t" RENAME COLUMN "_rowferry_new" TO "price";
ALTER TABLE "raw"."t" DROP COLUMN "_rowferry_old_cdc003ae";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "finished_at", "note", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
ALTER TABLE "raw"."t_deleted" ADD COLUMN "_rowferry_new" DECIMAL(9,3);
UPDATE "raw"."t_deleted" SET "_rowferry_new" = CAST("price" AS DECIMAL(9,3));
ALTER TABLE "raw"."t_deleted" RENAME COLUMN "price" TO "_rowferry_old_cdc003ae";
ALTER TABLE "raw"."t_deleted" RENAME COLUMN "_rowferry_new" TO "price";
ALTER TABLE "raw"."t_deleted" DROP COLUMN "_rowferry_old_cdc003ae";
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 1 AND 1;
INSERT INTO "raw"."t" ("id", "v", "upd", "price", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", "_rowferry_rows"."price", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_from", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- MODIFY id BIGINT: MySQL
SELECT `id`, `v`, `upd`, `price` FROM `shop`.`t` WHERE (((`upd` >= '2025-12-31 23:00:00' AND `upd` < '2026-01-02 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- MODIFY id BIGINT: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(160) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "price" DECIMAL(9,3)
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
ALTER TABLE "raw"."t" ADD COLUMN "_rowferry_new" BIGINT;
UPDATE "raw"."t" SET "_rowferry_new" = CAST("id" AS BIGINT);
ALTER TABLE "raw"."t" RENAME COLUMN "id" TO "_rowferry_old_afbc592f";
ALTER TABLE "raw"."t" RENAME COLUMN "_rowferry_new" TO "id";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "finished_at", "note", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
ALTER TABLE "raw"."t" ALTER DISTKEY "id";
ALTER TABLE "raw"."t" ALTER SORTKEY ("id");
ALTER TABLE "raw"."t" DROP COLUMN "_rowferry_old_afbc592f";
BEGIN;
LOCK "raw"."_rowferry_lock_t";
ALTER TABLE "raw"."t_deleted" ADD COLUMN "_rowferry_new" BIGINT;
UPDATE "raw"."t_deleted" SET "_rowferry_new" = CAST("id" AS BIGINT);
ALTER TABLE "raw"."t_deleted" RENAME COLUMN "id" TO "_rowferry_old_afbc592f";
ALTER TABLE "raw"."t_deleted" RENAME COLUMN "_rowferry_new" TO "id";
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 1 AND 1;
INSERT INTO "raw"."t" ("id", "v", "upd", "price", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", "_rowferry_rows"."price", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_from", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
ALTER TABLE "raw"."t_deleted" ALTER DISTKEY "id";
ALTER TABLE "raw"."t_deleted" DROP COLUMN "_rowferry_old_afbc592f";
BEGIN;
LOCK "raw"."_rowferry_lock_t";
COMMIT;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
COMMIT;

-- MODIFY id VARCHAR(10): MySQL
SELECT `id`, `v`, `upd`, `price` FROM `shop`.`t` WHERE TRUE;

-- MODIFY id VARCHAR(10): Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" VARCHAR(40) ENCODE ZSTD,
    "v" VARCHAR(160) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "price" DECIMAL(9,3)
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
ALTER TABLE "raw"."t" ADD COLUMN "_rowferry_new" VARCHAR(40) ENCODE RAW;
ALTER TABLE "raw"."t" RENAME COLUMN "id" TO "_rowferry_old_afbc592f";
ALTER TABLE "raw"."t" RENAME COLUMN "_rowferry_new" TO "id";
ALTER TABLE "raw"."t_deleted" RENAME COLUMN "id" TO "_rowferry_former_1_id";
ALTER TABLE "raw"."t_deleted" ADD COLUMN "id" VARCHAR(40) ENCODE ZSTD;
DELETE FROM "raw"."t" WHERE TRUE;
INSERT INTO "raw"."t" ("id", "v", "upd", "price", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", "_rowferry_rows"."price", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
ALTER TABLE "raw"."t" ALTER DISTKEY "id";
ALTER TABLE "raw"."t" ALTER SORTKEY ("id");
ALTER TABLE "raw"."t" DROP COLUMN "_rowferry_old_afbc592f";
BEGIN;
LOCK "raw"."_rowferry_lock_t";
COMMIT;
