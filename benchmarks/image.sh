#!/usr/bin/env bash
# Builds the image with buildah, and times the main job in it under a stranger's uid.
# Needs root. Without BASE it needs no registry: it makes a Debian base with debootstrap and copies
# in the host's Python 3.15 ($PYTHON), which must have a prefix of its own, as uv's and pyenv's do.
set -euo pipefail
cd "$(dirname "$0")/.."

export BUILDAH_ISOLATION=chroot
scratch=$(mktemp -d)
container=hyperntm-check-$$
trap 'buildah rm "$container" &>/dev/null; rm -rf "$scratch"' EXIT

if [[ -z ${BASE:-} ]]; then
    python=$(realpath "$(command -v "${PYTHON:-python3}")")
    prefix=$("$python" -c 'import sys; print(sys.base_prefix)')
    if [[ $prefix == /usr ]]; then
        echo "Cannot copy a Python whose prefix is /usr; set PYTHON or BASE." >&2
        exit 1
    fi
    BASE=localhost/hyperntm-base:$("$python" -c 'import platform; print(platform.python_version())')
    if ! buildah inspect --type=image "$BASE" &>/dev/null; then
        # The libraries that the standard library's extension modules link to.
        libraries=ca-certificates,libbz2-1.0,libexpat1,libffi8,liblzma5,libsqlite3-0,libssl3,libuuid1
        debootstrap --variant=minbase --include=$libraries bookworm "$scratch/base" >/dev/null
        chmod a+x "$scratch/base/root" # the prefix may be in that directory
        buildah from --name="$container" scratch
        buildah add --quiet "$container" "$scratch/base" /
        buildah add --quiet "$container" "$prefix" "$prefix"
        buildah config --env=PATH="/usr/local/sbin:/usr/local/bin:$prefix/bin:/usr/sbin:/usr/bin" "$container"
        buildah commit --quiet --rm "$container" "$BASE"
    fi
fi

# A package mirror may have a certificate that only this machine trusts.
printf '[global]\ncert = /run/ca.crt\n' >"$scratch/pip.conf"
buildah build --tag=hyperntm --build-arg=BASE="$BASE" \
    --volume="${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}:/run/ca.crt:ro" \
    --volume="$scratch/pip.conf:/etc/pip.conf:ro" .

buildah from --name="$container" localhost/hyperntm
mkdir "$scratch/empty"
inside() { # With /tmp read-only, this uid can write only to /data and /dev/shm.
    buildah run --user=12345:12345 --volume="$scratch/empty:/tmp:ro" "$container" -- "$@"
}

inside env NUMBA_DEBUG_CACHE=1 hyperntm run --store=/data/main >"$scratch/log"
grep --invert-match '^\[cache\]' "$scratch/log"
if ! grep --quiet 'data loaded' "$scratch/log" || grep 'data saved' "$scratch/log"; then
    echo "The image compiled kernels." >&2
    exit 1
fi
echo "No kernel was compiled. Whole runs of one generation, each in an empty store (target: 3 s):"
for seed in 1 2 3 4 5; do
    inside bash -c "TIMEFORMAT='%R s, of which CPU %U + %S'; mkdir $seed; cd $seed
        time hyperntm run --generations=1 --seed=$seed &>/dev/null"
done

echo "Users' own tasks, added as docs/image.md says:"
buildah copy --quiet "$container" examples/reverse.py examples/cue.py /tasks/
for task in reverse.py:Reverse cue.py:Cue; do
    inside hyperntm run --task="/tasks/$task" --store=/data/tasks
done
inside hyperntm run --env=CartPole-v1 --store=/data/tasks
inside hyperntm report --store=/data/tasks --task=/tasks/reverse.py:Reverse --task=/tasks/cue.py:Cue
