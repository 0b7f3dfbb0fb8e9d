# Portbot for a team, on one host: `docker compose up --detach`, then open http://127.0.0.1:8087,
# and sign in with what `docker compose exec server cat /secrets/server/admin-token` prints.
# It serves the demo until PORTBOT_CONFIG_DIR names a folder with your portbot.toml. See docs/containers.md.

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile
  args:
    DEBIAN_IMAGE: ${PORTBOT_DEBIAN_IMAGE:-debian:trixie-slim}
    RUST_IMAGE: ${PORTBOT_RUST_IMAGE:-rust:1.95-bookworm}
    PREBUILT: ${PORTBOT_PREBUILT:-}
    PACKAGES: ${PORTBOT_WORKER_PACKAGES:-gcc-i686-linux-gnu libc6-dev-i386-cross gcc-powerpc64-linux-gnu libc6-dev-ppc64-cross}

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  read_only: true
  tmpfs: [/tmp]
  restart: unless-stopped

services:
  # Generates the secrets and writes the demo, then exits.
  first-start:
    <<: *confined
    build: { <<: *build, target: server }
    entrypoint: [first-start]
    restart: "no"
    healthcheck: { disable: true }
    network_mode: none
    volumes:
      - database-password:/secrets/database
      - server-secrets:/secrets/server
      - worker-token:/secrets/worker
      - demo:/demo

  database:
    <<: *confined
    image: ${PORTBOT_POSTGRES_IMAGE:-postgres:17-bookworm}
    user: postgres
    environment:
      POSTGRES_USER: portbot
      POSTGRES_PASSWORD_FILE: /secrets/database/password
    tmpfs: [/tmp, "/run/postgresql:mode=1777"]
    shm_size: 256m
    volumes:
      - database:/var/lib/postgresql/data
      - database-password:/secrets/database:ro
    networks: [database]
    healthcheck:
      # Over TCP, since the image first runs a temporary server on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=portbot]
      interval: 5s
      start_period: 2m
    stop_grace_period: 1m
    depends_on:
      first-start: { condition: service_completed_successfully }

  server:
    <<: *confined
    build: { <<: *build, target: server }
    deploy:
      replicas: ${PORTBOT_SERVERS:-1}
    command: serve ${PORTBOT_SERVE_OPTIONS:-}
    environment:
      PORTBOT_DATABASE_FILE: /secrets/server/database-url
      PORTBOT_ADMIN_TOKEN_FILE: /secrets/server/admin-token
      PORTBOT_WORKER_TOKEN_FILE: /secrets/worker/token
      # For `docker compose exec server portbot ...`.
      PORTBOT_TOKEN_FILE: /secrets/server/admin-token
    volumes:
      - ${PORTBOT_CONFIG_DIR:-demo}:/etc/portbot:ro
      - server-secrets:/secrets/server:ro
      - worker-token:/secrets/worker:ro
      # The git mirrors. A volume with no name is each replica's own.
      - /var/lib/portbot
    networks: [database, servers]
    depends_on:
      database: { condition: service_healthy }

  # Holds the one published port, so that servers can come and go.
  gateway:
    <<: *confined
    build: { <<: *build, target: gateway }
    environment:
      PORTBOT_HOSTS: ${PORTBOT_HOSTS:-localhost}
    ports: ["${PORTBOT_PUBLISH_ADDRESS:-127.0.0.1}:${PORTBOT_PUBLISH_PORT:-8087}:8087"]
    networks: [servers, workers]
    depends_on: [server]

  worker:
    <<: *confined
    build: { <<: *build, target: worker }
    deploy:
      replicas: ${PORTBOT_WORKERS:-2}
    environment:
      PORTBOT_SERVER: http://gateway:8087
      PORTBOT_TOKEN_FILE: /secrets/worker/token
      PORTBOT_WORKER_SLOTS: ${PORTBOT_WORKER_SLOTS:-1}
    # The sandbox makes a user namespace and mounts in it, which Docker's own two profiles forbid.
    security_opt:
      - no-new-privileges:true
      - seccomp=deploy/worker-seccomp.json
      - apparmor=${PORTBOT_WORKER_APPARMOR:-unconfined}
    volumes:
      - worker-token:/secrets/worker:ro
      # The build trees and caches, each replica's own.
      - /var/lib/portbot
    networks: [workers]
    # A worker that is told to stop finishes its jobs first.
    stop_grace_period: ${PORTBOT_WORKER_DRAIN:-10m}
    depends_on: [gateway]

networks:
  database: { internal: true }
  servers: {}
  workers: {}

volumes:
  database: {}
  database-password: {}
  server-secrets: {}
  worker-token: {}
  demo: {}
