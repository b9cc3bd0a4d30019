#!/bin/sh
# Optimises a module of under 4 MiB with grpcurl, which learns the API by reflection:
#   examples/grpcurl.sh examples/clamp.ll -plaintext 127.0.0.1:7443
# The arguments after the file are grpcurl's: for TLS, `-cacert FILE` in place of `-plaintext`.
# A token is taken from PHID_SERVER_TOKEN.
set -eu
module=$(base64 -w0 "$1")
shift

# grpcurl expands the variable itself, which keeps the token out of the list of processes.
export PHID_SERVER_TOKEN="${PHID_SERVER_TOKEN:-none}"
# shellcheck disable=SC2016
answer=$(printf '{"header": {}} {"chunk": "%s"}' "$module" |
    grpcurl -expand-headers -H 'authorization: Bearer ${PHID_SERVER_TOKEN}' -d @ "$@" \
        phid.v1.Optimizer/Optimize)
printf '%s\n' "$answer" | sed -n 's/^ *"chunk": "\(.*\)"$/\1/p' | base64 -d
