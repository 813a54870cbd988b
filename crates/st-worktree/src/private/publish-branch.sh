#!/bin/sh
# Written by st: shows this worktree's branch in the repository that it was made from.
[ "$1" = committed ] || exit 0
private=${0%/*}/..
[ -f "$private/st-branch" ] || exit 0
read -r own <"$private/st-branch"
while read -r _ new name; do
    # A deletion is all zeros, and stays private.
    case $new in *[!0]*) ;; *) continue ;; esac
    [ "$name" = "$own" ] || continue
    unset GIT_COMMON_DIR GIT_WORK_TREE GIT_QUARANTINE_PATH
    GIT_CONFIG_GLOBAL=/dev/null git --git-dir="$private/../../../.." -c core.hooksPath=/dev/null \
        update-ref --no-deref -m "st: follow the worktree" "$name" "$new" 2>/dev/null &&
        echo "$new" >"$private/st-published"
done
exit 0
