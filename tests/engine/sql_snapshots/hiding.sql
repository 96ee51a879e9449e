-- exclude, and hash a text and the key: MySQL
SELECT CONCAT(`id`), `v`, `upd` FROM `shop`.`t` WHERE (((`upd` >= '0001-01-01 00:00:00' AND `upd` < '2026-01-02 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- exclude, and hash a text and the key: Redshift
CREATE TEMP TABLE "_rowferry_values" SORTKEY (number) AS SELECT ROW_NUMBER() OVER (ORDER BY exact) AS number, content, exact FROM (SELECT CAST("raw"."t"."id" AS VARCHAR(48)) AS content, MD5(CAST("raw"."t"."id" AS VARCHAR(48))) AS exact FROM "raw"."t" WHERE "raw"."t"."id" IS NOT NULL GROUP BY 1, 2) AS found WHERE content IS NOT NULL;
CREATE TEMP TABLE "_rowferry_rows" (
    "number" BIGINT,
    "replacement" VARCHAR(65535) ENCODE ZSTD
);
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
CREATE TEMP TABLE "_rowferry_values" SORTKEY (number) AS SELECT ROW_NUMBER() OVER (ORDER BY exact) AS number, content, exact FROM (SELECT "raw"."t"."v" AS content, MD5("raw"."t"."v") AS exact FROM "raw"."t" WHERE "raw"."t"."v" IS NOT NULL GROUP BY 1, 2) AS found WHERE content IS NOT NULL;
CREATE TEMP TABLE "_rowferry_rows" (
    "number" BIGINT,
    "replacement" VARCHAR(65535) ENCODE ZSTD
);
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
CREATE TEMP TABLE "_rowferry_values" SORTKEY (number) AS SELECT ROW_NUMBER() OVER (ORDER BY exact) AS number, content, exact FROM (SELECT "raw"."t"."_rowferry_set_aside" AS content, MD5("raw"."t"."_rowferry_set_aside") AS exact FROM "raw"."t" WHERE "raw"."t"."_rowferry_set_aside" IS NOT NULL GROUP BY 1, 2) AS found WHERE content IS NOT NULL;
CREATE TEMP TABLE "_rowferry_rows" (
    "number" BIGINT,
    "replacement" VARCHAR(65535) ENCODE ZSTD
);
CREATE TEMP TABLE "_rowferry_values" SORTKEY (number) AS SELECT ROW_NUMBER() OVER (ORDER BY exact) AS number, content, exact FROM (SELECT CAST("raw"."t_deleted"."id" AS VARCHAR(48)) AS content, MD5(CAST("raw"."t_deleted"."id" AS VARCHAR(48))) AS exact FROM "raw"."t_deleted" WHERE "raw"."t_deleted"."id" IS NOT NULL GROUP BY 1, 2) AS found WHERE content IS NOT NULL;
CREATE TEMP TABLE "_rowferry_rows" (
    "number" BIGINT,
    "replacement" VARCHAR(65535) ENCODE ZSTD
);
CREATE TEMP TABLE "_rowferry_values" SORTKEY (number) AS SELECT ROW_NUMBER() OVER (ORDER BY exact) AS number, content, exact FROM (SELECT "raw"."t_deleted"."v" AS content, MD5("raw"."t_deleted"."v") AS exact FROM "raw"."t_deleted" WHERE "raw"."t_deleted"."v" IS NOT NULL GROUP BY 1, 2) AS found WHERE content IS NOT NULL;
CREATE TEMP TABLE "_rowferry_rows" (
    "number" BIGINT,
    "replacement" VARCHAR(65535) ENCODE ZSTD
);
CREATE TEMP TABLE "_rowferry_values" SORTKEY (number) AS SELECT ROW_NUMBER() OVER (ORDER BY exact) AS number, content, exact FROM (SELECT "raw"."t_deleted"."_rowferry_set_aside" AS content, MD5("raw"."t_deleted"."_rowferry_set_aside") AS exact FROM "raw"."t_deleted" WHERE "raw"."t_deleted"."_rowferry_set_aside" IS NOT NULL GROUP BY 1, 2) AS found WHERE content IS NOT NULL;
CREATE TEMP TABLE "_rowferry_rows" (
    "number" BIGINT,
    "replacement" VARCHAR(65535) ENCODE ZSTD
);
ALTER TABLE "raw"."t" ALTER COLUMN "v" TYPE VARCHAR(64);
ALTER TABLE "raw"."t_deleted" ALTER COLUMN "v" TYPE VARCHAR(64);
BEGIN;
LOCK "raw"."_rowferry_lock_t";
ALTER TABLE "raw"."t" ADD COLUMN "_rowferry_new" VARCHAR(64) ENCODE RAW;
UPDATE "raw"."t" SET "_rowferry_new" = "_rowferry_rows".replacement FROM "_rowferry_values", "_rowferry_rows" WHERE "_rowferry_values".number = "_rowferry_rows".number AND "raw"."t"."id" IS NOT NULL AND CAST("raw"."t"."id" AS VARCHAR(48)) = "_rowferry_values".content AND MD5(CAST("raw"."t"."id" AS VARCHAR(48))) = "_rowferry_values".exact;
ALTER TABLE "raw"."t" RENAME COLUMN "id" TO "_rowferry_old_afbc592f";
ALTER TABLE "raw"."t" RENAME COLUMN "_rowferry_new" TO "id";
ALTER TABLE "raw"."t_deleted" ADD COLUMN "_rowferry_new" VARCHAR(64) ENCODE ZSTD;
UPDATE "raw"."t_deleted" SET "_rowferry_new" = "_rowferry_rows".replacement FROM "_rowferry_values", "_rowferry_rows" WHERE "_rowferry_values".number = "_rowferry_rows".number AND "raw"."t_deleted"."id" IS NOT NULL AND CAST("raw"."t_deleted"."id" AS VARCHAR(48)) = "_rowferry_values".content AND MD5(CAST("raw"."t_deleted"."id" AS VARCHAR(48))) = "_rowferry_values".exact;
ALTER TABLE "raw"."t_deleted" RENAME COLUMN "id" TO "_rowferry_old_afbc592f";
ALTER TABLE "raw"."t_deleted" RENAME COLUMN "_rowferry_new" TO "id";
UPDATE "raw"."t" SET "v" = "_rowferry_rows".replacement FROM "_rowferry_values", "_rowferry_rows" WHERE "_rowferry_values".number = "_rowferry_rows".number AND "raw"."t"."v" IS NOT NULL AND "raw"."t"."v" = "_rowferry_values".content AND MD5("raw"."t"."v") = "_rowferry_values".exact;
UPDATE "raw"."t" SET "note" = NULL WHERE "raw"."t"."note" IS NOT NULL;
UPDATE "raw"."t" SET "_rowferry_set_aside" = "_rowferry_rows".replacement FROM "_rowferry_values", "_rowferry_rows" WHERE "_rowferry_values".number = "_rowferry_rows".number AND "raw"."t"."_rowferry_set_aside" IS NOT NULL AND "raw"."t"."_rowferry_set_aside" = "_rowferry_values".content AND MD5("raw"."t"."_rowferry_set_aside") = "_rowferry_values".exact;
UPDATE "raw"."t_deleted" SET "v" = "_rowferry_rows".replacement FROM "_rowferry_values", "_rowferry_rows" WHERE "_rowferry_values".number = "_rowferry_rows".number AND "raw"."t_deleted"."v" IS NOT NULL AND "raw"."t_deleted"."v" = "_rowferry_values".content AND MD5("raw"."t_deleted"."v") = "_rowferry_values".exact;
UPDATE "raw"."t_deleted" SET "_rowferry_set_aside" = "_rowferry_rows".replacement FROM "_rowferry_values", "_rowferry_rows" WHERE "_rowferry_values".number = "_rowferry_rows".number AND "raw"."t_deleted"."_rowferry_set_aside" IS NOT NULL AND "raw"."t_deleted"."_rowferry_set_aside" = "_rowferry_values".content AND MD5("raw"."t_deleted"."_rowferry_set_aside") = "_rowferry_values".exact;
DELETE FROM "raw"."_rowferry_lock_t" WHERE LEN(claim) = 32;
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "finished_at", "note", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
ALTER TABLE "raw"."t" ALTER DISTKEY "id";
ALTER TABLE "raw"."t" ALTER SORTKEY ("id");
ALTER TABLE "raw"."t" DROP COLUMN "_rowferry_old_afbc592f";
ALTER TABLE "raw"."t_deleted" ALTER DISTKEY "id";
ALTER TABLE "raw"."t_deleted" DROP COLUMN "_rowferry_old_afbc592f";
DROP TABLE IF EXISTS "_rowferry_rows", "_rowferry_values", "_rowferry_rows", "_rowferry_values", "_rowferry_rows", "_rowferry_values", "_rowferry_rows", "_rowferry_values", "_rowferry_rows", "_rowferry_values", "_rowferry_rows", "_rowferry_values";
CREATE TEMP TABLE "_rowferry_rows" (
    "id" VARCHAR(64) ENCODE ZSTD,
    "v" VARCHAR(64) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_set_aside" VARCHAR(65535) ENCODE ZSTD
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
CREATE TEMP TABLE "_rowferry_doubled" AS SELECT "_rowferry_rows"."id" FROM "_rowferry_rows", "raw"."t" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND CASE WHEN "raw"."t"."id" = "_rowferry_rows"."id" THEN MD5("raw"."t"."id") = MD5("_rowferry_rows"."id") END GROUP BY "_rowferry_rows"."id", MD5("_rowferry_rows"."id") HAVING COUNT(*) > 1;
DELETE FROM "raw"."t" USING "_rowferry_doubled" WHERE "raw"."t"."id" = "_rowferry_doubled"."id" AND CASE WHEN "raw"."t"."id" = "_rowferry_doubled"."id" THEN MD5("raw"."t"."id") = MD5("_rowferry_doubled"."id") END;
UPDATE "raw"."t" SET "id" = "_rowferry_rows"."id", "v" = "_rowferry_rows"."v", "upd" = "_rowferry_rows"."upd", "_rowferry_set_aside" = "_rowferry_rows"."_rowferry_set_aside", "_rowferry_read_at" = <time>, "_rowferry_deleted_at" = NULL FROM "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND CASE WHEN "raw"."t"."id" = "_rowferry_rows"."id" THEN MD5("raw"."t"."id") = MD5("_rowferry_rows"."id") END;
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_set_aside", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", "_rowferry_rows"."_rowferry_set_aside", <time> FROM "_rowferry_rows" WHERE NOT EXISTS (SELECT 1 FROM "raw"."t" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND CASE WHEN "raw"."t"."id" = "_rowferry_rows"."id" THEN MD5("raw"."t"."id") = MD5("_rowferry_rows"."id") END);
DROP TABLE IF EXISTS "_rowferry_rows", "_rowferry_doubled";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
COMMIT;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
COMMIT;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
COMMIT;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
COMMIT;
