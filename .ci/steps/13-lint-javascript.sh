# Workflow scripts are a dialect that only `fanout validate` reads, so this is the sandbox's own code.
node_tools=${XDG_CACHE_HOME:-$HOME/.cache}/fanout-node
npm install --silent --prefix "$node_tools" oxlint prettier typescript
export PATH=$PATH:$node_tools/node_modules/.bin
oxlint --deny-warnings engine/script/src
prettier --check --print-width 120 engine/script/src/runtime/*.{js,ts}
tsc --project engine/script
