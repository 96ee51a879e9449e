# Alerts on `rowferry follow --listen`, for a scrape job named rowferry. See docs/service.md.
groups:
  - name: rowferry
    rules:
      - alert: RowferryNotAtWork # a follower that is down can send no alert of its own
        expr: absent(rowferry_standby{job="rowferry"} == 0)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No follower is at work.}

      - alert: RowferryFollowerDown
        expr: up{job="rowferry"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The follower at {{ $labels.instance }} does not answer."}

      - alert: RowferryTableNotCurrent
        expr: rowferry_state{state=~"failed|overdue|differs"} > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.schema }}.{{ $labels.table }} is {{ $labels.state }}. /healthz says why."}

      - alert: RowferryTableNotCopied
        expr: rowferry_state{state=~"never loaded|waiting|vanished|unknown"} > 0
        for: 6h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.schema }}.{{ $labels.table }} is {{ $labels.state }}. /healthz says why."}

      - alert: RowferryLogExpires
        expr: rowferry_log_expires_at_seconds - time() < 12 * 3600
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "MySQL will soon purge the log that {{ $labels.schema }}.{{ $labels.table }} needs."}

      - alert: RowferryConfigBroken
        expr: rowferry_config_broken == 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The follower at {{ $labels.instance }} has refused an edit, and could not start again."}
