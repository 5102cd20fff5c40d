#!/bin/sh
# What people use today between tini and gosu, written to start as few programs as it can.
set -e
volume=/app/data/peer
[ -n "${HSA_OVERRIDE_GFX_VERSION-}" ] || unset HSA_OVERRIDE_GFX_VERSION
GPU_GROUPS=$(stat -c %g /dev/kfd /dev/dri/renderD*)
export GPU_GROUPS MIOPEN_USER_DB_PATH=$volume/db MIOPEN_CUSTOM_CACHE_DIR=$volume/kernels MIOPEN_FIND_MODE=FAST
[ -d "$MIOPEN_USER_DB_PATH" ] || mkdir -p "$MIOPEN_USER_DB_PATH" "$MIOPEN_CUSTOM_CACHE_DIR"
chown -R voicebox: "$volume"
exec /peers/gosu voicebox "$@"
