"""A JUNGFRAU and its receivers, for the tests. It shares no code with the product."""

import json

import numpy as np
import zmq
from harness import open_socket

ENERGY_KEV = 12.4
GAIN_BITS = np.array([0, 1, 3], "uint16") << 14
NO_DATA, SATURATED = 65535, 65534


class Jungfrau:
    def __init__(self, folder, modules=1, ports_each=1):
        self.random = np.random.default_rng(1)
        self.shape = (512 * modules, 1024)
        self.gain, self.pedestal = (
            np.reshape(usual, (3, 1, 1)) * self.random.uniform(0.96, 1.04, (3, *self.shape))
            for usual in ([41, -1.439, -0.1145], [3000, 14500, 15000])
        )
        self.gain_files = [str(folder / f"gain_{module}.bin") for module in range(modules)]
        for name, planes in zip(self.gain_files, np.split(self.gain, modules, axis=1), strict=True):
            planes.tofile(name)
        self.sockets = [open_socket(zmq.XPUB) for _ in range(modules * ports_each)]
        for socket in self.sockets:
            socket.bind("tcp://127.0.0.1:*")
        self.first_number = 1001

    def settings(self):
        return {
            "input.protocol": "sls",
            "input.endpoints": [socket.last_endpoint.decode() for socket in self.sockets],
            "jungfrau.gain_files": self.gain_files,
            "jungfrau.photon_energy_keV": ENERGY_KEV,
        }

    def await_subscribers(self):
        for socket in self.sockets:
            socket.recv()

    def words(self, photons=0, forced=0):
        photons = np.broadcast_to(photons, self.shape)
        gains = np.maximum(np.digitize(photons, [18, 600]), forced)
        pedestal, gain = (np.take_along_axis(planes, gains[None], 0)[0] for planes in (self.pedestal, self.gain))
        noise = self.random.integers(-6, 7, self.shape) * (gains == 0)
        return np.uint16(np.rint(pedestal + photons * ENERGY_KEV * gain + noise)) | GAIN_BITS[gains]

    def photons(self):
        """Some in each gain, and all such that a step of the reading is less than half a photon."""
        photons = self.random.poisson(0.5, self.shape)
        photons[100:103, 50:53], photons[300:303, 700:703] = 200, 5000
        return photons

    def send(self, port, index, words, total, forced=0, **fields):
        part = np.split(words, len(self.sockets))[port]
        header = {"jsonversion": 5, "data": 1, "bitmode": 16, "detType": 3, "shape": part.shape[::-1]}
        header |= {"frameIndex": index, "frameNumber": self.first_number + index, "progress": 100 * (index + 1) / total}
        header |= {"completeImage": 1, "packetNumber": part.nbytes // 8192, "timestamp": 10_000 * index}
        header |= {"detSpec3": 15 << 8 | [0, 1, 3][forced] << 12}
        self.sockets[port].send_multipart([json.dumps(header | fields).encode(), part.tobytes()])

    def end(self, total):
        self.first_number += total
        for socket in self.sockets:
            socket.send(b'{"jsonversion": 5, "data": 0}')

    def run(self, frames, forced=None, lost=()):
        """`lost` has pairs of a port and a frame."""
        for index, words in enumerate(frames):
            for port in range(len(self.sockets)):
                if (port, index) not in lost:
                    self.send(port, index, words, len(frames), forced[index] if forced else 0)
        self.end(len(frames))

    def dark_run(self, spoil=lambda words: words):
        forced = [0] * 10 + [1] * 3 + [2] * 3
        self.run([spoil(self.words(forced=gain)) for gain in forced], forced)
