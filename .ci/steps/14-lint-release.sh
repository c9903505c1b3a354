release_tools=${XDG_CACHE_HOME:-$HOME/.cache}/fanout-release-tools
[ -x "$release_tools/bin/actionlint" ] ||
  micromamba create --quiet --yes --prefix "$release_tools" --channel conda-forge actionlint cargo-deny
"$release_tools/bin/actionlint"
"$release_tools/bin/cargo-deny" --locked check licenses bans sources
pytest --quiet tests/test_release.py
