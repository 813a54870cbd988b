#!/bin/sh
# Stands for st 0.1.0 on another machine. It answers each request with the next recorded answer to one of
# its kind, and adds the lines that it hears to $HOME/heard. $RECORDED is the folder of the recordings.
set -eu
cd "$HOME"

[ "$1" != --version ] || exec echo st 0.1.0
[ "$1 $2" = '__machine 0.1.0' ] || exit 78

if [ "$3" = git ]; then
    # The refs have the worker's name on this machine in them, which is new each time.
    recording=$(grep -l "$5" "$RECORDED"/*.args)
    LC_ALL=C sed "s|posts/[0-9a-f]\{16\}|posts/$(cat worker)|g" "${recording%.args}.out"
    exec cat >/dev/null
fi

echo "$4" >worker
hear() { IFS= read -r line && printf '%s\n' "$line" | tee -a heard; }
kind=$(hear | cut -d'"' -f2)
recordings=$(cd "$RECORDED" && grep -l "^{\?\"$kind\"" -- *.in)
for recording in $recordings; do
    if mkdir "$recording" 2>/dev/null; then break; fi
done
exec 3<&0
grep -v '^st 0.1.0$' "$RECORDED/${recording%.in}.out" | while IFS= read -r word; do
    printf '%s\n' "$word"
    case $word in '{"Note"'*) hear <&3 >/dev/null ;; esac
done
exec cat >/dev/null
