#!/usr/bin/env bash
# Stands in for a model: approves unless a file has lost a test or an assertion.
set -eu

count() { grep -cE '\bit\(|\bassert[.(]|\.expect\(' || true; }

for item in $FANOUT_ITEMS; do
    old=$(git show "$FANOUT_BASE:$item" 2>/dev/null | count)
    new=$(count < "${item%.js}.mjs")
    if [ "$new" -lt "$old" ]; then
        echo "$item had $old tests and assertions, and now has $new"
        exit 1
    fi
done
