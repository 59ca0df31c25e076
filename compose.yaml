# Two replicas on one PostgreSQL. See docs/operations.md.
x-replica: &replica
  build: .
  restart: unless-stopped
  stop_grace_period: 40s  # Requests in flight have 30 s to finish, and the default is 10.
  environment:
    CLUSTERBOOK_DATABASE_URL: postgresql://clusterbook@postgres/clusterbook
    CLUSTERBOOK_ADMIN_TOKEN: ${CLUSTERBOOK_ADMIN_TOKEN:?set it to 20 or more random characters}
    PGPASSWORD: ${POSTGRES_PASSWORD:?set a database password}
  depends_on:
    postgres:
      condition: service_healthy

services:
  replica-a:
    <<: *replica
    ports: ["127.0.0.1:8422:8422"]
  replica-b:
    <<: *replica
    ports: ["127.0.0.1:8423:8422"]
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: clusterbook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a database password}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "clusterbook"]
      interval: 2s
      retries: 30

volumes:
  postgres:
