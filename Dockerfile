# One image for each binary: docker build --target cluster-controller .
# Without Docker, pack_binary in hack/lib/archive.sh makes the same contents. Change both together.

FROM rust:1.95-bookworm AS build
ARG PROFILE=release
ARG BINARIES="cluster-controller manager-controller schema-controller node-controller monitoring-controller node-daemon node-sidecar"
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    hack/build "$PROFILE" /out $BINARIES

# For hack/test-images, on a machine that can't build or supply static Linux binaries itself.
FROM debian:bookworm-slim AS shells
RUN apt-get update && apt-get install --yes bash-static busybox-static && mkdir /out && \
    cp /bin/bash-static /out/bash && cp /bin/busybox /out/ && busybox --list >/out/applets
FROM scratch AS test-binaries
COPY --from=shells /out/ /
COPY --from=build /out/ /

FROM scratch AS base
USER 65532:65532

FROM base AS node-sidecar
COPY --from=build /out/node-sidecar /usr/bin/
ENTRYPOINT ["/usr/bin/node-sidecar"]

FROM base AS manager-controller
COPY --from=build /out/manager-controller /usr/bin/
ENTRYPOINT ["/usr/bin/manager-controller"]

FROM base AS schema-controller
COPY --from=build /out/schema-controller /usr/bin/
ENTRYPOINT ["/usr/bin/schema-controller"]

FROM base AS node-controller
COPY --from=build /out/node-controller /usr/bin/
ENTRYPOINT ["/usr/bin/node-controller"]

FROM base AS monitoring-controller
COPY --from=build /out/monitoring-controller /usr/bin/
ENTRYPOINT ["/usr/bin/monitoring-controller"]

FROM debian:bookworm-slim AS node-daemon
RUN apt-get update && apt-get install --yes --no-install-recommends mdadm xfsprogs && rm -r /var/lib/apt/lists
COPY --from=build /out/node-daemon /usr/bin/
ENTRYPOINT ["/usr/bin/node-daemon"]

FROM base AS cluster-controller
COPY --from=build /out/cluster-controller /usr/bin/
ENTRYPOINT ["/usr/bin/cluster-controller"]
