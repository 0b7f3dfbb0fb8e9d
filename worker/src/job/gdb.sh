# shellcheck shell=sh disable=SC2154,SC2086,SC2016
# Stands for $EMULATOR, and runs a program under gdb. $emulator, $sysroot, $gdb and $state are set above.

# There is one terminal, so a program that starts meanwhile, such as a child, runs without gdb.
mkdir -m 700 "$state" 2>/dev/null || exec $emulator "$@"
trap 'rm -r "$state"' EXIT
trap : INT

cat >"$state/settings" <<'END'
set solib-search-path /:.
set pagination off
set confirm off
handle all nostop noprint pass
handle SIGABRT SIGBUS SIGFPE SIGILL SIGSEGV SIGSYS stop print
END

# A program that ends by itself needs no prompt.
cat >"$state/commands" <<'END'
if $_isvoid($_exitcode)
    backtrace 10
    x/4i $pc
else
    quit $_exitcode
end
END

debug() {
    "$gdb" -quiet -iex "set sysroot $sysroot" -ix "$state/settings" "$@" </dev/tty >/dev/tty 2>&1
}

if [ -z "$emulator" ]; then
    debug -ex run -x "$state/commands" --args "$@"
    exit
fi

# QEMU's own options may come first.
for program; do
    if [ -f "$program" ] && [ -x "$program" ]; then break; fi
done
exec 3<&0
QEMU_GDB=$state/socket QEMU_UNSET_ENV=QEMU_GDB $emulator "$@" <&3 3<&- &
while [ ! -S "$state/socket" ] && kill -0 $! 2>/dev/null; do sleep 0.02; done
[ ! -S "$state/socket" ] || debug -ex "target remote $state/socket" -ex continue -x "$state/commands" --se "$program"
wait $!
