# Airflow with a local MySQL, S3 and Redshift stand-in. See docs/compose.md.
name: rowferry

x-checked: &checked
  interval: 15s
  timeout: 30s
  retries: 5
  start_period: 2m

x-airflow: &airflow
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - .env.sandbox
    - {path: .env, required: false}
  environment:
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://airflow:airflow@postgres:5432/airflow
    AIRFLOW__CELERY__BROKER_URL: redis://redis:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: "4"
    AIRFLOW__CORE__PARALLELISM: "8"
    AIRFLOW__CORE__LOAD_EXAMPLES: "False"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin # user and role; Airflow makes up the password
    AIRFLOW__API__BASE_URL: http://127.0.0.1:8080
  volumes:
    # The home is shared for the logs, and for the keys that `migrate` generates into airflow.cfg.
    - airflow-home:/opt/airflow
    - ./dags:/opt/airflow/dags:ro
  depends_on: &ready
    migrate: {condition: service_completed_successfully}
    mysql: {condition: service_healthy}
    redshift: {condition: service_healthy}

x-runs-tasks: &runs-tasks
  <<: *ready
  api-server: {condition: service_healthy}

services:
  migrate:
    <<: *airflow
    command: [airflow, db, migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command: [airflow, api-server]
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *checked
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/api/v2/monitor/health"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    depends_on: *runs-tasks
    healthcheck:
      <<: *checked
      test: [CMD, airflow, jobs, check, --local, --job-type, SchedulerJob]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *checked
      test: [CMD, airflow, jobs, check, --local, --job-type, DagProcessorJob]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *checked
      test: [CMD, airflow, jobs, check, --local, --job-type, TriggererJob]

  worker:
    <<: *airflow
    profiles: [celery]
    command: [airflow, celery, worker, --skip-serve-logs]
    depends_on:
      <<: *runs-tasks
      redis: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test:
        - CMD-SHELL
        - celery --app airflow.providers.celery.executors.celery_executor.app inspect ping -d "celery@$$(hostname)"

  follow:
    <<: *airflow
    profiles: [follow]
    command: [rowferry, follow, dags/config/live.yaml, --listen, "0.0.0.0:9464"]
    ports: ["127.0.0.1:9464:9464"]
    stop_grace_period: 90s
    healthcheck:
      <<: *checked
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9464/livez"]

  redis:
    image: redis:7.2.7-bookworm
    profiles: [celery]
    restart: unless-stopped
    healthcheck:
      <<: *checked
      test: [CMD, redis-cli, ping]

  postgres: # Airflow's own database
    image: postgres:15.13-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: airflow
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: &postgres-answers
      <<: *checked
      test: [CMD, pg_isready, --host=127.0.0.1] # by TCP, which the image's set-up server does not offer

  mysql:
    image: mysql:8.4.5
    command:
      - --log-bin=binlog
      - --binlog-format=ROW
      - --binlog-row-metadata=FULL
      - --gtid-mode=ON
      - --enforce-gtid-consistency=ON
    restart: unless-stopped
    environment:
      MYSQL_ROOT_PASSWORD: sandbox
    ports: ["127.0.0.1:3306:3306"]
    volumes: ["mysql:/var/lib/mysql"]
    healthcheck:
      <<: *checked
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --user=root, --password=sandbox]

  s3:
    build: .
    init: true
    restart: unless-stopped
    command: [moto_server, --host=0.0.0.0, --port=5000]
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      <<: *checked
      # This also creates the bucket, which moto forgets when it stops.
      test: [CMD, curl, --fail, --silent, --request, PUT, --data, "", "http://127.0.0.1:5000/rowferry-local"]

  redshift:
    build: .
    restart: unless-stopped
    command:
      - python
      - -m
      - rowferry.sandbox.standin
      - --host=0.0.0.0
      - --port=5439
      - --postgres-host=redshift-data
      - --postgres-port=5432
      - --postgres-user=rowferry
      - --s3-endpoint=http://s3:5000
    environment:
      PGPASSWORD: sandbox
    ports: ["127.0.0.1:5439:5439"]
    depends_on:
      redshift-data: {condition: service_healthy}
      s3: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 5439))"]

  redshift-data: # behind the stand-in
    image: postgres:15.13-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: rowferry
      POSTGRES_PASSWORD: sandbox
      POSTGRES_HOST_AUTH_METHOD: md5
      POSTGRES_INITDB_ARGS: --auth-host=md5
    volumes: ["redshift:/var/lib/postgresql/data"]
    healthcheck: *postgres-answers

volumes:
  airflow-home:
  mysql:
  postgres:
  redshift:
