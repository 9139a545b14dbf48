# docs/image.md describes the arguments. BASE may be any Debian whose python3 is 3.15 or later.
ARG BASE=docker.io/library/python:3.15.2-slim-trixie@sha256:65a65fc7b30b06cb6df4930fd4650697cb23f4c2698ab81fc87e4b031bc36928
# Bytecode that goes by file times would be stale, as layers round them, and a job cannot renew it.
ARG BYTECODE="-m compileall -f -q -j0 -x /tests?/ --invalidation-mode unchecked-hash"

FROM $BASE AS python
RUN python3 -c 'import sys; sys.version_info >= (3, 15) or sys.exit("BASE needs Python 3.15")'
ARG BYTECODE
RUN python3 $BYTECODE "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

FROM python AS build
ARG BYTECODE
ARG REQUIREMENTS=requirements.txt
COPY infra/$REQUIREMENTS /src/requirements.txt
RUN python3 -m venv /opt/hyperntm \
    && /opt/hyperntm/bin/pip install --no-cache-dir --no-compile --require-hashes \
    --requirement /src/requirements.txt \
    && python3 $BYTECODE /opt/hyperntm/lib
COPY pyproject.toml README.md LICENSE /src/
COPY core /src/core
COPY job /src/job
COPY migrations /src/migrations
RUN /opt/hyperntm/bin/pip install --no-cache-dir --no-deps /src \
    && python3 $BYTECODE /opt/hyperntm/lib/*/site-packages/hyperntm*
COPY infra/image/compile-kernels /src/
RUN /src/compile-kernels

FROM python
COPY --from=build /opt/hyperntm /opt/hyperntm
COPY infra/image/hyperntm /usr/local/bin/
RUN install --directory --mode=1777 /data
WORKDIR /data
USER 65532:65532
ENTRYPOINT ["hyperntm"]
CMD ["--help"]
