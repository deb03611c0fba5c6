entries() {
    if [ ! -f "$1" ]; then
        echo "error: cannot read $1" >&2; exit 1
    fi
    grep -v '^#' "$1"
}
