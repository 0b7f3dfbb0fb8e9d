# Stands in for the rust image. The context holds a toolchain, and the certificates by which to reach crates.io.
ARG DEBIAN_IMAGE
FROM ${DEBIAN_IMAGE}
RUN apt-get update -q \
    && DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends \
        g++ libc6-dev make pkg-config zlib1g-dev
COPY ca-certificates.crt /etc/ssl/certs/
COPY toolchain /usr/local/
