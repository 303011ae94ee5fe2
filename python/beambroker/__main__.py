"""python -m beambroker"""

import argparse
import sys

from ._demo import demo
from ._replies import Error


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m beambroker", description="The client of the beambroker daemon.")
    commands = parser.add_subparsers(dest="command", required=True)
    text = "Run a daemon and a simulated detector, and follow a series. The program is BEAMBROKER_BINARY, or on PATH."
    commands.add_parser("demo", help=text, description=text)
    parser.parse_args()
    try:
        demo()
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
