# Baton with the library example: the console at http://127.0.0.1:8080/console, traces at http://127.0.0.1:16686.
# `docker compose logs tenant` shows the admin key.
name: baton

# Only this project's containers can reach Postgres. Set the variable before the first start to use your own.
x-password: &password ${POSTGRES_PASSWORD:-trial-only}

x-database: &database
  DATABASE_URL: postgres://baton@postgres/baton
  PGPASSWORD: *password

x-baton: &baton
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["keys:/keys:ro"]

services:
  # Makes the keys at the first start, and keeps them. BATON_MASTER_KEY and BATON_API_KEY win over them when set.
  keys:
    image: postgres:17
    entrypoint: [sh, /make-keys.sh, /keys]
    network_mode: none
    volumes: ["keys:/keys", "./deploy/compose/make-keys.sh:/make-keys.sh:ro"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: baton
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which stays closed until the database is initialised.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, baton]
      interval: 2s
      retries: 30

  migrate:
    <<: *baton
    command: [migrate]
    environment: *database
    depends_on:
      keys: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}

  tenant:
    <<: *baton
    command: [tenant, create, trial]
    environment:
      <<: *database
      BATON_TENANT_KEY: ${BATON_API_KEY:-}
      BATON_TENANT_KEY_FILE: /keys/admin-key
    depends_on:
      migrate: {condition: service_completed_successfully}

  baton:
    <<: *baton
    environment:
      <<: *database
      BATON_MASTER_KEY: ${BATON_MASTER_KEY:-}
      BATON_MASTER_KEY_FILE: /keys/master-key
      BATON_MODEL: ${BATON_MODEL:-}
      BATON_MODEL_URL: ${BATON_MODEL_URL:-}
      BATON_MODEL_API_KEY: ${BATON_MODEL_API_KEY:-}
      BATON_ALLOW_OUTBOUND: ${BATON_ALLOW_OUTBOUND:-}
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
    ports: ["127.0.0.1:8080:8080"]
    # Baton waits 25 seconds for running turns, and takes up to 4 more to stop.
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, baton, ready]
      interval: 5s
      retries: 12
    depends_on:
      tenant: {condition: service_completed_successfully}
      jaeger: {condition: service_started}

  deploy:
    <<: *baton
    command: [deploy, /project]
    environment:
      BATON_URL: http://baton:8080
      BATON_API_KEY: ${BATON_API_KEY:-}
      BATON_API_KEY_FILE: /keys/admin-key
    volumes: ["keys:/keys:ro", "./examples/library:/project:ro"]
    depends_on:
      baton: {condition: service_healthy}

  jaeger:
    image: jaegertracing/jaeger:2.15.0
    ports: ["127.0.0.1:16686:16686"]

volumes:
  keys:
  postgres:
