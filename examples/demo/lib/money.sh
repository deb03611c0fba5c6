to_cents() {
    case $1 in
    *[!0-9.]* | '')
        echo "error: $1 is not an amount" >&2; exit 1
        ;;
    *.??) expr "${1%.*}" \* 100 + "${1#*.}" ;;
    *)
        echo "warning: $1 has no cents" >&2
        expr "$1" \* 100
        ;;
    esac
}
