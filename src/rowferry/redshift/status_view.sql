CREATE OR REPLACE VIEW {status} AS
WITH loads AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY table_name, origin ORDER BY sequence DESC, finished_at DESC) AS age,
           MAX(CASE WHEN origin IS NULL THEN sequence ELSE 0 END) OVER (PARTITION BY table_name) AS last_alone,
           MAX(sequence) OVER (PARTITION BY table_name) AS last_of_all
    FROM (
        SELECT *, MAX(CASE WHEN kind = 'retire' THEN sequence ELSE 0 END) OVER (PARTITION BY table_name) AS retired_in
        FROM {ledger}
    ) AS entries
    WHERE kind IN ('run', 'reload', 'query') AND sequence >= retired_in
), checks AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY table_name, origin ORDER BY finished_at DESC) AS age
    FROM (
{checks}
    ) AS since_reload WHERE kind = 'verify'
), freshness AS (
{freshness}
), heartbeats AS (
    SELECT source AS table_name, MAX(LEAST(read_at, finished_at)) AS current_at FROM {ledger}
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
WITH NO SCHEMA BINDING
