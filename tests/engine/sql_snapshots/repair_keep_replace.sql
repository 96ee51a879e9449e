-- repair: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE (`id` <=> 2);

-- repair: Redshift
CREATE TEMP TABLE "_rowferry_rows" (
    "id" BIGINT,
    "v" VARCHAR(80) ENCODE ZSTD,
    "upd" TIMESTAMP
) DISTKEY ("id");
COPY "_rowferry_rows" FROM 's3://rowferry-sandbox/rowferry/staging/raw/t/<batch id>/manifest.json' IAM_ROLE 'arn:aws:iam::123456789012:role/rowferry-copy' FORMAT AS PARQUET MANIFEST STATUPDATE OFF;
BEGIN;
LOCK "raw"."_rowferry_lock_t";
DELETE FROM "raw"."t" USING "_rowferry_rows" WHERE "raw"."t"."id" = "_rowferry_rows"."id" AND "raw"."t"."id" BETWEEN 2 AND 2;
INSERT INTO "raw"."t" ("id", "v", "upd", "_rowferry_read_at") SELECT "_rowferry_rows"."id", "_rowferry_rows"."v", "_rowferry_rows"."upd", <time> FROM "_rowferry_rows";
DROP TABLE IF EXISTS "_rowferry_rows";
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "state") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "mode", "source", "finished_at", "seconds", "rows_read", "differences", "note", "sequence") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
