# The demo's worker. It gets the same prompt as a model would, on standard input, and edits its worktree.
set -e
prompt=$(cat)

rewrite() {
    sed -E "$2" "$1" >"$1.new"
    mv "$1.new" "$1"
}

case $FANOUT_UNIT in
add-log)
    cat >lib/log.sh <<'LOG'
warn() {
    echo "warning: $*" >&2
}

die() {
    echo "error: $*" >&2
    exit 1
}
LOG
    ;;
load-log)
    rewrite bin/ledger '/^lib=/a\
. "$lib/log.sh"
'
    ;;
convert-*)
    module=lib/${FANOUT_UNIT#convert-}.sh
    rewrite "$module" 's/echo "error: (.*)" >&2; exit 1/die "\1"/; s/echo "warning: (.*)" >&2/warn "\1"/'
    # It knows only the usual spelling, until the evidence of a failed attempt shows it another.
    case $prompt in
    *'echo 1>&2'*) rewrite "$module" 's/echo 1>&2 "error: (.*)"; exit 1/die "\1"/' ;;
    esac
    ;;
add-lint)
    echo '! grep -n ">&2" bin/ledger $(ls lib/*.sh | grep -v lib/log.sh)' >test/lint.sh
    ;;
document)
    printf '\n## Messages\n\nReport problems with `warn` and `die` from lib/log.sh.\n' >>README.md
    ;;
*)
    echo "NEEDS_CONTEXT: this script knows nothing of $FANOUT_UNIT"
    ;;
esac
