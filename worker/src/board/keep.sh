# shellcheck shell=sh disable=SC2154
# Runs on the board for as long as a job has it. It makes the job's folder in $base, and says what the board is.
# When its input closes, as it does even if the worker is killed, it ends the job's processes and removes the folder.
# $base and $run_sh are set above.

fail() {
    echo "$*" >&2
    exit 1
}

# clear_folder FOLDER [own]: the sessions that an old folder names may be other people's by now.
clear_folder() {
    for file in "$1"/commands/*.pid; do
        [ -z "$2" ] || [ ! -e "$file" ] || kill_all "${file%pid}" "$(cat "$file")"
    done
    kill_all "$1/"
    # The mark goes last, so that the next job can finish this.
    rm -rf "${1:?}"/* || { chmod -R u+rwx "$1" && rm -rf "${1:?}"/*; } && rm -rf "$1"
} >/dev/null 2>&1

for tool in cut df env find grep md5sum mkfifo mktemp setsid sort stty tar wc; do
    command -v $tool >/dev/null || fail "it has no $tool; install coreutils and util-linux, or BusyBox"
done
read -r boot </proc/sys/kernel/random/boot_id || fail 'it must run Linux, with /proc'
mkdir -p "$base" && cd "$base" || exit

# What a job left when the board lost its power.
for old in "$PWD"/portbot-job.*; do
    # shellcheck disable=SC3067 # Every shell of a Linux system has it.
    if [ ! -L "$old" ] && [ -O "$old" ] && read -r host old_boot pid <"$old/.made-by-portbot"; then
        [ "$host" != "$(uname -n)" ] || { [ "$old_boot" = "$boot" ] && [ -d "/proc/$pid" ]; } || clear_folder "$old"
    fi
done 2>/dev/null

folder=$(mktemp -d "$PWD/portbot-job.XXXXXX") || exit
trap 'trap "" HUP INT PIPE TERM; clear_folder "$folder" own' EXIT
trap 'exit 1' HUP INT PIPE TERM
echo "$(uname -n) $boot $$" >"$folder/.made-by-portbot" || exit
(cd "$folder" && mkdir commands home tmp work && printf %s "$run_sh" >run.sh) || exit

echo "$folder"
nproc 2>/dev/null || echo 1
cpu=$(grep -E '^(model name|Model Name|cpu|cpu model|uarch|CPU part)[[:space:]]*:' /proc/cpuinfo | sort -u | cut -d : -f 2-)
libc=$(cat /lib*/libc.so.* /lib/*/libc.so.* /lib/ld-musl-* /lib/libuClibc* 2>/dev/null | md5sum | cut -c 1-8)
set -f
# shellcheck disable=SC2086 # This joins its lines.
echo "$(uname -srm)," ${cpu:+$cpu,} "libc $libc"
set +f
echo portbot-ready
read -r _
