#!/bin/sh
# Written by st: a push must not carry work past the gates into one of the user's branches or tags.
private=${0%/*}/..
own=
[ -f "$private/st-branch" ] && read -r own <"$private/st-branch"
while read -r _ _ name _; do
    [ "$name" != "$own" ] || continue
    if cut -d ' ' -f 2 "$private/st-seen" | grep -Fqx -e "$name"; then
        echo "st: $name is the user's, and only a merge that has passed its gates may change it." >&2
        echo "st: commit on your own branch; st delivers it." >&2
        exit 1
    fi
done
