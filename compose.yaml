# A tree of brokers on made-up quotes. See docs/guides/docker.md.
#
#   feeder -> root -+-> middle-a ---> leaf-a      Each leaf also knows the other middle broker,
#                   `-> middle-b ---> leaf-b      and changes over when its own is lost.
#
# The brokers have no users, so every port is published on 127.0.0.1 alone.

x-broker: &broker
  image: ${BROKER_IMAGE:-seshat-broker}
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["./config/tree:/config:ro"]

services:
  root:
    <<: *broker
    build:
      context: .
      args:
        BASE_IMAGE: ${BASE_IMAGE:-python:3.11-slim}
    command: serve --config /config/root.toml
    volumes: ["./config/tree:/config:ro", "log:/data"]
    ports:
      - 127.0.0.1:${ROOT_PORT:-7373}:7374
      - 127.0.0.1:${CONSOLE_PORT:-7375}:7375

  middle-a:
    <<: *broker
    command: serve --config /config/middle.toml --name middle-a
    depends_on:
      root: {condition: service_healthy}

  middle-b:
    <<: *broker
    command: serve --config /config/middle.toml --name middle-b
    depends_on:
      root: {condition: service_healthy}

  leaf-a:
    <<: *broker
    command: serve --config /config/leaf-a.toml
    ports: ["127.0.0.1:${LEAF_A_PORT:-7374}:7374"]
    depends_on:
      middle-a: {condition: service_healthy}

  leaf-b:
    <<: *broker
    command: serve --config /config/leaf-b.toml
    ports: ["127.0.0.1:${LEAF_B_PORT:-7384}:7374"]
    depends_on:
      middle-b: {condition: service_healthy}

  feeder:
    <<: *broker
    entrypoint: [sh, -c]
    command:
      - |
        echo "The console is at http://127.0.0.1:${CONSOLE_PORT:-7375}/"
        echo "Run  nc 127.0.0.1 ${LEAF_A_PORT:-7374}  and type  Symbol = TDDD & CurrentPrice > 100"
        trap 'exit 0' TERM
        seshat-broker generate --rate ${RATE:-200} | seshat-broker publish --broker root:7374 --topic quotes &
        wait $$!
    healthcheck: {disable: true}
    depends_on:
      leaf-a: {condition: service_healthy}
      leaf-b: {condition: service_healthy}

volumes:
  log:
