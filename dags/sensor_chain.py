"""The steps of sensor_etl as three DAGs. Each triggers the next, with the path of its file in `conf`."""

from airflow.sdk import DAG

from rowferry.producers import tasks

with DAG(
    "sensor_extract",
    description="Sensor chain, step 1 of 3: writes a day's temperature readings as JSON",
    doc_md="Simulates the day's readings, or takes them from `ROWFERRY_READINGS_FILE`, and starts `sensor_transform` "
    "with the file. The chain does the same as `sensor_etl`, so you need only one of the two.",
    **tasks.DAILY,
):
    tasks.hand_over(tasks.extract_readings(), to="sensor_transform")

with DAG(
    "sensor_transform",
    description="Sensor chain, step 2 of 3: drops faulty readings, and adds Fahrenheit",
    doc_md="Keeps the readings below 100 °C, writes them as CSV, and starts `sensor_load`. `sensor_extract` starts "
    "this DAG; trigger it yourself to repeat a day.",
    params=tasks.FILE_TO_TAKE,
    **tasks.TRIGGERED,
):
    tasks.hand_over(tasks.transform_readings(), to="sensor_load")

with DAG(
    "sensor_load",
    description="Sensor chain, step 3 of 3: loads the readings into prod.sensor_readings",
    doc_md="Stores a day's CSV file as that day's rows, in one transaction. `sensor_transform` starts this DAG; "
    "trigger it yourself to repeat a day.",
    params=tasks.FILE_TO_TAKE,
    **tasks.TRIGGERED,
):
    tasks.create_sensor_table() >> tasks.load_readings()
