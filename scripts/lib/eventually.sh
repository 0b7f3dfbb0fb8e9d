# shellcheck shell=bash
# Waits for a command to succeed. Source it after setup.sh.

# eventually WHAT COMMAND...: the limit only keeps something broken from hanging the run.
eventually() {
    local limit=$((SECONDS + 900))
    until "${@:2}"; do
        [ "$SECONDS" -lt "$limit" ] || die "gave up waiting until $1"
        sleep 2
    done
}
