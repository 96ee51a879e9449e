-- next day: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE (((`upd` >= '2026-01-02 00:00:00' AND `upd` < '2026-01-04 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00')));

-- next day: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP
);
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
CREATE TEMP TABLE "_rowferry_gone" AS SELECT "id", "v", "upd", "_rowferry_read_at", "_rowferry_deleted_at" FROM (SELECT MD5(COALESCE(CAST("raw"."t"."id" AS VARCHAR), 'N') || '|' || COALESCE(MD5("raw"."t"."v"), 'N') || '|' || COALESCE(TO_CHAR("raw"."t"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000')) AS _rowferry_identity, ROW_NUMBER() OVER (PARTITION BY MD5(COALESCE(CAST("raw"."t"."id" AS VARCHAR), 'N') || '|' || COALESCE(MD5("raw"."t"."v"), 'N') || '|' || COALESCE(TO_CHAR("raw"."t"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000')) ORDER BY "_rowferry_deleted_at" DESC NULLS FIRST) AS _rowferry_copy, "id", "v", "upd", "_rowferry_read_at", "_rowferry_deleted_at" FROM "raw"."t" WHERE (("raw"."t"."upd" >= '2026-01-02 00:00:00' AND "raw"."t"."upd" < '2026-01-04 00:00:00') OR ("raw"."t"."upd" IS NULL OR "raw"."t"."upd" < '0001-01-01 00:00:00'))) AS held JOIN (SELECT MD5(COALESCE(CAST("_rowferry_rows"."id" AS VARCHAR), 'N') || '|' || COALESCE(MD5("_rowferry_rows"."v"), 'N') || '|' || COALESCE(TO_CHAR("_rowferry_rows"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000')) AS _rowferry_identity, COUNT(*) AS _rowferry_copies FROM "_rowferry_rows" GROUP BY 1) AS staged ON staged._rowferry_identity = held._rowferry_identity WHERE held._rowferry_copy > staged._rowferry_copies;
DELETE FROM "raw"."t" WHERE (("raw"."t"."upd" >= '2026-01-02 00:00:00' AND "raw"."t"."upd" < '2026-01-04 00:00:00') OR ("raw"."t"."upd" IS NULL OR "raw"."t"."upd" < '0001-01-01 00:00:00')) AND MD5(COALESCE(CAST("raw"."t"."id" AS VARCHAR), 'N') || '|' || COALESCE(MD5("raw"."t"."v"), 'N') || '|' || COALESCE(TO_CHAR("raw"."t"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000')) IN (SELECT MD5(COALESCE(CAST("_rowferry_rows"."id" AS VARCHAR), 'N') || '|' || COALESCE(MD5("_rowferry_rows"."v"), 'N') || '|' || COALESCE(TO_CHAR("_rowferry_rows"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000')) FROM "_rowferry_rows");
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at", "_rowferry_deleted_at") SELECT "id", "v", "upd", "_rowferry_read_at", "_rowferry_deleted_at" FROM "_rowferry_gone";
DELETE FROM "raw"."_rowferry_lock_t" WHERE claim IN ('e3075b63236000/e307839ed22000', 'undated') AND read_at <= <time>;
INSERT INTO "raw"."_rowferry_lock_t" (claim, read_at) VALUES ('e3075b63236000/e307839ed22000', <time>), ('undated', <time>);
DROP TABLE IF EXISTS "_rowferry_rows", "_rowferry_gone";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_from", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
