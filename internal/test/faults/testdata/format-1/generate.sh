#!/usr/bin/env bash
# Writes the fixtures in this directory with the release that used storage format 1.
# Usage: generate.sh BINARY
set -euo pipefail
binary=$1
target=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
export SCHED_HOME=$work/home SCHED_AUTOSTART=0 TZ=UTC HOME=/ PATH=/usr/bin:/bin
trap '"$binary" stop --now >/dev/null 2>&1; rm -rf "$work"' EXIT
cd /

sched() { "$binary" "$@" >/dev/null; }
add() { sched add "$1" --at 2099-01-01 "${@:2}"; }
trigger() { for name; do sched run "$name" 2>/dev/null || true; done; }
kill_runner() { kill -9 "$("$binary" status --json | sed -n 's/.*"pid": *\([0-9]*\).*/\1/p')"; }
block="while [ -e $work/gate ]; do sleep 0.2; done"
touch "$work/gate"

sched start
add ok --env TOKEN=secret --group reports -- 'echo hello'
add large -- 'seq 5000'
add failed -- 'echo oops; exit 3'
add timeout --timeout 100ms -- 'sleep 60'
add signal -- 'kill -SEGV $$'
add not-found -- 'no-such-program; exit $?'
add not-executable -- '/etc/passwd; exit $?'
mkdir "$work/gone"
add start-failed --dir "$work/gone" -- true
rmdir "$work/gone"
sched calendar add holidays --date "$(date +%F)" --date "$(date -d tomorrow +%F)"
sched add calendar --after ok --calendar holidays -- true
for name in retry paused removed retries-lowered; do
	add "$name" --retries 3 --retry-delay 1000h -- false
done
add killed -- "$block"
add overlap -- "$block"
add backlog --overlap queue -- "$block"
add replaced --overlap replace -- "$block"
for policy in abort discard discard-oldest caller-runs; do
	sched pool add "$policy" --mode elastic --core 1 --max 1 --queue 1 --reject "$policy"
	add "pool-$policy" --pool "$policy" --overlap allow -- "$block"
	trigger "pool-$policy"{,,,}
done
trigger ok large failed timeout signal not-found not-executable start-failed
trigger retry paused removed retries-lowered killed overlap overlap backlog{,,} replaced
sleep 3
trigger replaced
sched kill killed
sched pause paused
sched rm removed
sched edit retries-lowered --retries 0
echo '@yearly echo table' | sched crontab -
sleep 2
sched db backup "$work/backup"
"$binary" history --limit 0 --json >"$target/backup-history.json"

sched add missed --every 1s -- true
sched add rescheduled --every 1s -- true
sched stop --now
sleep 3
sched edit rescheduled --at 2099-01-01
sched start
sched pause missed
add interrupted -- "touch $work/gate2; while [ -e $work/gate2 ]; do sleep 0.2; done"
trigger interrupted
sleep 2
kill_runner
rm "$work/gate2"
sleep 2
sched start
sleep 2
sched stop --now
"$binary" history --limit 0 --json >"$target/home-history.json"
"$binary" export >"$target/home-export.toml"
tar -C "$SCHED_HOME" -czf "$target/home.tar.gz" sched.db output
gzip -9 <"$work/backup" >"$target/backup.gz"

# A file size limit interrupts an apply of 3,000 jobs after its journal is complete.
for index in $(seq 3000); do
	printf '[jobs.job-%d]\ncron = "@yearly"\ncommand = "true"\ndir = "/"\n' "$index"
done >"$work/jobs.toml"
for limit in $(seq 512 128 4096); do
	export SCHED_HOME=$work/journal-$limit
	message=$(ulimit -f "$limit" && "$binary" apply "$work/jobs.toml" 2>&1) || true
	if [[ $message == *"only partly in force"* ]]; then
		tar -C "$SCHED_HOME" -czf "$target/journal.tar.gz" sched.db
		exit
	fi
done
echo "no limit left a pending journal: $message" >&2
exit 1
