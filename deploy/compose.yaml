# A shared daemon, and a farm's cache:
#   deploy/make-credentials.sh deploy/credentials HOST
#   docker compose -f deploy/compose.yaml up --build
name: phid

x-service: &service
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  phid:
    <<: *service
    build: { context: .., dockerfile: deploy/Dockerfile, target: phid }
    depends_on: [farm]
    environment:
      PHID_FARM: grpc://farm:8980
      PHID_CACHE_SIZE: 8GiB
    secrets:
      - { source: certificate, target: /etc/phid/tls.crt }
      - { source: key, target: /etc/phid/tls.key }
      - { source: token, target: /etc/phid/token }
      - { source: admin-token, target: /etc/phid/admin-token }
    ports: ["7443:7443", "9464:9464"]
    volumes: ["phid:/var/cache/phid"]
    stop_grace_period: 5m

  farm:
    <<: *service
    build: { context: .., dockerfile: deploy/Dockerfile, target: farm }
    command: ["--bind", "0.0.0.0:8980", "--quota-high", "20G", "--reserved", "100M", "/var/cache/farm"]
    # It checks no credentials, so only this machine may reach it.
    ports: ["127.0.0.1:8980:8980"]
    volumes: ["farm:/var/cache/farm"]
    tmpfs: [/tmp]

secrets:
  certificate: { file: credentials/tls.crt }
  key: { file: credentials/tls.key }
  token: { file: credentials/token }
  admin-token: { file: credentials/admin-token }

volumes:
  phid:
  farm:
