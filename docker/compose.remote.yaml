# Lets in workers on other machines: docker compose -f compose.yaml -f compose.remote.yaml up -d
# These two connections are not encrypted, so PRIVATE_ADDRESS must be on a private network or a VPN.
services:
  database:
    ports: ["${PRIVATE_ADDRESS:?set it in .env}:5432:5432"]
  broker:
    ports: ["${PRIVATE_ADDRESS:?set it in .env}:6379:6379"]
  web:
    environment:
      STORAGE_URL: ${STORAGE_URL:?workers on other machines need it}
