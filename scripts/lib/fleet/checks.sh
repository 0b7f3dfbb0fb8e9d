# shellcheck shell=bash
# What scripts/test-fleet checks of the running stack. It supplies `compose`.

# expect WHAT WANTED FOUND
expect() {
    diff --unified --label wanted --label found <(echo "$2") <(echo "$3") || die "not as expected: $1"
}

# containers [SERVICE...]: all that should be running, if none is named.
containers() {
    [ $# != 0 ] || set -- database gateway server worker
    compose ps -q "$@"
}

first() {
    containers "$1" | sed -n 1p
}

# inspect FORMAT [SERVICE...]
inspect() {
    containers "${@:2}" | xargs -r docker inspect --format "$1"
}

gateway() {
    curl --silent --show-error --noproxy '*' --max-time 30 "${@:2}" "http://$(compose port gateway 8087)$1"
}

gateway_as_admin() {
    gateway "$@" --header "Authorization: Bearer $(docker exec "$(first server)" cat /secrets/server/admin-token)"
}

# The database's password, the admin token and the workers' token.
secrets() {
    docker exec "$(first database)" cat /secrets/database/password
    docker exec "$(first server)" cat /secrets/server/admin-token /secrets/worker/token
}

are_healthy() {
    ! inspect '{{.RestartCount}} {{.Name}}' | grep -v '^0 ' || die 'those containers have crashed'
    [ "$(inspect '{{.State.Health.Status}}' | grep -cx healthy)" = 7 ]
}

# is_built SERVER CELLS
is_built() {
    docker exec "$1" portbot console --json |
        jq --exit-status --slurp "[.[].cells[].state] | length == $2 and all(. == \"done\")"
}

# console_jobs SERVER: each job of the console, with the tests that did not pass.
console_jobs() {
    docker exec "$1" portbot console --json | jq '.cells[].job' |
        docker exec --interactive "$1" xargs -n 1 portbot job show --json
}

check_matrix() {
    local expected server
    expected=$(tail -n +2 demo/expected.tsv)
    expect 'the number of servers' 2 "$(containers server | wc -l)"
    for server in $(containers server); do
        eventually 'every commit is built' is_built "$server" "$(wc -l <<<"$expected")"
        expect "the matrix of server $server" "$expected" "$(console_jobs "$server" | jq --raw-output '
            [.tests[] | "jit/\(.name):\(.variant)=\(.outcome)"] as $tests
            | ["r\(.commit.position)", .target, .run.status, ($tests | sort | join(" "))] | @tsv' | LC_ALL=C sort)"
    done
}

check_workers_took_jobs() {
    expect 'the workers that took jobs' "$(inspect '{{.Config.Hostname}}' worker | sort)" \
        "$(console_jobs "$(first server)" | jq --raw-output '.attempts[].worker' | sort -u)"
}

check_confinement() {
    local container users
    expect 'privileged, added capabilities, read-only' 'false 0 true' "$(
        containers | xargs docker inspect |
            jq --raw-output '.[].HostConfig | "\(.Privileged) \(.CapAdd | length) \(.ReadonlyRootfs)"' | sort -u
    )"
    expect 'the user of first-start' 10001:10001 "$(
        compose ps --all -q first-start | xargs docker inspect --format '{{.Config.User}}'
    )"
    for container in $(containers); do
        users=$(docker top "$container" -o uid,pid | awk 'NR > 1 { print $1 }')
        [ -n "$users" ] || die "$container has no processes"
        ! grep -x 0 <<<"$users" || die "$container has a process of root's"
        expect "the rights of $container" $'CapBnd:\t0000000000000000\nNoNewPrivs:\t1\nSeccomp:\t2' \
            "$(docker exec "$container" grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/1/status)"
    done
}

check_published_port() {
    expect 'the published addresses' 127.0.0.1 \
        "$(inspect '{{json .NetworkSettings.Ports}}' | jq --raw-output '.[]?[]?.HostIp')"
    expect 'the projects behind the gateway' demo "$(gateway_as_admin /api/v1/projects | jq --raw-output '.[].name')"
    expect 'the answer to a reader with no token' 401 \
        "$(gateway /api/v1/projects --output /dev/null --write-out '%{http_code}')"
    expect 'the answer to an unknown host name' 403 \
        "$(gateway / --header 'Host: rebound.example.org' --output /dev/null --write-out '%{http_code}')"
}

check_worker_secrets() {
    local all worker
    all=$(secrets)
    expect 'the number of different secrets' 3 "$(sort -u <<<"$all" | grep -cEx '[0-9a-f]{64}')"
    ! containers | xargs docker inspect | grep -qF "$all" || die "a container's settings hold a secret"
    expect 'the networks of the database and of the workers' $'database\nworkers' \
        "$(inspect '{{json .NetworkSettings.Networks}}' database worker | jq --raw-output 'keys[] | split("_")[-1]' | sort -u)"
    for worker in $(containers worker); do
        expect "the volumes of $worker" '/secrets/worker /var/lib/portbot' "$(
            docker inspect "$worker" | jq --raw-output '[.[].Mounts[].Destination] | sort | join(" ")'
        )"
        expect "the files of $worker that hold a secret" /secrets/worker/token \
            "$(docker exec "$worker" grep -rlsF "$all" /secrets /etc /run /var/lib/portbot /proc/1/environ)"
        ! docker exec "$worker" portbot token list || die "the workers' token is an admin's"
    done
    docker exec "$(first server)" portbot token list
}

check_failover() {
    local server
    for server in $(containers server); do
        docker stop "$server"
        eventually 'the other server answers' gateway /readyz --fail --output /dev/null
        docker start "$server"
        eventually 'every container is healthy' are_healthy
    done
}

# The unsandboxed suite shows that each probe can fail.
check_sandbox() {
    local server job expected
    server=$(first server)
    eventually 'the probes have run' is_built "$server" 1
    job=$(docker exec "$server" portbot console --json | jq '.cells[].job')
    expected=$(sh scripts/lib/fleet/probes.sh | sed 's|.*|sandboxed/& pass\nunsandboxed/& fail|' | sort)
    expect 'the probes' "$expected" "$(
        docker exec "$server" portbot job show --all --json "$job" |
            jq --raw-output '.tests[] | "\(.suite)/\(.name) \(.outcome)"' | sort
    )"
}

check_stop() {
    local stopped
    stopped=$(containers server worker)
    compose stop
    expect 'the exit codes' 0 "$(xargs docker inspect --format '{{.State.ExitCode}}' <<<"$stopped" | sort -u)"
}
