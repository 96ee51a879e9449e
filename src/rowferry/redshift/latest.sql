WITH entries AS (
    SELECT table_name, sequence, kind, mode, MAX(sequence) OVER (PARTITION BY table_name) AS newest,
           CASE WHEN kind = 'run' AND batch_id IS NULL AND read_at <= SYSDATE THEN read_at END AS unchanged_at
    FROM {ledger} WHERE {chosen}
), since AS (
    SELECT table_name, sequence, MAX(CASE WHEN kind = 'failure' THEN 1 ELSE 0 END) AS has_failed,
           MAX(CASE WHEN mode <> 'binlog' THEN unchanged_at END) AS polled_at,
           MAX(CASE WHEN mode = 'replace' THEN unchanged_at END) AS whole_at
    FROM entries WHERE sequence = newest GROUP BY table_name, sequence
), states AS (
    SELECT table_name, sequence, format_version, state, finished_at FROM {ledger} WHERE {chosen} AND state IS NOT NULL
)
SELECT table_name, sequence, format_version, state, finished_at, has_failed, polled_at, whole_at
FROM since LEFT JOIN states USING (table_name, sequence)
