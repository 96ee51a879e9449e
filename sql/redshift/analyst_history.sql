-- Example questions about the past of raw_data.nps. All but the last need `history: true` on that table.

-- name: as_of
-- What did the table hold at noon UTC on 6 January 2026?
SELECT *
FROM raw_data.nps_history
WHERE _rowferry_valid_from <= '2026-01-06 12:00'
    AND (_rowferry_valid_to > '2026-01-06 12:00' OR _rowferry_valid_to IS NULL)
ORDER BY id;

-- name: versions
-- How did one response change?
SELECT _rowferry_version, _rowferry_valid_from, _rowferry_valid_to, score
FROM raw_data.nps_history
WHERE id = 1
ORDER BY _rowferry_version;

-- name: deleted
-- How many responses were found to be deleted, day by day?
SELECT CAST(_rowferry_deleted_at AS DATE) AS noticed_on, COUNT(*) AS responses
FROM raw_data.nps_deleted
GROUP BY 1
ORDER BY 1;
