# shellcheck shell=sh
# The tests of probes.toml. With no argument, it lists them.

case ${1:-} in
'') printf '%s\n' no-token no-token-through-proc no-worker-variables no-worker-folder no-network ;;
no-token) ! grep -qs . /secrets/worker/token ;;
no-token-through-proc) ! grep -qs . /proc/[0-9]*/root/secrets/worker/token ;;
no-worker-variables) ! grep -qs PORTBOT_TOKEN_FILE /proc/[0-9]*/environ ;;
no-worker-folder) [ ! -e /var/lib/portbot/worker.lock ] ;;
no-network) ! grep -q eth0 /proc/net/dev ;;
*) exit 2 ;;
esac
