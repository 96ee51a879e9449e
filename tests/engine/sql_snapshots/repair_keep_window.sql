-- repair: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE (((`upd` >= '2026-01-02 00:00:00' AND `upd` < '2026-01-03 00:00:00')));

-- repair: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
DELETE FROM "raw"."t" WHERE (("raw"."t"."upd" >= '2026-01-02 00:00:00' AND "raw"."t"."upd" < '2026-01-03 00:00:00')) AND MD5(COALESCE(CAST("raw"."t"."id" AS VARCHAR), 'N') || '|' || COALESCE(TO_CHAR("raw"."t"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000')) IN (SELECT MD5(COALESCE(CAST("_rowferry_rows"."id" AS VARCHAR), 'N') || '|' || COALESCE(TO_CHAR("_rowferry_rows"."upd", 'YYYY-MM-DD HH24:MI:SS.US'), '0000-00-00 00:00:00.000000')) FROM "_rowferry_rows");
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
DELETE FROM "raw"."_rowferry_lock_t" WHERE claim IN ('e3075b63236000/e3076f80fac000') AND read_at <= <time>;
INSERT INTO "raw"."_rowferry_lock_t" (claim, read_at) VALUES ('e3075b63236000/e3076f80fac000', <time>);
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "mode", "source", "finished_at", "seconds", "rows_read", "differences", "note", "sequence") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
