# shellcheck shell=bash
# A throwaway kube-apiserver and etcd on loopback, with no nodes or controllers. Source it after eventually.sh.

api_server_processes=()

free_ports() {
    python3 -c '
import socket
listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*(listener.getsockname()[1] for listener in listeners))'
}

# start_api_server FOLDER: also points KUBECONFIG at it, so that kubectl can reach no other cluster.
start_api_server() {
    local folder=$1 client peer port token
    read -r client peer port < <(free_ports)
    token=$(openssl rand -hex 32)
    echo "$token,test,test,system:masters" >"$folder/tokens.csv"
    openssl genrsa -out "$folder/accounts.key" 2048 2>/dev/null

    etcd --data-dir "$folder/etcd" --unsafe-no-fsync \
        --listen-client-urls "http://127.0.0.1:$client" --advertise-client-urls "http://127.0.0.1:$client" \
        --listen-peer-urls "http://127.0.0.1:$peer" --initial-advertise-peer-urls "http://127.0.0.1:$peer" \
        --initial-cluster "default=http://127.0.0.1:$peer" >"$folder/etcd.log" 2>&1 &
    api_server_processes+=($!)
    # No controller is there to make the service accounts that the admission plugin looks for.
    kube-apiserver --etcd-servers "http://127.0.0.1:$client" --cert-dir "$folder" \
        --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" --endpoint-reconciler-type none \
        --token-auth-file "$folder/tokens.csv" --authorization-mode RBAC --service-cluster-ip-range 10.0.0.0/24 \
        --service-account-issuer https://localhost --service-account-key-file "$folder/accounts.key" \
        --service-account-signing-key-file "$folder/accounts.key" --disable-admission-plugins ServiceAccount \
        >"$folder/api-server.log" 2>&1 &
    api_server_processes+=($!)

    export KUBECONFIG=$folder/kubeconfig KUBECACHEDIR=$folder/cache
    cat >"$KUBECONFIG" <<CONFIG
apiVersion: v1
kind: Config
clusters: [{ name: test, cluster: { server: "https://127.0.0.1:$port", certificate-authority: apiserver.crt } }]
users: [{ name: test, user: { token: "$token" } }]
contexts: [{ name: test, context: { cluster: test, user: test } }]
current-context: test
CONFIG
    eventually 'the API server is ready' is_api_server_ready "$folder"
}

is_api_server_ready() {
    local process
    for process in "${api_server_processes[@]}"; do
        kill -0 "$process" || die "the API server did not start: $(tail -n 20 "$1"/*.log)"
    done
    kubectl get --raw /readyz >/dev/null 2>&1
}

stop_api_server() {
    [ "${#api_server_processes[@]}" != 0 ] || return 0
    kill -KILL "${api_server_processes[@]}" || true
    wait "${api_server_processes[@]}" || true
} 2>/dev/null
