#!/bin/sh
# Runs a command as root of a user namespace that maps only the ids below 2000, or those of ID_MAP.
set -e
cd "$(mktemp -d)"
mkfifo entered mapped
unshare --user sh -c 'echo >entered; read -r _ <mapped; cd /; exec "$@"' sh "$@" &
read -r _ <entered
for map in uid_map gid_map; do
    # The kernel takes a map in one write.
    echo "${ID_MAP:-0 0 2000}" >map
    cat map >"/proc/$!/$map"
done
echo >mapped
wait $!
