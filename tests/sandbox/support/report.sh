#!/bin/sh
# Stands in for a server: prints who it is and its variables, as NAME=VALUE lines.
echo "uid=$(id -u)"
echo "gid=$(id -g)"
echo "pid=$$"
echo "parent=$PPID"
echo "umask=$(umask)"
sed -n 's/^Groups:\s*/groups=/p; s/^\(Cap...\):\s*0*\(.\)/\1=\2/p' /proc/$$/status
env
for folder in "$HOME" "${TMPDIR:-/tmp}" "$MIOPEN_USER_DB_PATH" "$MIOPEN_CUSTOM_CACHE_DIR" "$@"; do
    [ -d "$folder" ] && [ -w "$folder" ] || unwritable="$unwritable $folder"
done
echo "unwritable=${unwritable# }"
