git grep -lz -e '^#!/usr/bin/env bash' -- ':!*.md' ':!*.rs' | xargs -0 shellcheck
shellcheck --shell=bash .ci/steps/*.sh
