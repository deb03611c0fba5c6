# The plain way: a new worktree for each unit, $1 at a time; then test and merge one by one.
set -euo pipefail
export ROOT=$PWD/..

work() {
    flock "$ROOT/lock" git worktree add -q --no-checkout -b "$1" "$ROOT/trees/$1" main
    (cd "$ROOT/trees/$1" && git reset -q --hard && sh "$ROOT/plan/tasks/$1.sh" >/dev/null && git -c gc.auto=0 commit -qam "$1")
    rm -rf "$ROOT/trees/$1"
}
export -f work
cut -d' ' -f1 "$ROOT/plan/list" | xargs -P "$1" -n 1 bash -ec 'work "$0"'

while read -r unit check; do
    git -c gc.auto=0 merge -q --no-edit "$unit"
    bash -c "$check"
done <"$ROOT/plan/list"
