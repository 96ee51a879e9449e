"""Loads a day of temperature readings into prod.sensor_readings."""

from airflow.sdk import DAG

from rowferry.producers import tasks

with DAG(
    "sensor_etl",
    description=__doc__,
    doc_md="Simulates the day's readings, or takes them from `ROWFERRY_READINGS_FILE`. It keeps those below 100 °C, "
    "adds Fahrenheit, and stores them as that day's rows of `prod.sensor_readings`.",
    **tasks.DAILY,
):
    extracted = tasks.create_sensor_table() >> tasks.extract_readings()
    tasks.load_readings(tasks.transform_readings(extracted))
