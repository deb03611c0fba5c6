#!/bin/sh
# Usage: upload.sh FILE. COPY is the program that copies, and REMOTE the other side.
for _ in 1 2 3; do
    ${COPY:-cp} "$1" "$REMOTE/" && exit 0
done
exit 1
