export_entries() {
    if [ -z "$2" ]; then
        echo 1>&2 "error: name a format"; exit 1
    fi
    if [ "$2" != json ]; then
        echo "error: unknown format $2" >&2; exit 1
    fi
    entries "$1" | sed 's/\(.*\),\(.*\),\(.*\)/{"date": "\1", "amount": \2, "note": "\3"}/'
}
