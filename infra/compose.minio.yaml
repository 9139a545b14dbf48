# Replaces SeaweedFS in compose.yaml with MinIO. See docs/one-machine.md.
services:
  store:
    image: ${HYPERNTM_MINIO_IMAGE:?name a MinIO image that you can pull or have built}
    # A directory at the top of MinIO's disk is a bucket.
    entrypoint: [sh, -c]
    command: [mkdir -p /data/hyperntm && exec minio server /data]
    environment:
      MINIO_ROOT_USER: hyperntm
      MINIO_ROOT_PASSWORD: ${HYPERNTM_PASSWORD}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    volumes: ["store:/data"]
    healthcheck: {test: [CMD, mc, ready, local]}

volumes:
  store:
