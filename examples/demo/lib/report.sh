report_total() {
    lines=$(entries "$1")
    total=0
    for amount in $(echo "$lines" | cut -d, -f2); do
        cents=$(to_cents "$amount")
        total=$((total + cents))
    done
    if [ "$total" -gt 100000 ]; then
        echo "warning: over budget" >&2
    fi
    printf '%d.%02d\n' $((total / 100)) $((total % 100))
}
