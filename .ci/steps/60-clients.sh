# `fanout mcp` under the official client, and the extension in real Pi.
clients_path=$(tests/clients/install):$PATH
linters=${XDG_CACHE_HOME:-$HOME/.cache}/fanout-node
npm install --silent --prefix "$linters" oxlint prettier typescript
"$linters/node_modules/.bin/oxlint" --deny-warnings pi tests/clients
"$linters/node_modules/.bin/prettier" --check --print-width 120 pi tests/clients/*.ts
"$linters/node_modules/.bin/tsc" --project pi
cargo build --locked
PATH=$clients_path node --test tests/clients/*.test.ts
