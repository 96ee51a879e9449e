-- next day: MySQL
SELECT `id`, `v`, `upd`, `made` FROM `shop`.`t` WHERE (((`upd` >= '2025-12-31 23:00:00' AND `upd` < '2026-01-03 00:00:00') OR ((`upd` IS NULL OR `upd` < '0001-01-01 00:00:00') AND `made` >= '2025-12-31 23:00:00' AND `made` < '2026-01-03 00:00:00') OR (`upd` IS NULL OR `upd` < '0001-01-01 00:00:00') AND (`made` IS NULL OR `made` < '0001-01-01 00:00:00')));

-- next day: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP,
    "made" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 1 AND 1;
INSERT INTO "raw"."t" ("id", "v", "upd", "made", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", "_rowferry_rows"."made", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "logical_date", "read_from", "read_until", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
