"""The page in Airflow's web UI that shows the status of every table."""
