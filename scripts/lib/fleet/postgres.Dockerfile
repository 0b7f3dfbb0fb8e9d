# Stands in for the postgres image, with the user, folders and variables that docker-compose.yml relies on.
ARG DEBIAN_IMAGE
FROM ${DEBIAN_IMAGE}
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/none.conf \
    && apt-get update -q \
    && DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends postgresql-17 \
    && install --directory --owner postgres --group postgres --mode 700 /var/lib/postgresql/data
ENV PGDATA=/var/lib/postgresql/data PATH=/usr/lib/postgresql/17/bin:$PATH
# Any user can make the socket there, as in the real image.
RUN chmod 3777 /run/postgresql
COPY start-postgres /usr/local/bin/
STOPSIGNAL SIGINT
CMD ["start-postgres"]
