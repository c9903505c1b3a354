#!/bin/sh
# Cargo rebuilds a dependency whose path has changed. So a build that needs no download uses the
# user's own Cargo home, which it only reads, and anything else the run's private one.
PATH=$(printf %s "$PATH" | tr : '\n' | grep -Fvx "${0%/*}" | paste -sd : -)
case " $* " in
*" --target"[\ =]* | *" --manifest-path"*) exec cargo "$@" ;;
*" --features"* | *" --all-features"* | *" -F"*) features=--all-features ;;
esac
case $1 in
b | build | c | check | t | test | r | run | bench | clippy | doc | nextest)
  CARGO_HOME=$FANOUT_CARGO_HOME cargo tree --frozen --workspace ${features:+"$features"} \
    >/dev/null 2>&1 </dev/null && CARGO_HOME=$FANOUT_CARGO_HOME
  ;;
esac
exec cargo "$@"
