# Laid over compose.yaml, it gives the daemon a GPU. It needs the NVIDIA Container Toolkit.
services:
  daemon:
    image: beambroker:cuda
    build: {context: .., dockerfile: docker/Dockerfile.cuda}
    deploy: {resources: {reservations: {devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]}}}
