"""Optimises a module of text IR on a running daemon. Run generate.sh first.

    python3 examples/python/optimize.py 127.0.0.1:7443 examples/clamp.ll
    python3 examples/python/optimize.py unix:$HOME/.cache/phid/phid.sock examples/clamp.ll

For TLS, set PHID_SERVER_CA. A token is taken from PHID_SERVER_TOKEN, and sent only over TLS.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import grpc
from phid.v1.phid_pb2 import OptimizeHeader, OptimizeRequest, Report
from phid.v1.phid_pb2_grpc import OptimizerStub

CHUNK_BYTES = 256 << 10
TIMEOUT_SECONDS = 60


def connect(address: str) -> grpc.Channel:
    authorities = os.environ.get("PHID_SERVER_CA")
    if not authorities:
        # A socket's path would not be a valid authority.
        return grpc.insecure_channel(address, [("grpc.default_authority", "localhost")])
    credentials = grpc.ssl_channel_credentials(Path(authorities).read_bytes())
    if token := os.environ.get("PHID_SERVER_TOKEN"):
        bearer = grpc.access_token_call_credentials(token)
        credentials = grpc.composite_channel_credentials(credentials, bearer)
    return grpc.secure_channel(address, credentials)


def requests(module: bytes) -> Iterator[OptimizeRequest]:
    yield OptimizeRequest(header=OptimizeHeader(input_bytes=len(module)))
    for start in range(0, len(module), CHUNK_BYTES):
        yield OptimizeRequest(chunk=module[start : start + CHUNK_BYTES])


def optimize(channel: grpc.Channel, module: bytes) -> tuple[bytes, Report]:
    answers = list(OptimizerStub(channel).Optimize(requests(module), timeout=TIMEOUT_SECONDS))
    return b"".join(answer.chunk for answer in answers), answers[-1].report


def main() -> None:
    parser = argparse.ArgumentParser(description="Optimises a module of text IR.")
    parser.add_argument("address", help="HOST:PORT or unix:PATH")
    parser.add_argument("module", type=Path)
    arguments = parser.parse_args()
    try:
        with connect(arguments.address) as channel:
            output, report = optimize(channel, arguments.module.read_bytes())
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
    sys.stdout.buffer.write(output)
    print(f"{report.counts.functions} functions, {report.counts.cached} cached", file=sys.stderr)


if __name__ == "__main__":
    main()
