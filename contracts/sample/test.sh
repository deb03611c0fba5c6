#!/bin/sh
# Both scripts get past two failures, and report a copy that never works.
set -eu
sample=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
echo 'echo >> tries; [ $(wc -l < tries) -ge 3 ]' > flaky.sh

for script in upload download; do
    rm -f tries
    REMOTE=remote COPY="sh flaky.sh" sh "$sample/$script.sh" file
    if REMOTE=remote COPY=false sh "$sample/$script.sh" file; then
        echo "$script.sh hid a failure" >&2
        exit 1
    fi
done
