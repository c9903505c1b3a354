# Installs the command from the packages alone, and runs it in an empty folder.
rm -rf target/package
cargo package --workspace --exclude fanout-testkit --locked --no-verify --allow-dirty --quiet
patches=()
for package in "$PWD"/target/package/*.crate; do
  tar --extract --touch --file "$package" --directory target/package
  folder=${package%.crate}
  ls "$folder"/{README.md,LICENSE-MIT,LICENSE-APACHE} >/dev/null
  crate=$(sed -n 's/^name = "\(.*\)"/\1/p' "$folder/Cargo.toml.orig" | head -n 1)
  [ "$crate" = fanout ] || patches+=(--config "patch.crates-io.$crate.path='$folder'")
done
# Only this puts the packages beside it into the lock file, and keeps every other version.
cargo metadata --quiet --format-version 1 --manifest-path target/package/fanout-[0-9]*/Cargo.toml "${patches[@]}" >/dev/null
elsewhere=$(mktemp -d)
cargo install --debug --locked --quiet --path target/package/fanout-[0-9]*/ "${patches[@]}" \
  --target-dir target --root "$elsewhere"
mkdir "$elsewhere/empty"
(cd "$elsewhere/empty" && ../bin/fanout tune --seeds 1 >/dev/null)
rm -r "$elsewhere"
