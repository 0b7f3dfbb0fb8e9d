# shellcheck shell=sh
# Runs one command on the board, on ssh's terminal, and then kills every process that it left behind.
#   $1  the start of the paths of its files; "$1sh" is the command
#   $2  the seconds after which it is stopped, in case the worker cannot say so
#   $3  `stdout` or `stderr` sends that stream to the pipe "$1pipe"; `person` leaves the terminal to the command
#
# It exits with 0 if the command does, and else with 100, and "$1status" says more. Anything else is ssh's own failure.

prefix=$1
umask 022
# shellcheck disable=SC3045 # Every shell of a Linux system has these.
{ ulimit -S -c 0; ulimit -S -s 8192; ulimit -S -n 4096; } 2>/dev/null
stty sane 2>/dev/null
[ "$3" != person ] || exec env -i PATH="$PATH" PORTBOT_COMMAND="$prefix" /bin/sh "${prefix}sh"

stty -opost 2>/dev/null
trap : HUP PIPE
exec 3<&0 </dev/null

session() {
    cat "${prefix}pid" 2>/dev/null
}

# Killing its `sleep` stops the command at once.
(
    trap '' HUP
    env PORTBOT_COMMAND="${prefix}timer" sleep "$2"
    : >"${prefix}stopped"
    signal TERM "$prefix" "$(session)"
    sleep 2
    while [ -e "${prefix}sh" ]; do
        signal KILL "$prefix" "$(session)"
        sleep 1
    done
) >/dev/null 2>&1 3<&- &
timer=$!
# The terminal hangs up when the worker gives up on the command, or dies.
(trap '' HUP; read -r _ <&3; signal KILL "${prefix}timer") >/dev/null 2>&1 &
watcher=$!

case $3 in
stdout) exec >"${prefix}pipe" ;;
stderr) exec 2>"${prefix}pipe" ;;
esac
# shellcheck disable=SC2016 # The command's own shell opens the file, so that this one is not taken for its process.
setsid env -i PATH="$PATH" PORTBOT_COMMAND="$prefix" /bin/sh -c 'exec 9<"$0"; . "$0"' "${prefix}sh" 3<&-
status=$?

exec >/dev/null 2>&1
kill -KILL $watcher $timer
ending=ended
# The command's own shell dies of TERM at once, so give its children a moment.
[ ! -e "${prefix}stopped" ] || { ending=stopped && sleep 1; }
leader=$(session)
kill_all "$prefix" "$leader"
# Without a session, the command never began.
[ -n "$leader" ] || exit 1
if [ $status = 0 ] && [ $ending = ended ]; then
    rm -f "$prefix"*
    exit 0
fi
# Signals have other numbers on MIPS and SPARC.
echo "$ending $status $([ $status -le 128 ] || kill -l $status)" >"${prefix}status" || exit 1
exit 100
