#!/bin/sh
# Runs the commands of st with --json in a new repository, inside tmux, and checks their exit codes.
# For each it prints its name as a JSON string, and then its output.
# shellcheck disable=SC2016
set -eu

# exits CODE COMMAND [ARGUMENT...]
exits() {
    expected=$1 command=$2 code=0
    shift 2
    echo "\"st $command\""
    # shellcheck disable=SC2086
    st --json $command "$@" >../output || code=$?
    [ "$code" = "$expected" ] || { echo "st $command $* exits $code, not $expected" >&2; exit 1; }
    if [ -s ../output ]; then cat ../output; else echo null; fi
}
ok() { exits 0 "$@"; }
await() { until "$@" >/dev/null; do sleep 0.05; done; }
question() { st attention ls --as person/legal | sed -n '1s/ for person.*//p' | grep .; }

# A script that is held keeps the report of its start from depending on the machine's speed.
hold="until [ -e '$PWD/../go' ]; do [ -d '$PWD' ] || exit 9; sleep 0.05; done"
script() { rm -f ../go && printf '%s\n%s\n' "$hold" "$1" >../task; }
go() { touch ../go; }

ok doctor
ok man ../man
ok setup claude
ok setup claude --remove
for shell in bash elvish fish powershell zsh; do ok completions $shell; done
for skill in orchestrate worker; do ok 'skills get' $skill; done

ok 'fact set' resource/spec state=out pages:=12
ok 'fact get' resource/spec
ok 'fact log' resource/spec
ok 'fact list' resource/
ok 'fact ls'
ok 'message send' person/user Hello --name hello
ok 'message list'
ok 'message ls'
ok 'message read' hello

echo 'gate "runs" { exec "true" }; gate "holds" { has "file/README.md" "hello" }' >../pass.kdl
echo 'gate "runs" { exec "false" }' >../fail.kdl
echo 'gate "legal" type="human" { reviewer "person/legal"; question "Is it legal?" }' >../human.kdl
ok 'gate check' ../pass.kdl
exits 1 'gate check' ../fail.kdl
exits 5 'gate check' ../human.kdl

ok 'run new' plan
script 'echo a >a; (echo b >README.md) 2>/dev/null; echo Done.'
ok 'task create' a --task ../task --worktree --owns a --gates ../pass.kdl
ok 'task create' b --task ../task --worktree --deps a --gate false
exits 2 'task create' a --task ../task
ok 'task edit' a --attempts 2
for format in text mermaid dot; do ok 'task graph' --format $format; done
ok 'task wait'
ok 'task start' a --headless
exits 5 'task wait' --timeout 1ms
ok 'worker own' a 'a,c'
go
ok 'worker wait' a
ok 'task verify' a
ok 'task show' a
ok 'worker read' a
ok 'worker diff' a
ok 'worker diff' a --stat
ok 'worker ask' a 'Is it sound?' --agent reader --headless
exits 1 'task run' --headless --merge
exits 4 'task wait'
ok 'task list'
ok 'task show' b
ok status
ok 'attention ls'
ok 'task retry' b --feedback Again.
ok 'task cancel' b
ok 'task accept' b --reason Fine.
exits 3 'task wait'
ok 'task run'
ok 'worker list'
ok 'worker trees'
ok 'worker clean' --merged
ok 'worker clean' b --force
ok 'worker restore'
ok 'worker restore' b
ok 'worker clean' --spares

ok 'run new' blocked
script 'echo c >c'
go
ok 'task create' apart --task ../task --worktree
ok 'task create' shared --task ../task --deps apart
st task start apart --headless >&2
st worker wait apart >&2
exits 6 'task wait'
ok 'run merge'
ok 'run cancel'

ok 'run new' workers
script 'echo $ST_WORKER >fan'
ok 'worker start' --name f --task ../task --fan 3 --gate true --headless
go
ok 'worker wait' f
ok 'worker fan' f
ok 'task show' f
ok 'worker pick' f-1 --commit
ok 'task show' f

script "echo w >w; git add w; git commit -qm W; echo x >x; st --json worker done --summary Done. >'$PWD/../done'"
ok 'worker start' --name w --task ../task --worktree --headless
go
ok 'worker wait' w
echo '"st worker done"' && cat ../done
ok 'worker merge' w
rm ../go
ok 'worker send' w "$hold; st --json worker fail --reason No. >'$PWD/../fail'"
go
exits 1 'worker wait' w
echo '"st worker fail"' && cat ../fail

script true
ok 'worker start' --name window --task ../task --window
ok 'worker adopt' "$(tmux new-window -d -P -F '#{pane_id}' -c "$PWD" cat)" --name adopted
ok 'worker stop' window
ok 'worker stop' adopted

go
st worker start --name signed --task ../task --worktree --gates ../human.kdl --attempts 2 --headless >&2
await question
ok 'attention list'
ok status
ok 'attention reject' "$(question)" --as person/legal --reason No.
await question
ok 'attention approve' "$(question)" --as person/legal --reason Yes.
ok 'worker wait' signed
ok 'task show' signed

script "[ -n \"\$ST_ANSWER\" ] || st --json worker block --question Which? >'$PWD/../asked'; exit 1"
ok 'worker start' --name asks --task ../task --budget 2M --stall 5m --headless
go
exits 1 'worker wait' asks
echo '"st worker block"' && cat ../asked
ok 'attention answer' asks This.
exits 1 'worker wait' asks
ok 'attention dismiss' asks
ok 'run report'

cat >../mission.kdl <<'KDL'
mission "notes" {
  input "version" kind="text"
  step "write" {
    assigned-to "agent/sh"
    worktree
    goal "echo ${input.version} >notes; st fact set resource/notes state=written"
    produces { resource "notes" { state "written" } }
  }
}
KDL
ok 'mission check' ../mission.kdl
echo 'step "a" { unknown }' >../wrong.kdl
exits 2 'mission check' ../wrong.kdl
ok 'mission run' ../mission.kdl --input version=1 --run notes --merge --headless
ok 'task show' notes/write
ok 'run list'
ok 'run use' plan
ok 'run rm' workers --force
