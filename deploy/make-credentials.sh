#!/bin/sh
# Makes a self-signed certificate for the host names, a clients' token and an admin's token.
set -euC
[ $# -ge 2 ] || { echo "usage: $0 FOLDER HOST..." >&2; exit 2; }
folder=$1
shift
names=IP:127.0.0.1
for host; do
    case $host in
    *:*) names=$names,IP:$host ;;
    *[!0-9.]*) names=$names,DNS:$host ;;
    *) names=$names,IP:$host ;;
    esac
done

# The folder keeps others out. The files are readable, since a container mounts them as they are.
mkdir -p "$folder"
chmod 700 "$folder"
cd "$folder"
umask 022
openssl rand -hex 32 >token
openssl rand -hex 32 >admin-token
openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 >tls.key
openssl req -x509 -key tls.key -days 365 -subj /CN=phid \
    -addext "subjectAltName=$names" -addext basicConstraints=critical,CA:FALSE >tls.crt
