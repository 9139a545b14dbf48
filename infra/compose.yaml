# SeaweedFS, PostgreSQL and a worker on one machine. See docs/one-machine.md.
name: hyperntm

x-password: &password ${HYPERNTM_PASSWORD:?choose a password of 8 or more letters and digits}

services:
  store:
    image: docker.io/chrislusf/seaweedfs:4.48@sha256:4e61d15fd35994cb1e43e1e553dff106794841fd9a99ade2fc8c8bfce4d7872d
    # Only S3 checks credentials, so the other components listen on the container's loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=9000
    environment:
      AWS_ACCESS_KEY_ID: hyperntm
      AWS_SECRET_ACCESS_KEY: *password
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["seaweedfs:/data"]
    healthcheck:
      # A directory under /buckets is a bucket. The check creates it if it is missing.
      test: >-
        curl -fs http://127.0.0.1:9000/healthz &&
        { curl -fs http://127.0.0.1:8888/buckets/hyperntm/ ||
        curl -fs -X POST http://127.0.0.1:8888/buckets/hyperntm/; }
      interval: 2s
      retries: 30

  postgres:
    image: docker.io/library/postgres:15-bookworm
    environment:
      POSTGRES_USER: hyperntm
      POSTGRES_PASSWORD: *password
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1], interval: 2s, retries: 30}

  worker:
    build: ..
    command: [study, run, quick]
    depends_on:
      store: {condition: service_healthy}
      postgres: {condition: service_healthy}
    environment:
      HYPERNTM_STORE: s3://hyperntm
      HYPERNTM_DB: postgresql+psycopg://hyperntm@postgres/hyperntm
      PGPASSWORD: *password
      AWS_ENDPOINT_URL_S3: http://store:9000
      AWS_ACCESS_KEY_ID: hyperntm
      AWS_SECRET_ACCESS_KEY: *password
    read_only: true
    tmpfs: [/tmp]

volumes:
  seaweedfs:
  database:
