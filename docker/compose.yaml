# A whole lab on one server. Copy example.env to .env and fill it in: no secret has a default.
name: captionlab

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  logging:
    driver: local # which rotates

x-addresses: &addresses
  DATABASE_URL: postgresql://captionlab:${DATABASE_PASSWORD:?set it in .env}@database/captionlab
  BROKER_URL: redis://:${BROKER_PASSWORD:?set it in .env}@broker:6379/0
  STORAGE_URL: ${STORAGE_URL:-}
  CAPTIONLAB_LOG_LEVEL: info

x-worker: &worker
  <<: *service
  image: captionlab-worker
  pull_policy: never
  build: {context: .., dockerfile: docker/Dockerfile, target: worker}
  init: true
  environment: *addresses
  stop_grace_period: 30s
  depends_on:
    web: {condition: service_healthy} # which has then migrated the database

services:
  database:
    <<: *service
    image: postgres:18
    user: postgres
    command: [postgres, -c, max_connections=200, -c, shared_buffers=256MB, -c, work_mem=32MB, -c, max_wal_size=2GB,
              -c, random_page_cost=1.1, -c, jit=off]
    environment:
      POSTGRES_USER: captionlab
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in .env}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --locale-provider=builtin --builtin-locale=C.UTF-8
    shm_size: 1gb
    volumes: ["database:/var/lib/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, captionlab]
      interval: 5s
      start_period: 5m

  # It keeps nothing: jobs live in the database.
  broker:
    <<: *service
    image: valkey/valkey:9
    user: valkey
    # The password goes by standard input, since anyone on the host can list a process's arguments.
    command:
      - sh
      - -c
      - |
        exec valkey-server --save "" - <<END
        requirepass $$REDISCLI_AUTH
        END
    environment:
      REDISCLI_AUTH: ${BROKER_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]
      interval: 5s

  web:
    <<: *service
    image: captionlab-web
    pull_policy: never
    build: {context: .., dockerfile: docker/Dockerfile, target: web}
    hostname: web
    init: true
    environment:
      <<: *addresses
      CAPTIONLAB_PUBLIC_URL: ${CAPTIONLAB_PUBLIC_URL:?set it in .env}
      # Docker's networks. The port is not published, so the proxy is the only way in.
      CAPTIONLAB_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    volumes: ["web:/data", "files:/data/files"]
    depends_on:
      database: {condition: service_healthy}
      broker: {condition: service_healthy}

  worker:
    <<: *worker
    hostname: worker
    volumes: ["worker:/data", "files:/data/files", "models:/cache"]

  # With `--profile gpu`. The other worker then leaves the `gpu` queue to this one.
  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: captionlab-gpu-worker
    hostname: gpu-worker
    command: [captionlab, worker, --queues, gpu]
    shm_size: 2gb
    volumes: ["gpu-worker:/data", "files:/data/files", "models:/cache"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  proxy:
    <<: *service
    image: captionlab-proxy
    pull_policy: never
    build: {context: .., dockerfile: docker/Dockerfile, target: proxy}
    cap_add: [NET_BIND_SERVICE]
    environment:
      CAPTIONLAB_PUBLIC_URL: ${CAPTIONLAB_PUBLIC_URL:?set it in .env}
      CAPTIONLAB_TLS: ${CAPTIONLAB_TLS:?set it in .env}
      CAPTIONLAB_UPSTREAM: web:8000
    # IPv4 only: Docker would hand on every IPv6 visitor under one address of its own.
    ports: ["0.0.0.0:80:80", "0.0.0.0:443:443"]
    volumes: ["certificates:/data"]
    depends_on:
      web: {condition: service_healthy}

volumes:
  database:
  files:
  web:
  worker:
  gpu-worker:
  models:
  certificates:
