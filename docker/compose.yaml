# The daemon and a simulated detector. `docker compose -f docker/compose.yaml up --build`, then open
# http://localhost:5603/. For the GPU, add `-f docker/compose.cuda.yaml`.
name: beambroker
services:
  daemon:
    image: beambroker:cpu
    build: {context: .., dockerfile: docker/Dockerfile.cpu}
    # Inside its container the page is not on loopback, so changes need a token. This makes one; to read it:
    # docker compose -f docker/compose.yaml exec daemon cat token
    entrypoint: [sh, -ec]
    command:
      - |
        [ -s token ] || (umask 077; head -c 24 /dev/urandom | base64 >token)
        exec beambroker serve --set 'input.endpoints=["tcp://detector:31001"]' --set http.listen=0.0.0.0:5603 \
            --set access.token_file=token --set analysis.index.enabled=true
    ports: ["127.0.0.1:5603:5603"]
    volumes: ["state:/var/lib/beambroker"]
    stop_grace_period: 5m
    restart: on-failure
    healthcheck: {test: [CMD, beambroker, status], interval: 10s}
  # One series of 3000 frames, in 10 minutes. `docker compose start detector` sends another.
  detector:
    # The same image under a tag of its own: services are built at the same time, and two that write one tag can fail.
    image: beambroker:detector
    build: {context: .., dockerfile: docker/Dockerfile.cpu}
    command: [simulate, --endpoint, "tcp://*:31001", --stills, --frames, "3000", --rate, "5"]
volumes:
  state:
