ruff check
ruff format --check
# One at a time, since scripts share names. The peers that they import need not be installed.
git ls-files -z '*.py' ':!*/test_*.py' |
  xargs -0 -n1 mypy --strict --ignore-missing-imports --cache-dir target/mypy
