# Programs that the tests start, and the linters.
packages postgresql redis-server openssl
command_from chromium chromium
command_from curl curl
command_from jq jq
command_from npm npm
command_from shellcheck shellcheck
command_from tmux tmux

python_tools=${XDG_CACHE_HOME:-$HOME/.cache}/fanout-python
python3 -m venv "$python_tools"
"$python_tools/bin/pip" install --quiet --disable-pip-version-check mypy pytest ruff
export PATH=$PATH:$python_tools/bin
