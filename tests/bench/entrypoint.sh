#!/bin/sh
# What people use today, between tini and gosu.
set -e
[ -n "${HSA_OVERRIDE_GFX_VERSION-}" ] || unset HSA_OVERRIDE_GFX_VERSION
for node in /dev/kfd /dev/dri/renderD*; do
    GPU_GROUPS="${GPU_GROUPS-} $(stat -c %g "$node")"
done
export GPU_GROUPS MIOPEN_USER_DB_PATH=/app/data/db MIOPEN_CUSTOM_CACHE_DIR=/app/data/kernels MIOPEN_FIND_MODE=FAST
mkdir -p "$MIOPEN_USER_DB_PATH" "$MIOPEN_CUSTOM_CACHE_DIR"
chown -R voicebox: /app/data
exec /peers/gosu voicebox "$@"
