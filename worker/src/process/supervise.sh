# shellcheck shell=sh
# Runs its arguments, and then kills every process that they left behind.
#
# The worker makes this shell a subreaper, so orphans become its children even after setsid. Its standard
# input is a pipe that closes when the worker gives up on the command, or dies.

trap : HUP INT PIPE
# The command's own shell dies of TERM at once, so give its children a moment.
trap 'sleep 0.5' TERM
exec 3<&0 </dev/null

has_children() {
    pids=
    read -r pids <"/proc/$$/task/$$/children"
    [ -n "$pids" ]
}

(
    trap '' HUP INT TERM
    read -r _ <&3
    read -r self _ </proc/self/stat
    while has_children; do
        for pid in $pids; do
            [ "$pid" = "$self" ] || kill -KILL "$pid"
        done
        sleep 0.1
    done
) >/dev/null 2>&1 &

"$@" 3<&-
status=$?

exec 2>/dev/null
kill -KILL $!
wait
rounds=0
while has_children && [ $((rounds += 1)) -le 500 ]; do
    # shellcheck disable=SC2086 # One word for each process.
    kill -KILL $pids
    sleep 0.01
done
exit $status
