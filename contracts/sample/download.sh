#!/bin/sh
# Usage: download.sh FILE. COPY is the program that copies, and REMOTE the other side.
for _ in 1 2 3; do
    ${COPY:-cp} "$REMOTE/$1" . && exit 0
done
exit 1
