#!/usr/bin/env bash
# Installs fanout from its packaged crate, or with `git` from this repository's HEAD, and runs the demo elsewhere.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ "${1:-}" = git ]; then
    source=(--git "file://$checkout" fanout)
else
    cargo package --manifest-path "$checkout/Cargo.toml" --locked --allow-dirty --no-verify --target-dir "$scratch"
    tar -xf "$scratch"/package/fanout-*.crate -C "$scratch"
    source=(--path "$scratch"/fanout-*)
fi
# A debug build, in a folder that is kept: this tests the packaging, and not the optimiser.
cargo install --locked --debug --root "$scratch" --target-dir "$checkout/target/install" "${source[@]}"

# Only what the demo needs, so that no coding agent can be found.
mkdir "$scratch/home"
for tool in bash sh git cat cut expr grep ls mv sed tr dirname; do
    ln -s "$(type -P "$tool")" "$scratch/bin/"
done
cd "$scratch"
env -i HOME="$scratch/home" PATH="$scratch/bin" fanout demo sample
test "$(git -C sample rev-list --count main..fanout/logging)" = 8
