# Inserts, updates and deletes from the binary log, every minute. These tables share one DAG, live-binlog.
# A run every minute keeps Redshift Serverless awake all month: see docs/lag.md.
name: live
schedule: "* * * * *"
start_date: 2026-01-01
source:
  database: prod
staging:
  bucket: ${ROWFERRY_BUCKET}
target:
  schema: raw_live
  iam_role: ${ROWFERRY_COPY_ROLE:-default}
defaults:
  mode: binlog
tables:  # history_db.cmd_usage is left out, since it has no key
  nps:
  sensor_readings:
