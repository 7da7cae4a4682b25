# From the repository's root: docker build -f deploy/docker/Dockerfile -t runmesh .

FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /runmesh ./services/runmesh

FROM debian:trixie-slim
# A native sandbox with no image of its own sees this /usr, so these are its programs.
ARG EXTRA_PACKAGES=""
RUN apt-get update \
 && apt-get install --yes --no-install-recommends \
      ca-certificates curl file git jq mount patch procps python3 python3-pip python3-venv \
      tzdata unzip util-linux xz-utils zip $EXTRA_PACKAGES \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 10001 runmesh \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/runmesh --no-create-home --shell /usr/sbin/nologin runmesh \
 && install -d -o 10001 -g 10001 -m 0700 /var/lib/runmesh
COPY LICENSE /usr/share/doc/runmesh/
COPY deploy/docker/with-cgroup /usr/local/sbin/
COPY --from=build /runmesh /usr/local/bin/

USER 10001:10001
ENV RUNMESH_DATA=/var/lib/runmesh
# A container's own root cannot be the upper layer of a sandbox's overlay.
VOLUME /var/lib/runmesh
WORKDIR /etc/runmesh
EXPOSE 7770 7771
ENTRYPOINT ["runmesh"]
CMD ["--help"]
