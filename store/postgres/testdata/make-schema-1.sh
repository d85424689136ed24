#!/bin/sh
# Writes schema-1.sql.gz. SCHED is a binary of commit 903ada8, and SCHED_STORE the URL of an empty database.
set -eu
SCHED_HOME=$(mktemp -d)
export SCHED_HOME SCHED_AUTOSTART=0 TZ=UTC PATH=/usr/bin:/bin
trap 'rm -r "$SCHED_HOME"' EXIT
dump=$(cd "$(dirname "$0")" && pwd)/schema-1.sql.gz
cd /

wait_for_status() {
	until "$SCHED" history "$1" --json | grep -q "\"status\": *\"$2\""; do sleep 0.2; done
}

"$SCHED" start --node old --label fixture
"$SCHED" add 备份 --in 10ms --group nightly -- 'echo 完成'
"$SCHED" add verbose --in 10ms -- 'seq 1000'
"$SCHED" add follower --after verbose -- true
"$SCHED" add slow --in 10ms --timeout 100ms -- 'sleep 60'
"$SCHED" add signalled --in 10ms -- 'kill -TERM $$'
"$SCHED" add absent --in 10ms -- 'no-such-program; exit $?'
"$SCHED" add retried --in 10ms --retries 1 --retry-delay 87600h -- false
"$SCHED" add overlapping '* * * * * *' -- 'sleep 60'
"$SCHED" add removed @daily -- true
"$SCHED" rm removed
for expected in 备份:ok verbose:ok slow:timeout signalled:failed absent:failed retried:queued overlapping:skipped; do
	wait_for_status "${expected%:*}" "${expected#*:}"
done
"$SCHED" pause overlapping
"$SCHED" stop --now
psql --quiet --command "update sched.nodes set home = 'fixture'" "$SCHED_STORE" # the host name is not part of the fixture
pg_dump --schema sched --inserts --no-owner "$SCHED_STORE" | grep -v '^\\' | gzip -9n >"$dump"
