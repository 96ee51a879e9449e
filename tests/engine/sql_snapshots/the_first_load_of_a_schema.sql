-- first load: MySQL
SELECT `id`, `v`, `upd` FROM `shop`.`t` WHERE TRUE;

-- first load: Redshift
BEGIN;
CREATE SCHEMA IF NOT EXISTS "raw";
CREATE TABLE IF NOT EXISTS "raw"."_rowferry_ledger" (
    format_version SMALLINT,
    table_name VARCHAR(127) ENCODE RAW,
    sequence BIGINT,
    batch_id VARCHAR(64) ENCODE ZSTD,
    kind VARCHAR(16) ENCODE ZSTD,
    mode VARCHAR(16) ENCODE ZSTD,
    outcome VARCHAR(16) ENCODE ZSTD,
    source VARCHAR(1024) ENCODE ZSTD,
    logical_date DATE,
    read_from TIMESTAMP,
    read_until TIMESTAMP,
    read_at TIMESTAMP,
    finished_at TIMESTAMP,
    seconds DOUBLE PRECISION,
    rows_read BIGINT,
    rows_written BIGINT,
    rows_gone BIGINT,
    bytes_staged BIGINT,
    zero_dates BIGINT,
    values_set_aside BIGINT,
    differences BIGINT,
    mark TIMESTAMP,
    note VARCHAR(4096) ENCODE ZSTD,
    state VARCHAR(65535) ENCODE ZSTD,
    origin VARCHAR(1024) ENCODE ZSTD,
    rows_new BIGINT,
    rows_changed BIGINT,
    rows_deleted BIGINT
) SORTKEY (table_name, sequence);
CREATE OR REPLACE VIEW "raw"."_rowferry_status" AS
WITH loads AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY table_name, origin ORDER BY sequence DESC, finished_at DESC) AS age,
           MAX(CASE WHEN origin IS NULL THEN sequence ELSE 0 END) OVER (PARTITION BY table_name) AS last_alone,
           MAX(sequence) OVER (PARTITION BY table_name) AS last_of_all
    FROM (
        SELECT *, MAX(CASE WHEN kind = 'retire' THEN sequence ELSE 0 END) OVER (PARTITION BY table_name) AS retired_in
        FROM "raw"."_rowferry_ledger"
    ) AS entries
    WHERE kind IN ('run', 'reload', 'query') AND sequence >= retired_in
), checks AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY table_name, origin ORDER BY finished_at DESC) AS age
    FROM (
SELECT table_name, origin, kind, batch_id, outcome, finished_at, rows_read, differences, note
FROM (
    SELECT table_name, origin, kind, batch_id, outcome, finished_at, rows_read, differences, note, sequence,
           MAX(CASE WHEN kind = 'reload' AND outcome = 'loaded' OR outcome = 'emptied' THEN sequence END)
               OVER (PARTITION BY table_name, origin) AS rebuilt_in,
           MAX(CASE WHEN kind = 'reload' AND outcome = 'loaded' OR outcome = 'emptied' THEN finished_at END)
               OVER (PARTITION BY table_name, origin) AS rebuilt_at
    FROM "raw"."_rowferry_ledger"
) AS entries
WHERE kind IN ('verify', 'verify_slice', 'verify_part')
  AND COALESCE(sequence >= rebuilt_in, finished_at > rebuilt_at, TRUE)
    ) AS since_reload WHERE kind = 'verify'
), freshness AS (
SELECT table_name, origin, MAX(LEAST(COALESCE(read_until, read_at), read_at, finished_at)) AS fresh_as_of
FROM (
    SELECT table_name, origin, sequence, kind, outcome, read_until, read_at, finished_at,
           MAX(CASE WHEN outcome = 'emptied' THEN sequence ELSE 0 END) OVER (PARTITION BY table_name, origin) AS emptied,
           MAX(CASE WHEN kind IN ('run', 'reload') THEN 1 ELSE 0 END) OVER (PARTITION BY table_name) AS has_config
    FROM "raw"."_rowferry_ledger"
) AS entries
WHERE outcome = 'loaded' AND sequence > emptied AND (kind IN ('run', 'reload') OR kind = 'query' AND has_config = 0)
GROUP BY table_name, origin
), heartbeats AS (
    SELECT source AS table_name, MAX(LEAST(read_at, finished_at)) AS current_at FROM "raw"."_rowferry_ledger"
    WHERE table_name = '_rowferry_follow' AND outcome = 'current' AND finished_at <= SYSDATE GROUP BY source
)
SELECT loads.table_name, loads.source, loads.mode, loads.mark,
       CASE WHEN heartbeats.current_at > freshness.fresh_as_of THEN heartbeats.current_at
            ELSE freshness.fresh_as_of END AS fresh_as_of,
       loads.finished_at AS loaded_at, loads.logical_date,
       loads.rows_read, loads.zero_dates, loads.values_set_aside,
       checks.finished_at AS verified_at, checks.outcome AS verification, checks.differences
FROM loads
LEFT JOIN freshness
       ON freshness.table_name = loads.table_name AND COALESCE(freshness.origin, '') = COALESCE(loads.origin, '')
LEFT JOIN heartbeats ON heartbeats.table_name = loads.table_name
LEFT JOIN checks
       ON checks.table_name = loads.table_name AND COALESCE(checks.origin, '') = COALESCE(loads.origin, '')
      AND checks.age = 1
WHERE loads.age = 1 AND (loads.sequence > loads.last_alone OR loads.sequence = loads.last_of_all)
WITH NO SCHEMA BINDING;
COMMENT ON TABLE "raw"."_rowferry_ledger" IS 'rowferry format 8';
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
INSERT INTO "raw"."_rowferry_ledger" ("format_version", "table_name", "kind", "outcome", "batch_id", "mode", "source", "read_at", "finished_at", "seconds", "rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside", "sequence", "mark", "state", "rows_new", "rows_changed", "rows_deleted") VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s);
COMMIT;
