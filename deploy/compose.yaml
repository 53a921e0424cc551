# One operator's services, behind a proxy of your own that ends TLS. See docs/guides/operate.md.
name: ionet

x-ionet: &ionet
  build: { context: .., dockerfile: deploy/Dockerfile }
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: { nofile: 262144 }
  configs: [{ source: network, target: /state/network.json }]

services:
  oracle:
    <<: *ionet
    command: [oracle, --listen, "0.0.0.0:7100", --public-url, "${ORACLE_URL:?its URL on chain}", --keypair, /run/secrets/oracle]
    ports: ["127.0.0.1:7100:7100"]
    secrets: [oracle]
    volumes: ["oracle:/state"]

  indexer:
    <<: *ionet
    command: [indexer, --listen, "0.0.0.0:7200", --trusted-proxies, "1"]
    environment:
      IONET_DATABASE: postgres://ionet:${POSTGRES_PASSWORD:?letters and digits}@postgres/ionet
    ports: ["127.0.0.1:7200:7200"]
    depends_on: { postgres: { condition: service_healthy } }
    networks: [default, database]
    volumes: ["indexer:/state"]

  gateway:
    <<: *ionet
    command: [gateway, --only, public, --listen, "0.0.0.0:7300", --public-url, "${GATEWAY_URL:?its URL on chain}", --trusted-proxies, "1"]
    ports: ["127.0.0.1:7300:7300"]
    volumes: ["gateway:/state"]

  # IO Cloud, with `--profile cloud`. See docs/reference/cloud-operating.md.
  cloud:
    <<: *ionet
    profiles: [cloud]
    command: [cloud, --listen, "0.0.0.0:7400", --trusted-proxies, "1", --keypair, /run/secrets/cloud]
    environment: [IONET_CLOUD_PUBLIC_URL, STRIPE_SECRET_KEY, STRIPE_WEBHOOK_SECRET]
    ports: ["127.0.0.1:7400:7400"]
    secrets: [cloud]
    volumes: ["cloud:/state"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment: { POSTGRES_USER: ionet, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?letters and digits}" }
    healthcheck: { test: [CMD, pg_isready, --username, ionet, --host, 127.0.0.1], interval: 5s }
    networks: [database]
    shm_size: 1gb
    volumes: ["postgres:/var/lib/postgresql/data"]

configs:
  network: { file: network.json }

secrets:
  cloud: { file: funding.json }
  oracle: { file: oracle.json }

networks:
  database: { internal: true }

volumes: { cloud: {}, gateway: {}, indexer: {}, oracle: {}, postgres: {} }
