# Two roots on one replicated log, on made-up quotes. See docs/guides/docker.md.
#
#   nats-a -+   +-> root-a ---> leaf-a      Any one NATS server and either root may be lost.
#   nats-b -+---+                           Each leaf also knows the other root.
#   nats-c -+   `-> root-b ---> leaf-b
#
# The brokers have no users, so every port is published on 127.0.0.1 alone.

x-nats: &nats
  image: ${NATS_IMAGE:-nats:2}
  command: --config /config/nats.conf
  restart: unless-stopped

x-broker: &broker
  image: ${BROKER_IMAGE:-seshat-broker}
  pull_policy: never
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["./config/cluster:/config:ro"]

services:
  nats-a:
    <<: *nats
    environment: {SERVER_NAME: nats-a}
    volumes: ["./config/cluster:/config:ro", "nats-a:/data"]

  nats-b:
    <<: *nats
    environment: {SERVER_NAME: nats-b}
    volumes: ["./config/cluster:/config:ro", "nats-b:/data"]

  nats-c:
    <<: *nats
    environment: {SERVER_NAME: nats-c}
    volumes: ["./config/cluster:/config:ro", "nats-c:/data"]

  root-a:
    <<: *broker
    build:
      context: .
      args:
        BASE_IMAGE: ${BASE_IMAGE:-python:3.11-slim}
    command: serve --config /config/root.toml --name root-a
    ports:
      - 127.0.0.1:${ROOT_A_PORT:-7373}:7374
      - 127.0.0.1:${CONSOLE_A_PORT:-7375}:7375
    depends_on: [nats-a, nats-b, nats-c]

  root-b:
    <<: *broker
    command: serve --config /config/root.toml --name root-b
    ports:
      - 127.0.0.1:${ROOT_B_PORT:-7383}:7374
      - 127.0.0.1:${CONSOLE_B_PORT:-7385}:7375
    depends_on: [root-a]  # which builds the image

  leaf-a:
    <<: *broker
    command: serve --config /config/leaf-a.toml
    ports: ["127.0.0.1:${LEAF_A_PORT:-7374}:7374"]
    depends_on:
      root-a: {condition: service_healthy}

  leaf-b:
    <<: *broker
    command: serve --config /config/leaf-b.toml
    ports: ["127.0.0.1:${LEAF_B_PORT:-7384}:7374"]
    depends_on:
      root-b: {condition: service_healthy}

  feeder:  # through a leaf, which holds the quotes while it changes roots
    <<: *broker
    entrypoint: [sh, -c]
    command:
      - |
        echo "The consoles are at http://127.0.0.1:${CONSOLE_A_PORT:-7375}/ and http://127.0.0.1:${CONSOLE_B_PORT:-7385}/"
        echo "Run  nc 127.0.0.1 ${LEAF_A_PORT:-7374}  and type  Symbol = TDDD & CurrentPrice > 100"
        trap 'exit 0' TERM
        seshat-broker generate --rate ${RATE:-200} | seshat-broker publish --broker leaf-b:7374 --topic quotes &
        wait $$!
    healthcheck: {disable: true}
    depends_on:
      leaf-a: {condition: service_healthy}
      leaf-b: {condition: service_healthy}

volumes:
  nats-a:
  nats-b:
  nats-c:
