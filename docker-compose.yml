# `docker compose up` runs one server on its embedded database. The `cluster` profile runs
# PostgreSQL, a server and workers: see docs/deployment.md.

x-credence: &credence
  build: .
  restart: unless-stopped
  stop_grace_period: 50s # requests drain, and then jobs
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings # passed on where they are set
  CREDENCE_API_KEYS:
  CREDENCE_KEEP_DATASETS_DAYS:
  CREDENCE_KEEP_JOBS_DAYS:
  CREDENCE_WORKERS:
  CREDENCE_JOB_WORKERS:
  CREDENCE_LOG_LEVEL:
  CREDENCE_MAX_QUEUE:
  CREDENCE_MAX_JOBS:
  CREDENCE_TIME_LIMIT:
  CREDENCE_JOB_TIME_LIMIT:
  CREDENCE_MAX_BODY_BYTES:
  CREDENCE_MAX_ROWS:
  CREDENCE_MAX_COLUMNS:
  CREDENCE_MAX_CELLS:
  CREDENCE_MAX_EXPANDED_BYTES:

x-node: &node
  <<: *credence
  profiles: [cluster]
  depends_on:
    postgres:
      condition: service_healthy

x-node-settings: &node-settings
  <<: *settings
  CREDENCE_DATABASE_URL: postgresql://credence@postgres/credence
  PGPASSWORD: ${POSTGRES_PASSWORD:-}

services:
  credence:
    <<: *credence
    profiles: [""] # unless a profile is chosen
    environment: *settings
    ports: ["127.0.0.1:${CREDENCE_PORT:-8000}:8000"]
    volumes: [data:/data]

  server:
    <<: *node
    environment:
      <<: *node-settings
      CREDENCE_JOB_WORKERS: 0
    ports: ["127.0.0.1:${CREDENCE_PORT:-8000}:8000"]

  worker:
    <<: *node
    command: [credence, worker]
    environment: *node-settings
    healthcheck:
      disable: true # it serves no HTTP
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: credence
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-} # it refuses to start without one
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=credence]
      interval: 2s
      retries: 30

volumes:
  data:
  postgres:
