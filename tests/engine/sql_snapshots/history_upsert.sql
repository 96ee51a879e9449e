-- first: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE TRUE;

-- first: Redshift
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
CREATE TABLE IF NOT EXISTS "raw"."t_history" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_valid_from" TIMESTAMP,
    "_rowferry_valid_to" TIMESTAMP,
    "_rowferry_version" BIGINT,
    "_rowferry_gap_before" BOOLEAN,
    "_rowferry_gap_after" BOOLEAN
) DISTKEY ("id") SORTKEY ("_rowferry_valid_to");
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
UPDATE "raw"."t_history" SET _rowferry_valid_to = GREATEST("raw"."t_history"."_rowferry_valid_from", <time>), _rowferry_gap_after = TRUE WHERE "raw"."t_history"."_rowferry_valid_to" IS NULL AND NOT EXISTS (SELECT 1 FROM "raw"."t" WHERE "raw"."t_history"."id" = "raw"."t"."id" AND "raw"."t"."_rowferry_deleted_at" IS NULL);
CREATE TEMP TABLE "_rowferry_steps" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_at" TIMESTAMP,
    "_rowferry_is_delete" BOOLEAN
) DISTKEY ("id");
INSERT INTO "_rowferry_steps" SELECT "raw"."t"."id", "raw"."t"."v", "raw"."t"."upd", <time>, FALSE FROM "raw"."t" LEFT JOIN "raw"."t_history" ON "raw"."t_history"."id" = "raw"."t"."id" AND "raw"."t_history"."_rowferry_valid_to" IS NULL WHERE "raw"."t"."_rowferry_deleted_at" IS NULL AND ("raw"."t_history"."_rowferry_valid_from" IS NULL OR SHA2(COALESCE(CAST("raw"."t_history"."id" AS VARCHAR), 'N') || '|' || COALESCE(CASE WHEN OCTET_LENGTH("raw"."t_history"."v") > 1000 THEN SHA2("raw"."t_history"."v", 256) ELSE CAST(OCTET_LENGTH("raw"."t_history"."v") AS VARCHAR) || ':' || "raw"."t_history"."v" END, 'N') || '|' || COALESCE(TO_CHAR("raw"."t_history"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000'), 256) <> SHA2(COALESCE(CAST("raw"."t"."id" AS VARCHAR), 'N') || '|' || COALESCE(CASE WHEN OCTET_LENGTH("raw"."t"."v") > 1000 THEN SHA2("raw"."t"."v", 256) ELSE CAST(OCTET_LENGTH("raw"."t"."v") AS VARCHAR) || ':' || "raw"."t"."v" END, 'N') || '|' || COALESCE(TO_CHAR("raw"."t"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000'), 256));
UPDATE "raw"."t_history" SET _rowferry_valid_to = GREATEST("raw"."t_history"."_rowferry_valid_from", "first_step"."_rowferry_at"), _rowferry_gap_after = TRUE FROM (SELECT "id", MIN(_rowferry_at) AS _rowferry_at FROM "_rowferry_steps" GROUP BY "id") AS first_step WHERE "raw"."t_history"."_rowferry_valid_to" IS NULL AND "raw"."t_history"."id" = "first_step"."id";
INSERT INTO "raw"."t_history" ("id", "v", "upd", "_rowferry_valid_from", "_rowferry_valid_to", "_rowferry_version", "_rowferry_gap_before", "_rowferry_gap_after") SELECT "step"."id", "step"."v", "step"."upd", GREATEST(_rowferry_at, "past"."_rowferry_valid_to"), CASE WHEN _rowferry_next IS NOT NULL THEN GREATEST(_rowferry_next, "past"."_rowferry_valid_to") END, COALESCE("past"."_rowferry_version", 0) + ROW_NUMBER() OVER (PARTITION BY "step"."id" ORDER BY _rowferry_at), TRUE, _rowferry_next IS NOT NULL AND TRUE FROM (SELECT *, LEAD(_rowferry_at) OVER (PARTITION BY "id" ORDER BY _rowferry_at) AS _rowferry_next FROM "_rowferry_steps") AS step LEFT JOIN (SELECT "id", MAX(_rowferry_version) AS _rowferry_version, MAX(_rowferry_valid_to) AS _rowferry_valid_to FROM "raw"."t_history" WHERE "id" IN (SELECT "id" FROM "_rowferry_steps") GROUP BY "id") AS past ON "step"."id" = "past"."id" WHERE NOT _rowferry_is_delete;
DROP TABLE "_rowferry_steps";
DELETE FROM "raw"."t_deleted" WHERE _rowferry_deleted_at < <time>;
DELETE FROM "raw"."t_history" WHERE _rowferry_valid_to < <time>;
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state", "rows_new", "rows_changed", "rows_deleted") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;

-- changes: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE (((`upd` >= '2026-01-02 11:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- changes: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
DELETE FROM "_rowferry_rows" USING "raw"."t" WHERE (("_rowferry_rows"."upd" >= '0001-01-01 00:00:00' AND "_rowferry_rows"."upd" < '2026-01-02 12:00:00.000001') OR ("_rowferry_rows"."upd" IS NULL OR "_rowferry_rows"."upd" < '0001-01-01 00:00:00')) AND "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 1 AND 1 AND NOT "raw"."t"."_rowferry_deleted_at" IS NOT NULL AND CASE WHEN "raw"."t"."id" = "_rowferry_rows"."id" THEN SHA2(COALESCE(CAST("raw"."t"."id" AS VARCHAR), 'N') || '|' || COALESCE(CASE WHEN OCTET_LENGTH("raw"."t"."v") > 1000 THEN SHA2("raw"."t"."v", 256) ELSE CAST(OCTET_LENGTH("raw"."t"."v") AS VARCHAR) || ':' || "raw"."t"."v" END, 'N') || '|' || COALESCE(TO_CHAR("raw"."t"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000'), 256) = SHA2(COALESCE(CAST("_rowferry_rows"."id" AS VARCHAR), 'N') || '|' || COALESCE(CASE WHEN OCTET_LENGTH("_rowferry_rows"."v") > 1000 THEN SHA2("_rowferry_rows"."v", 256) ELSE CAST(OCTET_LENGTH("_rowferry_rows"."v") AS VARCHAR) || ':' || "_rowferry_rows"."v" END, 'N') || '|' || COALESCE(TO_CHAR("_rowferry_rows"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000'), 256) END;
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 1 AND 1;
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
UPDATE "raw"."t_history" SET _rowferry_valid_to = GREATEST("raw"."t_history"."_rowferry_valid_from", <time>), _rowferry_gap_after = TRUE FROM "raw"."t" WHERE "raw"."t_history"."_rowferry_valid_to" IS NULL AND "raw"."t_history"."id" = "raw"."t"."id" AND NOT "raw"."t"."_rowferry_deleted_at" IS NULL;
CREATE TEMP TABLE "_rowferry_steps" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "_rowferry_at" TIMESTAMP,
    "_rowferry_is_delete" BOOLEAN
) DISTKEY ("id");
INSERT INTO "_rowferry_steps" SELECT "raw"."t"."id", "raw"."t"."v", "raw"."t"."upd", <time>, FALSE FROM "raw"."t" LEFT JOIN "raw"."t_history" ON "raw"."t_history"."id" = "raw"."t"."id" AND "raw"."t_history"."_rowferry_valid_to" IS NULL WHERE "raw"."t"."_rowferry_deleted_at" IS NULL AND "raw"."t"."_rowferry_read_at" = <time> AND ("raw"."t_history"."_rowferry_valid_from" IS NULL OR SHA2(COALESCE(CAST("raw"."t_history"."id" AS VARCHAR), 'N') || '|' || COALESCE(CASE WHEN OCTET_LENGTH("raw"."t_history"."v") > 1000 THEN SHA2("raw"."t_history"."v", 256) ELSE CAST(OCTET_LENGTH("raw"."t_history"."v") AS VARCHAR) || ':' || "raw"."t_history"."v" END, 'N') || '|' || COALESCE(TO_CHAR("raw"."t_history"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000'), 256) <> SHA2(COALESCE(CAST("raw"."t"."id" AS VARCHAR), 'N') || '|' || COALESCE(CASE WHEN OCTET_LENGTH("raw"."t"."v") > 1000 THEN SHA2("raw"."t"."v", 256) ELSE CAST(OCTET_LENGTH("raw"."t"."v") AS VARCHAR) || ':' || "raw"."t"."v" END, 'N') || '|' || COALESCE(TO_CHAR("raw"."t"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000'), 256));
UPDATE "raw"."t_history" SET _rowferry_valid_to = GREATEST("raw"."t_history"."_rowferry_valid_from", "first_step"."_rowferry_at"), _rowferry_gap_after = TRUE FROM (SELECT "id", MIN(_rowferry_at) AS _rowferry_at FROM "_rowferry_steps" GROUP BY "id") AS first_step WHERE "raw"."t_history"."_rowferry_valid_to" IS NULL AND "raw"."t_history"."id" = "first_step"."id";
INSERT INTO "raw"."t_history" ("id", "v", "upd", "_rowferry_valid_from", "_rowferry_valid_to", "_rowferry_version", "_rowferry_gap_before", "_rowferry_gap_after") SELECT "step"."id", "step"."v", "step"."upd", GREATEST(_rowferry_at, "past"."_rowferry_valid_to"), CASE WHEN _rowferry_next IS NOT NULL THEN GREATEST(_rowferry_next, "past"."_rowferry_valid_to") END, COALESCE("past"."_rowferry_version", 0) + ROW_NUMBER() OVER (PARTITION BY "step"."id" ORDER BY _rowferry_at), TRUE, _rowferry_next IS NOT NULL AND TRUE FROM (SELECT *, LEAD(_rowferry_at) OVER (PARTITION BY "id" ORDER BY _rowferry_at) AS _rowferry_next FROM "_rowferry_steps") AS step LEFT JOIN (SELECT "id", MAX(_rowferry_version) AS _rowferry_version, MAX(_rowferry_valid_to) AS _rowferry_valid_to FROM "raw"."t_history" WHERE "id" IN (SELECT "id" FROM "_rowferry_steps") GROUP BY "id") AS past ON "step"."id" = "past"."id" WHERE NOT _rowferry_is_delete;
DROP TABLE "_rowferry_steps";
DELETE FROM "raw"."t_deleted" WHERE _rowferry_deleted_at < <time>;
DELETE FROM "raw"."t_history" WHERE _rowferry_valid_to < <time>;
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_from", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
