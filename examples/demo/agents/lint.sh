# The demo's reviewer. It approves with exit 0, and rejects with exit 1 and its findings.
status=0
for file in $(git diff --name-only --diff-filter=d "$FANOUT_BASE" HEAD -- bin '*.sh'); do
    sh -n "$file" 2>&1 || status=1
    if grep -HnE '(die|warn) "(error|warning):' "$file"; then
        echo "$file: die and warn add the prefix themselves"
        status=1
    fi
done
exit "$status"
