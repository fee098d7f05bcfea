FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -ldflags="-s -w" -o /conductor ./cmd/conductor

# Workflows run scripts and git, so the image has a shell and not just the binary.
FROM debian:stable-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates git && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 conductor && install --directory --owner conductor --mode 700 /state /workspace
COPY --from=build /conductor /usr/local/bin/conductor
USER conductor
ENV CONDUCTOR_HOME=/state
VOLUME /state
WORKDIR /workspace
ENTRYPOINT ["conductor"]
CMD ["--help"]
