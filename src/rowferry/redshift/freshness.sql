SELECT table_name, origin, MAX(LEAST(COALESCE(read_until, read_at), read_at, finished_at)) AS fresh_as_of
FROM (
    SELECT table_name, origin, sequence, kind, outcome, read_until, read_at, finished_at,
           MAX(CASE WHEN outcome = 'emptied' THEN sequence ELSE 0 END) OVER (PARTITION BY table_name, origin) AS emptied,
           MAX(CASE WHEN kind IN ('run', 'reload') THEN 1 ELSE 0 END) OVER (PARTITION BY table_name) AS has_config
    FROM {ledger}
) AS entries
WHERE outcome = 'loaded' AND sequence > emptied AND (kind IN ('run', 'reload') OR kind = 'query' AND has_config = 0)
GROUP BY table_name, origin
