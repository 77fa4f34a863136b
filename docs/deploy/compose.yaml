# hitl on PostgreSQL, on this machine's 127.0.0.1:8000. It reads two secrets from a .env file beside it.
name: hitl

services:
  hitl:
    build:
      context: ../..
      dockerfile: docs/deploy/Dockerfile
    command: [serve, --host, 0.0.0.0, --processes, "2"]
    environment:
      HITL_SECRET_KEY: ${HITL_SECRET_KEY:?set it in .env}
      HITL_BASE_URL: ${HITL_BASE_URL:-http://127.0.0.1:8000}
    # DATABASE_URL is in compose.env, so that .env can replace it and a stray one in the shell cannot.
    env_file: [compose.env, .env]
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      database:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      start_period: 60s
    init: true
    restart: unless-stopped
    stop_grace_period: 40s

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: hitl
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, hitl]
      interval: 3s
      retries: 20
    restart: unless-stopped

volumes:
  database:
