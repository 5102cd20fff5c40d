#!/bin/sh
# Runs a command as root of a user namespace that maps only the ids below 2000.
set -e
cd "$(mktemp -d)"
mkfifo entered mapped
unshare --user sh -c 'echo >entered; read -r _ <mapped; cd /; exec "$@"' sh "$@" &
read -r _ <entered
echo 0 0 2000 >/proc/$!/uid_map
echo 0 0 2000 >/proc/$!/gid_map
echo >mapped
wait $!
