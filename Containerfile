# flatd on the CPU. This file has not been built; docs/deploying.md says how to use it.
FROM docker.io/library/debian:12 AS build
COPY . /src
RUN FLATD_VARIANT=nocuda /src/dev package

FROM docker.io/library/debian:12-slim
COPY --from=build /src/dist/flatd_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends systemd-standalone-sysusers /tmp/flatd_*.deb \
    && rm -rf /tmp/flatd_*.deb /var/lib/apt/lists/* \
    && install -d -o flatd -g flatd -m 750 /var/lib/flatd
USER flatd
VOLUME /var/lib/flatd
EXPOSE 6328
# A container's port is not on loopback, so flatd does not start without tokens.
ENTRYPOINT ["flatd", "--config=/etc/flatd/flatd.ini", "--state-dir=/var/lib/flatd", "--http=0.0.0.0:6328", "--tokens-file=/run/secrets/flatd-tokens"]
