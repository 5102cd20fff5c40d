#!/bin/bash
# usage: unshare --pid supervise.sh COMMAND...
# Starts COMMAND as PID 1 of the new namespace, passes signals on to it, and exits as it does.
# `unshare --fork` would hold TERM and INT back.

# A shell starts its background jobs with INT and QUIT ignored and without stdin.
env --default-signal=INT,QUIT setpriv --pdeathsig KILL "$@" <&0 &
child=$!

for signal in HUP INT QUIT TERM USR1 USR2; do
    # shellcheck disable=SC2064 # each trap keeps its own signal
    trap "interrupted=1; kill -$signal $child" "$signal"
done 2>/dev/null

while :; do
    interrupted=
    wait "$child" 2>/dev/null
    status=$?
    [[ $interrupted ]] || exit "$status"
done
