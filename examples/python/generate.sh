#!/bin/sh
# Generates the package `phid.v1` in a folder, by default this one. It needs:
#   pip install grpcio-tools mypy-protobuf
set -eu
here=$(dirname "$0")
out=${1:-$here}
mkdir -p "$out"
python3 -m grpc_tools.protoc --proto_path="$here/../../proto" \
    --python_out="$out" --grpc_python_out="$out" --mypy_out="$out" --mypy_grpc_out="$out" \
    "$here"/../../proto/phid/v1/*.proto
