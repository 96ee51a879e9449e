SELECT table_name, origin, kind, batch_id, outcome, finished_at, rows_read, differences, note
FROM (
    SELECT table_name, origin, kind, batch_id, outcome, finished_at, rows_read, differences, note, sequence,
           MAX(CASE WHEN kind = 'reload' AND outcome = 'loaded' OR outcome = 'emptied' THEN sequence END)
               OVER (PARTITION BY table_name, origin) AS rebuilt_in,
           MAX(CASE WHEN kind = 'reload' AND outcome = 'loaded' OR outcome = 'emptied' THEN finished_at END)
               OVER (PARTITION BY table_name, origin) AS rebuilt_at
    FROM {ledger}
) AS entries
WHERE kind IN ('verify', 'verify_slice', 'verify_part')
  AND COALESCE(sequence >= rebuilt_in, finished_at > rebuilt_at, TRUE)
