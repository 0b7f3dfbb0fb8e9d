# shellcheck shell=bash
# Makes base images without a registry, to stand in for debian, postgres and rust. Source it after setup.sh.

stand_ins=scripts/lib/fleet

# Prints nothing if apt knows no Debian archive. debootstrap then takes its own default.
debian_mirror() {
    # shellcheck disable=SC2016 # apt fills that in.
    echo "${PORTBOT_DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}"
}

# make_debian_stand_in IMAGE SCRATCH_FOLDER: keeps the image if it is there.
make_debian_stand_in() {
    local image=$1 root=$2/debian mirror
    ! docker image inspect "$image" >/dev/null 2>&1 || return 0
    need debootstrap debootstrap 'has debootstrap || [ -x /usr/sbin/debootstrap ]'
    need debian-archive-keyring "Debian's archive keys" '[ -e /usr/share/keyrings/debian-archive-keyring.gpg ]'
    install_missing
    mirror=$(debian_mirror)
    as_root nice debootstrap --variant=minbase trixie "$root" ${mirror:+"$mirror"} ||
        die 'debootstrap failed. PORTBOT_DEBIAN_MIRROR names another mirror'

    # As in the slim images: no manuals or translations, and no package starts a service.
    printf 'path-exclude /usr/share/%s/*\n' doc info locale man | as_root tee "$root/etc/dpkg/dpkg.cfg.d/slim"
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$root/usr/sbin/policy-rc.d"
    as_root chmod 755 "$root/usr/sbin/policy-rc.d"
    as_root find "$root"/usr/share/{doc,info,locale,man} "$root"/var/{cache/apt,lib/apt/lists} ! -type d -delete
    as_root tar --create --directory "$root" --file "$root.tar" .
    docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' "$root.tar" "$image"
    as_root rm -rf --one-file-system "$root" "$root.tar"
}

# make_postgres_stand_in IMAGE DEBIAN_IMAGE
make_postgres_stand_in() {
    docker build --tag "$1" --build-arg "DEBIAN_IMAGE=$2" --file "$stand_ins/postgres.Dockerfile" "$stand_ins"
}

# make_rust_stand_in IMAGE DEBIAN_IMAGE SCRATCH_FOLDER: from this machine's toolchain and certificates.
make_rust_stand_in() {
    local context=$3/rust toolchain
    require_rust
    toolchain=$(rustc --print sysroot)
    [ "$toolchain" != /usr ] || die 'the Rust stand-in needs a toolchain in a folder of its own, as rustup installs it'
    mkdir -p "$context/toolchain"
    cp -a "$toolchain/bin" "$toolchain/lib" "$context/toolchain/"
    cp /etc/ssl/certs/ca-certificates.crt "$stand_ins/rust.Dockerfile" "$context/"
    docker build --tag "$1" --build-arg "DEBIAN_IMAGE=$2" --file "$context/rust.Dockerfile" "$context"
}
