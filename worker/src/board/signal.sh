# shellcheck shell=sh
# signal NAME PREFIX [SESSION]: signals the processes of the commands whose files begin with PREFIX. Fails if none is left.
# A process can leave its session, clear its variables or close its files, but seldom does all three.
signal() {
    pids=$({
        # One BusyBox needs -z to read past a NUL, and another does not have it.
        grep -lzF "PORTBOT_COMMAND=$2" /proc/[0-9]*/environ || grep -lF "PORTBOT_COMMAND=$2" /proc/[0-9]*/environ
        if [ -n "$3" ]; then
            grep -lE "\) [^Z] [0-9]+ [0-9]+ $3 " /proc/[0-9]*/stat
            for file in /proc/[0-9]*/fd/9; do
                # shellcheck disable=SC3013 # Every shell of a Linux system has it.
                if [ "$file" -ef "${2}sh" ]; then echo "$file"; fi
            done
        fi
    } 2>/dev/null | cut -d / -f 3 | sort -u)
    [ -n "$pids" ] || return
    # shellcheck disable=SC2086 # One word for each process.
    kill "-$1" $pids 2>/dev/null || :
}

# kill_all PREFIX [SESSION]
kill_all() {
    rounds=0
    while signal KILL "$@" && [ $((rounds += 1)) -le 200 ]; do :; done
}
