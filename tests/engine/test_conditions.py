"""Which expressions depend on their row alone."""

import pytest

from rowferry.model.conditions import influences_on


@pytest.mark.parametrize(
    "expression",
    [
        "TRUE",
        "a IN (1, 2) AND NOT (b LIKE '%@x' OR (c) = (1)) -- not (SELECT now())",
        "v = 'select now() @a' AND `select` = \"rand()\" AND now > user # @b",
        "REPLACE(a, 'x', '') = LOWER (b) AND t.current_date > 0 AND `current_date` > 0",
        "CAST(a AS DECIMAL(9, 2)) > 1 AND CONVERT(b, CHAR(3)) = _utf8mb4'a'",
        "UNIX_TIMESTAMP(at) > 5 AND DATE(at) >= '2026-01-01' - INTERVAL (1) DAY AND EXTRACT(YEAR FROM (at)) = 1",
        "j->>'$.a' = 'b' AND JSON_UNQUOTE(JSON_EXTRACT(j, '$.a')) = 'b' AND 1 MEMBER OF (j)",
        "CASE WHEN (a) THEN (b) ELSE (c) END AND COALESCE(a, b) BETWEEN (1) AND (2)",
    ],
)
def test_a_condition_on_the_row_alone_passes(expression):
    assert influences_on(expression) == ()


@pytest.mark.parametrize(
    "expression",
    [
        *("EXISTS (select 1 FROM c)", "id IN (TABLE c)", "id = ANY (WITH w AS (SELECT 1) SELECT * FROM w)"),
        *("a--(SELECT 1)", "1 /*! AND at > NOW() */", "/*M!100000 at > NOW() AND */ 1"),
        *("at > now ()", "at > NOW/**/(6)", "at > CURRENT_TIMESTAMP", "at > UTC_DATE", "at > LocalTime"),
        *("at > SYSDATE()", "d = CURDATE()", "n > UNIX_TIMESTAMP( )", "REPLACE(CURDATE(), '-', '') = d"),
        *("RAND() < 0.1", "owner = CURRENT_USER", "owner = USER()", "id > @cut", "id > @@global.server_id"),
        *("allowed(id)", "`lower`(id)", "shop.lower(id)", "id < NEXT VALUE FOR s", "id < LASTVAL(s)"),
        *("MATCH (a) AGAINST ('b')", "a = 'open"),
    ],
)
def test_any_other_is_found(expression):
    assert influences_on(expression)
