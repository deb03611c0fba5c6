failures=0
expect() {
    wanted=$1
    shift
    got=$(sh bin/ledger "$@" 2>&1; echo "exit $?")
    if ! echo "$got" | tr '\n' ' ' | grep -F -- "$wanted" >/dev/null; then
        echo "ledger $*: wanted '$wanted', got '$got'"
        failures=$((failures + 1))
    fi
}

expect 'warning: 950 has no cents warning: over budget 1011.40 exit 0' total test/books.csv
expect 'error: cannot read nothing.csv exit 1' total nothing.csv
expect '"note": "groceries"} exit 0' export test/books.csv json
expect 'error: unknown format xml exit 1' export test/books.csv xml
expect 'error: name a format exit 1' export test/books.csv
exit "$failures"
