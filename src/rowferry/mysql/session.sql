-- Whatever the server's or the login's defaults are, a session reads every row, exactly as it is stored.
-- rowferry's own `timeout` takes the place of the server's time limits. Only MariaDB reads the comment that begins with
-- M!, and only MySQL the one with a version.
SET SESSION
    sql_mode = %s,
    time_zone = '+00:00',
    sql_select_limit = 18446744073709551615,
    sql_big_selects = 1,
    sql_auto_is_null = 0,
    sql_buffer_result = 0,
    sql_quote_show_create = 1,
    completion_type = 'NO_CHAIN',
    wait_timeout = CAST(GREATEST(@@wait_timeout, 28800) AS UNSIGNED),
    net_write_timeout = CAST(GREATEST(@@net_write_timeout, 600) AS UNSIGNED),
    max_sort_length = CAST(GREATEST(@@max_sort_length, 3072) AS UNSIGNED),
    sort_buffer_size = CAST(GREATEST(@@sort_buffer_size, 262144) AS UNSIGNED),
    group_concat_max_len = CAST(GREATEST(@@group_concat_max_len, 1048576) AS UNSIGNED)
    /*M! , max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0,
        max_recursive_iterations = 4294967295 */
    /*!80000 , max_execution_time = 0 */
