-- Every table of the schema, as commit 58c6ac8 (release 0.2.0) left it.
CREATE SCHEMA stored_v7;

CREATE TABLE IF NOT EXISTS "stored_v7"."_rowferry_ledger" (
    format_version SMALLINT,
    table_name VARCHAR(127) ENCODE ZSTD,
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
    origin VARCHAR(1024) ENCODE ZSTD
) SORTKEY (table_name, sequence);

CREATE OR REPLACE VIEW "stored_v7"."_rowferry_status" AS
WITH loads AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY table_name, origin ORDER BY sequence DESC, finished_at DESC) AS age,
           MAX(CASE WHEN origin IS NULL THEN sequence ELSE 0 END) OVER (PARTITION BY table_name) AS last_alone,
           MAX(sequence) OVER (PARTITION BY table_name) AS last_of_all
    FROM "stored_v7"."_rowferry_ledger" WHERE kind IN ('run', 'reload', 'query')
), checks AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY table_name, origin ORDER BY finished_at DESC) AS age
    FROM "stored_v7"."_rowferry_ledger" WHERE kind = 'verify'
), freshness AS (
SELECT table_name, origin, MAX(LEAST(COALESCE(read_until, read_at), read_at, finished_at)) AS fresh_as_of
FROM (
    SELECT table_name, origin, sequence, kind, outcome, read_until, read_at, finished_at,
           MAX(CASE WHEN outcome = 'emptied' THEN sequence ELSE 0 END) OVER (PARTITION BY table_name, origin) AS emptied,
           MAX(CASE WHEN kind IN ('run', 'reload') THEN 1 ELSE 0 END) OVER (PARTITION BY table_name) AS has_config
    FROM "stored_v7"."_rowferry_ledger"
) AS entries
WHERE outcome = 'loaded' AND sequence > emptied AND (kind IN ('run', 'reload') OR kind = 'query' AND has_config = 0)
GROUP BY table_name, origin
)
SELECT loads.table_name, loads.source, loads.mode, loads.mark,
       freshness.fresh_as_of, loads.finished_at AS loaded_at, loads.logical_date,
       loads.rows_read, loads.zero_dates, loads.values_set_aside,
       checks.finished_at AS verified_at, checks.outcome AS verification, checks.differences
FROM loads
LEFT JOIN freshness
       ON freshness.table_name = loads.table_name AND COALESCE(freshness.origin, '') = COALESCE(loads.origin, '')
LEFT JOIN checks
       ON checks.table_name = loads.table_name AND COALESCE(checks.origin, '') = COALESCE(loads.origin, '')
      AND checks.age = 1
WHERE loads.age = 1 AND (loads.sequence > loads.last_alone OR loads.sequence = loads.last_of_all)
WITH NO SCHEMA BINDING;

COMMENT ON TABLE stored_v7._rowferry_ledger IS 'rowferry format 7';
INSERT INTO stored_v7._rowferry_ledger VALUES
    (7, 'countries', 1, '20270101T212554Z-878cfa4c868f220e', 'run', 'replace', 'loaded', 'stored_v7.countries', NULL, NULL, NULL, '2027-01-01 21:25:54.905966', '2027-01-01 21:25:55.858077', 1.016, 6, 6, 0, 969, 0, 0, NULL, NULL, NULL, '{"origin":null,"mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":null,"signature":{"rows":"5ca4fb7d9df083fd","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:54.905966Z","replaced_at":"2027-01-01T21:25:54.905966Z","key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.countries","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":false,"erased_at":null,"comments":""}', NULL),
    (7, 'events', 1, '20270101T212554Z-34f88a2009c98ead', 'run', 'window', 'loaded', 'stored_v7.events', NULL, NULL, NULL, '2027-01-01 21:25:54.900693', '2027-01-01 21:25:55.948639', 1.1, 6, 6, 0, 969, 0, 0, NULL, '2026-01-06 12:00:00', NULL, '{"origin":null,"mark":"2026-01-06T12:00:00Z","mark_read_at":"2027-01-01T21:25:54.862191Z","id_mark":null,"checkpoint":null,"signature":{"rows":"9d7174078df0ae57","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:54.900693Z","replaced_at":null,"key":[],"window_cursor":{"columns":[{"source":"upd","target":"upd","kind":"wall_clock"}],"timezone":"UTC"},"is_empty":false,"history":null,"owner":{"source":"stored_v7.events","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'orders', 1, '20270101T212554Z-abf6defef99e9f1d', 'run', 'upsert', 'loaded', 'stored_v7.orders', NULL, NULL, NULL, '2027-01-01 21:25:54.882116', '2027-01-01 21:25:55.988648', 1.153, 6, 6, 0, 969, 0, 0, NULL, '2026-01-06 12:00:00', NULL, '{"origin":null,"mark":"2026-01-06T12:00:00Z","mark_read_at":"2027-01-01T21:25:54.861620Z","id_mark":null,"checkpoint":null,"signature":{"rows":"31cab576b18851d4","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:54.882116Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":{"key":["id"],"since":null,"is_current":true},"owner":{"source":"stored_v7.orders","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'log_a', 1, '20270101T212555Z-534e8d7900a261e1', 'run', 'upsert', 'loaded', 'stored_v7.log_a', NULL, NULL, NULL, '2027-01-01 21:25:55.989988', '2027-01-01 21:25:56.227927', 1.369, 6, 6, 0, 969, 0, 0, NULL, '2026-01-06 12:00:00', NULL, '{"origin":null,"mark":"2026-01-06T12:00:00Z","mark_read_at":"2027-01-01T21:25:55.986055Z","id_mark":null,"checkpoint":null,"signature":{"rows":"33c459f2b07e11f6","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:55.989988Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.log_a","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":false,"erased_at":null,"comments":""}', NULL),
    (7, 'clicks', 1, '20270101T212555Z-28b2a17461a7e4b7', 'run', 'upsert', 'loaded', 'stored_v7.clicks', NULL, NULL, NULL, '2027-01-01 21:25:55.988129', '2027-01-01 21:25:56.238178', 1.386, 6, 6, 0, 969, 0, 0, NULL, NULL, NULL, '{"origin":null,"mark":null,"mark_read_at":null,"id_mark":{"highest":6,"settled":0,"sightings":[["2027-01-01T21:25:55.975441Z",6]]},"checkpoint":null,"signature":{"rows":"f5113e2bf0fcdd26","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:55.988129Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.clicks","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'log_b', 1, '20270101T212556Z-419b92a18d3ed824', 'run', 'upsert', 'loaded', 'stored_v7.log_b', NULL, NULL, NULL, '2027-01-01 21:25:56.038377', '2027-01-01 21:25:56.288371', 1.436, 6, 6, 0, 969, 0, 0, NULL, '2026-01-06 12:00:00', NULL, '{"origin":null,"mark":"2026-01-06T12:00:00Z","mark_read_at":"2027-01-01T21:25:56.036720Z","id_mark":null,"checkpoint":null,"signature":{"rows":"ef69efef14cd4180","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:56.038377Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.log_b","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":false,"erased_at":null,"comments":""}', NULL),
    (7, 'payments', 1, '20270101T212555Z-bd6520f5d3dfdb42', 'run', 'binlog', 'loaded', 'stored_v7.payments', NULL, NULL, NULL, '2027-01-01 21:25:55.352484', '2027-01-01 21:25:56.418313', 1.53, 6, 6, 0, 1584, 0, 0, NULL, NULL, NULL, '{"origin":null,"mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":{"position":{"server":"1","place":{"file":"binlog.000001","offset":11012},"file_created":1798838752,"gtids":"0-1-28"},"definition":"74cbf81a0f5d9001","prepared":{},"selected_until":null,"clock":"2027-01-01T21:25:55.355015Z","batch_id":"20270101T212555Z-bd6520f5d3dfdb42","request":null},"signature":{"rows":"cc448cd1be5c61ff","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:55.352484Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":{"key":["id"],"since":null,"is_current":true},"owner":{"source":"stored_v7.payments","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'people', 1, '20270101T212555Z-cf6ad2a4c5516d28', 'run', 'binlog', 'loaded', 'stored_v7.people', NULL, NULL, NULL, '2027-01-01 21:25:55.352484', '2027-01-01 21:25:56.426872', 1.527, 5, 5, 0, 1688, 0, 0, NULL, NULL, NULL, '{"origin":null,"mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":{"position":{"server":"1","place":{"file":"binlog.000001","offset":11012},"file_created":1798838752,"gtids":"0-1-28"},"definition":"74cbf81a0f5d9001","prepared":{},"selected_until":null,"clock":"2027-01-01T21:25:55.355015Z","batch_id":"20270101T212555Z-cf6ad2a4c5516d28","request":null},"signature":{"rows":"d47591ed71026933","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["a97e4108","056b41"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":["27f1fc57c4","aa82eb35a8"]},"latest_read_at":"2027-01-01T21:25:55.352484Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.people","conn_id":"mysql_default","writer":"config ''one''","where":"283fc931","is_query":false,"origin":null},"hiding":"fbccaceeb75decb8","hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'carts', 1, NULL, 'schema', NULL, 'created', NULL, NULL, NULL, NULL, NULL, '2027-01-01 21:25:56.715356', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"origin":"mysql_default/stored_v7_a","mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":null,"signature":{"rows":"","columns":{},"hidden":[]},"latest_read_at":null,"replaced_at":null,"key":[],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"*.carts","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":false,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_a'),
    (7, 'carts', 2, '20270101T212556Z-c0c503a92f3f083a', 'run', 'upsert', 'loaded', 'mysql_default/stored_v7_a.carts', NULL, NULL, NULL, '2027-01-01 21:25:56.542562', '2027-01-01 21:25:56.808238', 0.259, 6, 6, 0, 1208, 0, 0, NULL, '2026-01-06 12:00:00', NULL, '{"origin":"mysql_default/stored_v7_a","mark":"2026-01-06T12:00:00Z","mark_read_at":"2027-01-01T21:25:56.551616Z","id_mark":null,"checkpoint":null,"signature":{"rows":"7ae5b8a583dd6aa1","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:56.542562Z","replaced_at":null,"key":["id","_rowferry_source"],"window_cursor":null,"is_empty":false,"history":{"key":["id","_rowferry_source"],"since":null,"is_current":true},"owner":{"source":"*.carts","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_a'),
    (7, 'carts', 3, '20270101T212556Z-77141b404b018363', 'run', 'upsert', 'loaded', 'mysql_default/stored_v7_b.carts', NULL, NULL, NULL, '2027-01-01 21:25:56.542562', '2027-01-01 21:25:56.808283', 0.256, 6, 6, 0, 1208, 0, 0, NULL, '2026-01-06 12:00:00', NULL, '{"origin":"mysql_default/stored_v7_b","mark":"2026-01-06T12:00:00Z","mark_read_at":"2027-01-01T21:25:56.553821Z","id_mark":null,"checkpoint":null,"signature":{"rows":"698747a8afc2b391","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:56.542562Z","replaced_at":null,"key":["id","_rowferry_source"],"window_cursor":null,"is_empty":false,"history":{"key":["id","_rowferry_source"],"since":null,"is_current":true},"owner":{"source":"*.carts","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_b'),
    (7, 'visits', 1, NULL, 'schema', NULL, 'created', NULL, NULL, NULL, NULL, NULL, '2027-01-01 21:25:56.858745', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"origin":"mysql_default/stored_v7_a","mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":null,"signature":{"rows":"","columns":{},"hidden":[]},"latest_read_at":null,"replaced_at":null,"key":[],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"*.visits","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":false,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_a'),
    (7, 'visits', 2, '20270101T212556Z-2e34860d353a1236', 'run', 'binlog', 'loaded', 'mysql_default/stored_v7_a.visits', NULL, NULL, NULL, '2027-01-01 21:25:56.537085', '2027-01-01 21:25:56.935307', 0.414, 6, 6, 0, 1823, 0, 0, NULL, NULL, NULL, '{"origin":"mysql_default/stored_v7_a","mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":{"position":{"server":"1","place":{"file":"binlog.000001","offset":11012},"file_created":1798838752,"gtids":"0-1-28"},"definition":"74cbf81a0f5d9001","prepared":{},"selected_until":null,"clock":"2027-01-01T21:25:56.538383Z","batch_id":"20270101T212556Z-2e34860d353a1236","request":null},"signature":{"rows":"a8aa85f1ae64b2a4","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:56.537085Z","replaced_at":null,"key":["id","_rowferry_source"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"*.visits","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_a'),
    (7, 'visits', 3, '20270101T212556Z-0802132dd6c681a5', 'run', 'binlog', 'loaded', 'mysql_default/stored_v7_b.visits', NULL, NULL, NULL, '2027-01-01 21:25:56.537085', '2027-01-01 21:25:56.935349', 0.405, 6, 6, 0, 1823, 0, 0, NULL, NULL, NULL, '{"origin":"mysql_default/stored_v7_b","mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":{"position":{"server":"1","place":{"file":"binlog.000001","offset":11012},"file_created":1798838752,"gtids":"0-1-28"},"definition":"74cbf81a0f5d9001","prepared":{},"selected_until":null,"clock":"2027-01-01T21:25:56.538383Z","batch_id":"20270101T212556Z-0802132dd6c681a5","request":null},"signature":{"rows":"6dcc78e4b4669a73","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:56.537085Z","replaced_at":null,"key":["id","_rowferry_source"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"*.visits","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_b'),
    (7, 'events', 1, NULL, 'run', 'window', 'loaded', 'stored_v7.events', NULL, '2026-01-06 00:00:00', NULL, '2027-01-01 21:25:57.029937', '2027-01-01 21:25:57.082130', 0.022, 1, 0, 0, 0, 0, 0, NULL, '2026-01-06 12:00:00', 'unchanged', NULL, NULL),
    (7, 'clicks', 2, '20270101T212557Z-ebd4e09d60340bd0', 'run', 'upsert', 'loaded', 'stored_v7.clicks', NULL, NULL, NULL, '2027-01-01 21:25:57.204113', '2027-01-01 21:25:57.383017', 0.321, 5, 5, 0, 949, 0, 0, NULL, NULL, NULL, '{"origin":null,"mark":null,"mark_read_at":null,"id_mark":{"highest":6,"settled":0,"sightings":[["2027-01-01T21:25:55.975441Z",6]]},"checkpoint":null,"signature":{"rows":"f5113e2bf0fcdd26","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:57.204113Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.clicks","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'countries', 2, '20270101T212557Z-450e108c34db5f2b', 'run', 'replace', 'loaded', 'stored_v7.countries', NULL, NULL, NULL, '2027-01-01 21:25:57.217107', '2027-01-01 21:25:57.480042', 0.416, 5, 5, 0, 955, 0, 0, NULL, NULL, NULL, '{"origin":null,"mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":null,"signature":{"rows":"5ca4fb7d9df083fd","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:57.217107Z","replaced_at":"2027-01-01T21:25:57.217107Z","key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.countries","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":false,"erased_at":null,"comments":""}', NULL),
    (7, 'countries', NULL, NULL, 'verify', 'replace', 'match', 'stored_v7.countries', NULL, NULL, NULL, NULL, '2027-01-01 21:25:58.516027', 0.217, 5, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'stored_v7.countries: match (5 rows compared; 0 missing, 0 extra, 0 changed, 0 pending)', NULL, NULL),
    (7, 'orders', 2, '20270101T212557Z-5e01769a7af6aeac', 'run', 'upsert', 'loaded', 'stored_v7.orders', NULL, '2026-01-06 11:00:00', NULL, '2027-01-01 21:25:57.210315', '2027-01-01 21:25:57.581343', 0.537, 2, 1, 0, 884, 0, 0, NULL, '2026-01-06 13:00:00', NULL, '{"origin":null,"mark":"2026-01-06T13:00:00Z","mark_read_at":"2027-01-01T21:25:57.152625Z","id_mark":null,"checkpoint":null,"signature":{"rows":"31cab576b18851d4","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:57.210315Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":{"key":["id"],"since":null,"is_current":true},"owner":{"source":"stored_v7.orders","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'log_b', 2, '20270101T212557Z-948ccba99d157886', 'run', 'upsert', 'loaded', 'stored_v7.log_b', NULL, '2026-01-06 11:00:00', NULL, '2027-01-01 21:25:57.554316', '2027-01-01 21:25:57.722591', 0.651, 2, 1, 0, 884, 0, 0, NULL, '2026-01-06 13:00:00', NULL, '{"origin":null,"mark":"2026-01-06T13:00:00Z","mark_read_at":"2027-01-01T21:25:57.551299Z","id_mark":null,"checkpoint":null,"signature":{"rows":"ef69efef14cd4180","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:57.554316Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.log_b","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":false,"erased_at":null,"comments":""}', NULL),
    (7, 'log_a', 2, '20270101T212557Z-e04d207877b14b13', 'run', 'upsert', 'loaded', 'stored_v7.log_a', NULL, '2026-01-06 11:00:00', NULL, '2027-01-01 21:25:57.430041', '2027-01-01 21:25:57.673155', 0.605, 2, 1, 0, 884, 0, 0, NULL, '2026-01-06 13:00:00', NULL, '{"origin":null,"mark":"2026-01-06T13:00:00Z","mark_read_at":"2027-01-01T21:25:57.427706Z","id_mark":null,"checkpoint":null,"signature":{"rows":"33c459f2b07e11f6","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:57.430041Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.log_a","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":false,"erased_at":null,"comments":""}', NULL),
    (7, 'payments', 2, '20270101T212557Z-8c936c49a6f18a93', 'run', 'binlog', 'loaded', 'stored_v7.payments', NULL, NULL, NULL, '2027-01-01 21:25:57.249598', '2027-01-01 21:25:57.743192', 0.511, 2, 1, 1, 1500, 0, 0, NULL, NULL, NULL, '{"origin":null,"mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":{"position":{"server":"1","place":{"file":"binlog.000001","offset":17782},"file_created":1798838752,"gtids":"0-1-51"},"definition":"74cbf81a0f5d9001","prepared":{},"selected_until":null,"clock":"2027-01-01T21:25:56.000022Z","batch_id":"20270101T212557Z-8c936c49a6f18a93","request":null},"signature":{"rows":"cc448cd1be5c61ff","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:57.249598Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":{"key":["id"],"since":null,"is_current":true},"owner":{"source":"stored_v7.payments","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'people', 2, '20270101T212557Z-024a141dde11b076', 'run', 'binlog', 'loaded', 'stored_v7.people', NULL, NULL, NULL, '2027-01-01 21:25:57.249598', '2027-01-01 21:25:57.758462', 0.522, 2, 1, 1, 1871, 0, 0, NULL, NULL, NULL, '{"origin":null,"mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":{"position":{"server":"1","place":{"file":"binlog.000001","offset":17782},"file_created":1798838752,"gtids":"0-1-51"},"definition":"74cbf81a0f5d9001","prepared":{},"selected_until":null,"clock":"2027-01-01T21:25:56.000022Z","batch_id":"20270101T212557Z-024a141dde11b076","request":null},"signature":{"rows":"d47591ed71026933","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["a97e4108","056b41"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":["27f1fc57c4","aa82eb35a8"]},"latest_read_at":"2027-01-01T21:25:57.249598Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.people","conn_id":"mysql_default","writer":"config ''one''","where":"283fc931","is_query":false,"origin":null},"hiding":"fbccaceeb75decb8","hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'carts', 4, '20270101T212557Z-793b894f6eb39b1f', 'run', 'upsert', 'loaded', 'mysql_default/stored_v7_a.carts', NULL, '2026-01-06 11:00:00', NULL, '2027-01-01 21:25:57.852896', '2027-01-01 21:25:58.127514', 0.267, 2, 1, 0, 1113, 0, 0, NULL, '2026-01-06 13:00:00', NULL, '{"origin":"mysql_default/stored_v7_a","mark":"2026-01-06T13:00:00Z","mark_read_at":"2027-01-01T21:25:57.861476Z","id_mark":null,"checkpoint":null,"signature":{"rows":"7ae5b8a583dd6aa1","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:57.852896Z","replaced_at":null,"key":["id","_rowferry_source"],"window_cursor":null,"is_empty":false,"history":{"key":["id","_rowferry_source"],"since":null,"is_current":true},"owner":{"source":"*.carts","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_a'),
    (7, 'carts', 5, '20270101T212557Z-3480226f356638ea', 'run', 'upsert', 'loaded', 'mysql_default/stored_v7_b.carts', NULL, '2026-01-06 11:00:00', NULL, '2027-01-01 21:25:57.852896', '2027-01-01 21:25:58.127559', 0.263, 2, 1, 0, 1113, 0, 0, NULL, '2026-01-06 13:00:00', NULL, '{"origin":"mysql_default/stored_v7_b","mark":"2026-01-06T13:00:00Z","mark_read_at":"2027-01-01T21:25:57.865076Z","id_mark":null,"checkpoint":null,"signature":{"rows":"698747a8afc2b391","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:57.852896Z","replaced_at":null,"key":["id","_rowferry_source"],"window_cursor":null,"is_empty":false,"history":{"key":["id","_rowferry_source"],"since":null,"is_current":true},"owner":{"source":"*.carts","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_b'),
    (7, 'visits', 4, '20270101T212557Z-6bab25fd5a5544a9', 'run', 'binlog', 'loaded', 'mysql_default/stored_v7_a.visits', NULL, NULL, NULL, '2027-01-01 21:25:57.880582', '2027-01-01 21:25:58.253979', 0.405, 2, 1, 1, 1729, 0, 0, NULL, NULL, NULL, '{"origin":"mysql_default/stored_v7_a","mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":{"position":{"server":"1","place":{"file":"binlog.000001","offset":17782},"file_created":1798838752,"gtids":"0-1-51"},"definition":"74cbf81a0f5d9001","prepared":{},"selected_until":null,"clock":"2027-01-01T21:25:56.538406Z","batch_id":"20270101T212557Z-6bab25fd5a5544a9","request":null},"signature":{"rows":"a8aa85f1ae64b2a4","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:57.880582Z","replaced_at":null,"key":["id","_rowferry_source"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"*.visits","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_a'),
    (7, 'visits', 5, '20270101T212557Z-77dbb6e8ae44b37e', 'run', 'binlog', 'loaded', 'mysql_default/stored_v7_b.visits', NULL, NULL, NULL, '2027-01-01 21:25:57.880582', '2027-01-01 21:25:58.254025', 0.396, 2, 1, 1, 1729, 0, 0, NULL, NULL, NULL, '{"origin":"mysql_default/stored_v7_b","mark":null,"mark_read_at":null,"id_mark":null,"checkpoint":{"position":{"server":"1","place":{"file":"binlog.000001","offset":17782},"file_created":1798838752,"gtids":"0-1-51"},"definition":"74cbf81a0f5d9001","prepared":{},"selected_until":null,"clock":"2027-01-01T21:25:56.538406Z","batch_id":"20270101T212557Z-77dbb6e8ae44b37e","request":null},"signature":{"rows":"6dcc78e4b4669a73","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:57.880582Z","replaced_at":null,"key":["id","_rowferry_source"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"*.visits","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_b'),
    (7, 'events', NULL, NULL, 'verify', 'window', 'match', 'stored_v7.events', NULL, NULL, NULL, NULL, '2027-01-01 21:25:58.493776', 0.191, 4, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'stored_v7.events: match (4 rows compared; 0 missing, 0 extra, 0 changed, 0 pending)', NULL, NULL),
    (7, 'payments', NULL, NULL, 'verify', 'binlog', 'match', 'stored_v7.payments', NULL, NULL, NULL, NULL, '2027-01-01 21:25:58.661820', 0.146, 5, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'stored_v7.payments: match (5 rows compared; 0 missing, 0 extra, 0 changed, 0 pending)', NULL, NULL),
    (7, 'people', NULL, NULL, 'verify', 'binlog', 'match', 'stored_v7.people', NULL, NULL, NULL, NULL, '2027-01-01 21:25:58.692883', 0.166, 4, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'stored_v7.people: match (4 rows compared; 0 missing, 0 extra, 0 changed, 0 pending)', NULL, NULL),
    (7, 'orders', 3, '20270101T212558Z-338f35f582c5f9ce', 'repair', 'upsert', 'loaded', 'stored_v7.orders', NULL, NULL, NULL, '2027-01-01 21:25:58.530869', '2027-01-01 21:25:58.894888', 0.542, 0, 0, 1, 0, 0, 0, NULL, '2026-01-06 13:00:00', NULL, '{"origin":null,"mark":"2026-01-06T13:00:00Z","mark_read_at":"2027-01-01T21:25:57.152625Z","id_mark":null,"checkpoint":null,"signature":{"rows":"31cab576b18851d4","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:58.530869Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":{"key":["id"],"since":null,"is_current":true},"owner":{"source":"stored_v7.orders","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'clicks', NULL, NULL, 'verify', 'upsert', 'repaired', 'stored_v7.clicks', NULL, NULL, NULL, NULL, '2027-01-01 21:25:59.048406', 0.747, 5, NULL, NULL, NULL, NULL, NULL, 1, NULL, 'stored_v7.clicks: repaired (5 rows compared; 0 missing, 1 extra, 0 changed, 0 pending)', NULL, NULL),
    (7, 'log_a', 3, '20270101T212558Z-3b1e511a0d951d93', 'repair', 'upsert', 'loaded', 'stored_v7.log_a', NULL, NULL, NULL, '2027-01-01 21:25:58.864004', '2027-01-01 21:25:59.068744', 0.353, 0, 0, 1, 0, 0, 0, NULL, '2026-01-06 13:00:00', NULL, '{"origin":null,"mark":"2026-01-06T13:00:00Z","mark_read_at":"2027-01-01T21:25:57.427706Z","id_mark":null,"checkpoint":null,"signature":{"rows":"33c459f2b07e11f6","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:58.864004Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.log_a","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":false,"erased_at":null,"comments":""}', NULL),
    (7, 'log_b', NULL, NULL, 'verify', 'upsert', 'repaired', 'stored_v7.log_b', NULL, NULL, NULL, NULL, '2027-01-01 21:25:59.120164', 0.421, 5, NULL, NULL, NULL, NULL, NULL, 1, NULL, 'stored_v7.log_b: repaired (5 rows compared; 0 missing, 1 extra, 0 changed, 0 pending)', NULL, NULL),
    (7, 'clicks', 3, '20270101T212558Z-89c3a9bba38dfce7', 'repair', 'upsert', 'loaded', 'stored_v7.clicks', NULL, NULL, NULL, '2027-01-01 21:25:58.546384', '2027-01-01 21:25:58.873481', 0.45, 0, 0, 1, 0, 0, 0, NULL, NULL, NULL, '{"origin":null,"mark":null,"mark_read_at":null,"id_mark":{"highest":6,"settled":0,"sightings":[["2027-01-01T21:25:55.975441Z",6]]},"checkpoint":null,"signature":{"rows":"f5113e2bf0fcdd26","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:58.546384Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.clicks","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', NULL),
    (7, 'log_b', 3, '20270101T212558Z-746440093810a5f6', 'repair', 'upsert', 'loaded', 'stored_v7.log_b', NULL, NULL, NULL, '2027-01-01 21:25:58.819216', '2027-01-01 21:25:59.018083', 0.287, 0, 0, 1, 0, 0, 0, NULL, '2026-01-06 13:00:00', NULL, '{"origin":null,"mark":"2026-01-06T13:00:00Z","mark_read_at":"2027-01-01T21:25:57.551299Z","id_mark":null,"checkpoint":null,"signature":{"rows":"ef69efef14cd4180","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:58.819216Z","replaced_at":null,"key":["id"],"window_cursor":null,"is_empty":false,"history":null,"owner":{"source":"stored_v7.log_b","conn_id":"mysql_default","writer":"config ''one''","where":"3ab190cc","is_query":false,"origin":null},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":false,"erased_at":null,"comments":""}', NULL),
    (7, 'orders', NULL, NULL, 'verify', 'upsert', 'repaired', 'stored_v7.orders', NULL, NULL, NULL, NULL, '2027-01-01 21:25:59.066421', 0.767, 5, NULL, NULL, NULL, NULL, NULL, 1, NULL, 'stored_v7.orders: repaired (5 rows compared; 0 missing, 1 extra, 0 changed, 0 pending)', NULL, NULL),
    (7, 'log_a', NULL, NULL, 'verify', 'upsert', 'repaired', 'stored_v7.log_a', NULL, NULL, NULL, NULL, '2027-01-01 21:25:59.157560', 0.488, 5, NULL, NULL, NULL, NULL, NULL, 1, NULL, 'stored_v7.log_a: repaired (5 rows compared; 0 missing, 1 extra, 0 changed, 0 pending)', NULL, NULL),
    (7, 'visits', NULL, NULL, 'verify', 'binlog', 'match', 'mysql_default/stored_v7_b.visits', NULL, NULL, NULL, NULL, '2027-01-01 21:25:59.344448', 0.117, 5, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'stored_v7.visits: match (5 rows compared; 0 missing, 0 extra, 0 changed, 0 pending)', NULL, 'mysql_default/stored_v7_b'),
    (7, 'visits', NULL, NULL, 'verify', 'binlog', 'match', 'mysql_default/stored_v7_a.visits', NULL, NULL, NULL, NULL, '2027-01-01 21:25:59.398134', 0.175, 5, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'stored_v7.visits: match (5 rows compared; 0 missing, 0 extra, 0 changed, 0 pending)', NULL, 'mysql_default/stored_v7_a'),
    (7, 'carts', 6, '20270101T212559Z-093e72fe37b8a8cb', 'repair', 'upsert', 'loaded', 'mysql_default/stored_v7_a.carts', NULL, NULL, NULL, '2027-01-01 21:25:59.365913', '2027-01-01 21:25:59.795185', 0.54, 0, 0, 1, 0, 0, 0, NULL, '2026-01-06 13:00:00', NULL, '{"origin":"mysql_default/stored_v7_a","mark":"2026-01-06T13:00:00Z","mark_read_at":"2027-01-01T21:25:57.861476Z","id_mark":null,"checkpoint":null,"signature":{"rows":"7ae5b8a583dd6aa1","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:59.365913Z","replaced_at":null,"key":["id","_rowferry_source"],"window_cursor":null,"is_empty":false,"history":{"key":["id","_rowferry_source"],"since":null,"is_current":true},"owner":{"source":"*.carts","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_a"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_a'),
    (7, 'carts', NULL, NULL, 'verify', 'upsert', 'repaired', 'mysql_default/stored_v7_a.carts', NULL, NULL, NULL, NULL, '2027-01-01 21:25:59.878711', 0.656, 5, NULL, NULL, NULL, NULL, NULL, 1, NULL, 'stored_v7.carts: repaired (5 rows compared; 0 missing, 1 extra, 0 changed, 0 pending)', NULL, 'mysql_default/stored_v7_a'),
    (7, 'carts', 7, '20270101T212559Z-b611e243d8a10de1', 'repair', 'upsert', 'loaded', 'mysql_default/stored_v7_b.carts', NULL, NULL, NULL, '2027-01-01 21:25:59.511721', '2027-01-01 21:25:59.891546', 0.579, 0, 0, 1, 0, 0, 0, NULL, '2026-01-06 13:00:00', NULL, '{"origin":"mysql_default/stored_v7_b","mark":"2026-01-06T13:00:00Z","mark_read_at":"2027-01-01T21:25:57.865076Z","id_mark":null,"checkpoint":null,"signature":{"rows":"698747a8afc2b391","columns":{"afbc592ffd":["499b9197","b2b299"],"aa82eb35a8":["9a2bec6e","987016"],"27f1fc57c4":["9a2bec6e","987016"],"29fe0bb709":["be089eec","38e3eb"]},"hidden":[]},"latest_read_at":"2027-01-01T21:25:59.511721Z","replaced_at":null,"key":["id","_rowferry_source"],"window_cursor":null,"is_empty":false,"history":{"key":["id","_rowferry_source"],"since":null,"is_current":true},"owner":{"source":"*.carts","conn_id":null,"writer":"config ''many''","where":"3ab190cc","is_query":false,"origin":"mysql_default/stored_v7_b"},"hiding":null,"hidden_at":null,"pruned_until":null,"has_no_flags":true,"erased_at":null,"comments":""}', 'mysql_default/stored_v7_b'),
    (7, 'carts', NULL, NULL, 'verify', 'upsert', 'repaired', 'mysql_default/stored_v7_b.carts', NULL, NULL, NULL, NULL, '2027-01-01 21:25:59.961535', 0.743, 5, NULL, NULL, NULL, NULL, NULL, 1, NULL, 'stored_v7.carts: repaired (5 rows compared; 0 missing, 1 extra, 0 changed, 0 pending)', NULL, 'mysql_default/stored_v7_b'),
    (7, 'orders', NULL, '1/2', 'verify_slice', 'upsert', 'match', 'stored_v7.orders', NULL, NULL, NULL, NULL, '2027-01-01 21:26:00.045822', 0.043, 5, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'stored_v7.orders, slice 1/2: match (5 rows compared; 0 missing, 0 extra, 0 changed, 0 pending)', NULL, NULL);

CREATE TABLE stored_v7._rowferry_lock_carts (
    "head" VARCHAR(32),
    "claim" VARCHAR(32),
    "read_at" TIMESTAMP
);
INSERT INTO stored_v7._rowferry_lock_carts VALUES
    (NULL, 'b652fa6345760f54d65c2aa22de2caca', '2027-01-01 21:25:59.287268'),
    ('caec9c9a42773173c622662b549c9ae8', NULL, NULL),
    (NULL, '7e78b2fee360376f3cc24a32286824c0', '2027-01-01 21:25:59.354347');

CREATE TABLE stored_v7._rowferry_lock_clicks (
    "head" VARCHAR(32),
    "claim" VARCHAR(32),
    "read_at" TIMESTAMP
);
INSERT INTO stored_v7._rowferry_lock_clicks VALUES
    ('3adcd6a539985219abe30354ae9f6e23', NULL, NULL),
    (NULL, 'c81e728d9d4c2f636f067f89cc14862c', '2027-01-01 21:25:58.483384');

CREATE TABLE stored_v7._rowferry_lock_countries (
    "head" VARCHAR(32),
    "claim" VARCHAR(32),
    "read_at" TIMESTAMP
);
INSERT INTO stored_v7._rowferry_lock_countries VALUES
    ('5b8baf18016394dbf9914b408809a6c3', NULL, NULL);

CREATE TABLE stored_v7._rowferry_lock_events (
    "head" VARCHAR(32),
    "claim" VARCHAR(32),
    "read_at" TIMESTAMP
);
INSERT INTO stored_v7._rowferry_lock_events VALUES
    ('0e122dfed505ef7b231d0fb1483fc6a7', NULL, NULL),
    (NULL, '/3c59862000', '2027-01-01 21:25:54.900693'),
    (NULL, 'e307515437b000/', '2027-01-01 21:25:54.900693'),
    (NULL, 'undated', '2027-01-01 21:25:54.900693');

CREATE TABLE stored_v7._rowferry_lock_log_a (
    "head" VARCHAR(32),
    "claim" VARCHAR(32),
    "read_at" TIMESTAMP
);
INSERT INTO stored_v7._rowferry_lock_log_a VALUES
    ('3d520bde52c2e1c0d58ef1cfd6b2efb0', NULL, NULL),
    (NULL, 'c81e728d9d4c2f636f067f89cc14862c', '2027-01-01 21:25:58.799964');

CREATE TABLE stored_v7._rowferry_lock_log_b (
    "head" VARCHAR(32),
    "claim" VARCHAR(32),
    "read_at" TIMESTAMP
);
INSERT INTO stored_v7._rowferry_lock_log_b VALUES
    ('e9d94887988c967b651f923dc6fb1397', NULL, NULL),
    (NULL, 'c81e728d9d4c2f636f067f89cc14862c', '2027-01-01 21:25:58.774383');

CREATE TABLE stored_v7._rowferry_lock_orders (
    "head" VARCHAR(32),
    "claim" VARCHAR(32),
    "read_at" TIMESTAMP
);
INSERT INTO stored_v7._rowferry_lock_orders VALUES
    ('2dde6d65c12b92524edf57f7bce5dca9', NULL, NULL),
    (NULL, 'c81e728d9d4c2f636f067f89cc14862c', '2027-01-01 21:25:58.384699');

CREATE TABLE stored_v7._rowferry_lock_payments (
    "head" VARCHAR(32),
    "claim" VARCHAR(32),
    "read_at" TIMESTAMP
);
INSERT INTO stored_v7._rowferry_lock_payments VALUES
    ('dd15bb8138d91783199c483d15452303', NULL, NULL);

CREATE TABLE stored_v7._rowferry_lock_people (
    "head" VARCHAR(32),
    "claim" VARCHAR(32),
    "read_at" TIMESTAMP
);
INSERT INTO stored_v7._rowferry_lock_people VALUES
    ('2c21e58992b6492651f6311e29deec13', NULL, NULL);

CREATE TABLE stored_v7._rowferry_lock_visits (
    "head" VARCHAR(32),
    "claim" VARCHAR(32),
    "read_at" TIMESTAMP
);
INSERT INTO stored_v7._rowferry_lock_visits VALUES
    ('fd41a3e26330237afd49136ec4840739', NULL, NULL);

CREATE TABLE stored_v7.carts (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_source" VARCHAR(1024),
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("_rowferry_source", "id");
INSERT INTO stored_v7.carts VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.542562', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.542562', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.542562', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.542562', NULL),
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.542562', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.542562', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.542562', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.542562', NULL),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:57.852896', NULL),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:57.852896', NULL);

CREATE TABLE stored_v7.carts_deleted (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_source" VARCHAR(1024),
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("_rowferry_deleted_at");
INSERT INTO stored_v7.carts_deleted VALUES
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:59.287268'),
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:59.354347');

CREATE TABLE stored_v7.carts_history (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_source" VARCHAR(1024),
    "_rowferry_valid_from" TIMESTAMP,
    "_rowferry_valid_to" TIMESTAMP,
    "_rowferry_version" BIGINT,
    "_rowferry_gap_before" BOOLEAN,
    "_rowferry_gap_after" BOOLEAN
) DISTKEY ("id") SORTKEY ("_rowferry_valid_to");
INSERT INTO stored_v7.carts_history VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.542562', NULL, 1, TRUE, FALSE),
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.542562', NULL, 1, TRUE, FALSE),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.542562', NULL, 1, TRUE, FALSE),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.542562', NULL, 1, TRUE, FALSE),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.542562', NULL, 1, TRUE, FALSE),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.542562', NULL, 1, TRUE, FALSE),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.542562', NULL, 1, TRUE, FALSE),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.542562', NULL, 1, TRUE, FALSE),
    (3, 'v3', 'note 3', '2026-01-03 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.542562', '2027-01-01 21:25:57.852896', 1, TRUE, TRUE),
    (3, 'v3', 'note 3', '2026-01-03 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.542562', '2027-01-01 21:25:57.852896', 1, TRUE, TRUE),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:57.852896', NULL, 2, TRUE, FALSE),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:57.852896', NULL, 2, TRUE, FALSE),
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.542562', '2027-01-01 21:25:59.365913', 1, TRUE, TRUE),
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.542562', '2027-01-01 21:25:59.511721', 1, TRUE, TRUE);

CREATE TABLE stored_v7.clicks (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("id");
INSERT INTO stored_v7.clicks VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', '2027-01-01 21:25:57.204113', NULL),
    (3, 'v3', 'note 3', '2026-01-03 12:00:00', '2027-01-01 21:25:57.204113', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', '2027-01-01 21:25:57.204113', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', '2027-01-01 21:25:57.204113', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', '2027-01-01 21:25:57.204113', NULL);

CREATE TABLE stored_v7.clicks_deleted (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("_rowferry_deleted_at");
INSERT INTO stored_v7.clicks_deleted VALUES
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', '2027-01-01 21:25:58.483384');

CREATE TABLE stored_v7.countries (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("id");
INSERT INTO stored_v7.countries VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', '2027-01-01 21:25:57.217107', NULL),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', '2027-01-01 21:25:57.217107', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', '2027-01-01 21:25:57.217107', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', '2027-01-01 21:25:57.217107', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', '2027-01-01 21:25:57.217107', NULL);

CREATE TABLE stored_v7.events (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) SORTKEY ("upd");
INSERT INTO stored_v7.events VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', '2027-01-01 21:25:54.900693', NULL),
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', '2027-01-01 21:25:54.900693', NULL),
    (3, 'v3', 'note 3', '2026-01-03 12:00:00', '2027-01-01 21:25:54.900693', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', '2027-01-01 21:25:54.900693', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', '2027-01-01 21:25:54.900693', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', '2027-01-01 21:25:54.900693', NULL);

CREATE TABLE stored_v7.events_deleted (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) SORTKEY ("_rowferry_deleted_at");

CREATE TABLE stored_v7.log_a (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("id");
INSERT INTO stored_v7.log_a VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', '2027-01-01 21:25:55.989988', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', '2027-01-01 21:25:55.989988', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', '2027-01-01 21:25:55.989988', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', '2027-01-01 21:25:55.989988', NULL),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', '2027-01-01 21:25:57.430041', NULL),
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', '2027-01-01 21:25:58.799964', '2027-01-01 21:25:58.799964');

CREATE TABLE stored_v7.log_b (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("id");
INSERT INTO stored_v7.log_b VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', '2027-01-01 21:25:56.038377', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', '2027-01-01 21:25:56.038377', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', '2027-01-01 21:25:56.038377', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', '2027-01-01 21:25:56.038377', NULL),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', '2027-01-01 21:25:57.554316', NULL),
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', '2027-01-01 21:25:58.774383', '2027-01-01 21:25:58.774383');

CREATE TABLE stored_v7.orders (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("id");
INSERT INTO stored_v7.orders VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', '2027-01-01 21:25:54.882116', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', '2027-01-01 21:25:54.882116', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', '2027-01-01 21:25:54.882116', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', '2027-01-01 21:25:54.882116', NULL),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', '2027-01-01 21:25:57.210315', NULL);

CREATE TABLE stored_v7.orders_deleted (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("_rowferry_deleted_at");
INSERT INTO stored_v7.orders_deleted VALUES
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', '2027-01-01 21:25:58.384699');

CREATE TABLE stored_v7.orders_history (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_valid_from" TIMESTAMP,
    "_rowferry_valid_to" TIMESTAMP,
    "_rowferry_version" BIGINT,
    "_rowferry_gap_before" BOOLEAN,
    "_rowferry_gap_after" BOOLEAN
) DISTKEY ("id") SORTKEY ("_rowferry_valid_to");
INSERT INTO stored_v7.orders_history VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', '2027-01-01 21:25:54.882116', NULL, 1, TRUE, FALSE),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', '2027-01-01 21:25:54.882116', NULL, 1, TRUE, FALSE),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', '2027-01-01 21:25:54.882116', NULL, 1, TRUE, FALSE),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', '2027-01-01 21:25:54.882116', NULL, 1, TRUE, FALSE),
    (3, 'v3', 'note 3', '2026-01-03 12:00:00', '2027-01-01 21:25:54.882116', '2027-01-01 21:25:57.210315', 1, TRUE, TRUE),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', '2027-01-01 21:25:57.210315', NULL, 2, TRUE, FALSE),
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', '2027-01-01 21:25:54.882116', '2027-01-01 21:25:58.530869', 1, TRUE, TRUE);

CREATE TABLE stored_v7.payments (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("id");
INSERT INTO stored_v7.payments VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', '2027-01-01 21:25:55.352484', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', '2027-01-01 21:25:55.352484', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', '2027-01-01 21:25:55.352484', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', '2027-01-01 21:25:55.352484', NULL),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', '2027-01-01 21:25:57.249598', NULL);

CREATE TABLE stored_v7.payments_deleted (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("_rowferry_deleted_at");
INSERT INTO stored_v7.payments_deleted VALUES
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', '2027-01-01 21:25:57.249599');

CREATE TABLE stored_v7.payments_history (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_valid_from" TIMESTAMP,
    "_rowferry_valid_to" TIMESTAMP,
    "_rowferry_version" BIGINT,
    "_rowferry_gap_before" BOOLEAN,
    "_rowferry_gap_after" BOOLEAN
) DISTKEY ("id") SORTKEY ("_rowferry_valid_to");
INSERT INTO stored_v7.payments_history VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', '2027-01-01 21:25:55.355015', NULL, 1, TRUE, FALSE),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', '2027-01-01 21:25:55.355015', NULL, 1, TRUE, FALSE),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', '2027-01-01 21:25:55.355015', NULL, 1, TRUE, FALSE),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', '2027-01-01 21:25:55.355015', NULL, 1, TRUE, FALSE),
    (3, 'v3', 'note 3', '2026-01-03 12:00:00', '2027-01-01 21:25:55.355015', '2027-01-01 21:25:56.000007', 1, TRUE, FALSE),
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', '2027-01-01 21:25:55.355015', '2027-01-01 21:25:56.000006', 1, TRUE, FALSE),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', '2027-01-01 21:25:56.000007', NULL, 2, FALSE, FALSE);

CREATE TABLE stored_v7.people (
    "id" INTEGER,
    "v" VARCHAR(64),
    "upd" TIMESTAMP,
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("id");
INSERT INTO stored_v7.people VALUES
    (1, '704f483e138069847c33956c801d9cd4a7869816144aaf384eb5a365fd83fafb', '2026-01-01 12:00:00', '2027-01-01 21:25:55.352484', NULL),
    (5, '0a7bc0cb2ed72ba92a5e30790a3f86f019e3839b30d5596fd564b65e6db179ba', '2026-01-05 12:00:00', '2027-01-01 21:25:55.352484', NULL),
    (6, 'b8cac2c27eff09588a240fb94f76d778c6aa9f6f73ba0747b623daa02196453c', '2026-01-06 12:00:00', '2027-01-01 21:25:55.352484', NULL),
    (3, '088cefed6de259803e8a36dd22482ba400d0ff7e90d896ba1e398253d88bfa7a', '2026-01-06 13:00:00', '2027-01-01 21:25:57.249598', NULL);

CREATE TABLE stored_v7.people_deleted (
    "id" INTEGER,
    "v" VARCHAR(64),
    "upd" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("_rowferry_deleted_at");
INSERT INTO stored_v7.people_deleted VALUES
    (2, '497f49a055a787e02197f92d8a08b51c02085b4b9ed552c9900cab8409552154', '2026-01-02 12:00:00', '2027-01-01 21:25:57.249599');

CREATE TABLE stored_v7.visits (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_source" VARCHAR(1024),
    "_rowferry_read_at" TIMESTAMP,
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("_rowferry_source", "id");
INSERT INTO stored_v7.visits VALUES
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.537085', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.537085', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.537085', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:56.537085', NULL),
    (1, 'v1', 'note 1', '2026-01-01 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.537085', NULL),
    (4, 'v4', 'note 4', '2026-01-04 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.537085', NULL),
    (5, 'v5', 'note 5', '2026-01-05 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.537085', NULL),
    (6, 'v6', 'note 6', '2026-01-06 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:56.537085', NULL),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:57.880582', NULL),
    (3, 'second', 'note 3', '2026-01-06 13:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:57.880582', NULL);

CREATE TABLE stored_v7.visits_deleted (
    "id" INTEGER,
    "v" VARCHAR(80),
    "note" VARCHAR(80),
    "upd" TIMESTAMP,
    "_rowferry_source" VARCHAR(1024),
    "_rowferry_deleted_at" TIMESTAMP
) DISTKEY ("id") SORTKEY ("_rowferry_deleted_at");
INSERT INTO stored_v7.visits_deleted VALUES
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', 'mysql_default/stored_v7_a', '2027-01-01 21:25:57.880583'),
    (2, 'v2', 'note 2', '2026-01-02 12:00:00', 'mysql_default/stored_v7_b', '2027-01-01 21:25:57.880583');
