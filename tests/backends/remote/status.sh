# shellcheck shell=bash
# What `plait status` shows of a job, from its wait for workers to its end.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
start_server --loglevel warning
export PLAIT_REMOTE_LEASE=2s SAMPLE_LABEL=$'é "a\\b"\n\e[2J\xff'

# holds EXPRESSION: Python, of the tables of one report.
holds() {
    "$plait" status --json >json
    /usr/bin/python3 -c 'import json, sys; sys.exit(not eval(f"({sys.argv[1]})", json.load(open("json"))))' "$1"
}

# has_metric NAME VALUE_PATTERN
has_metric() {
    grep -qE "^plait_$1(\{.*\})? $2\$" gauges || fail "$1 is not $2: $(<gauges)"
}

read_metrics() {
    "$plait" status --metrics >gauges
    ! command -v promtool >/dev/null || promtool check metrics <gauges
}

read_metrics
has_metric jobs 0

# Two jobs with one label make one series. Their work counts although there is no pool yet.
printf '[job "é *"]\nbackend = remote\n' >steer.conf
mkdir gates
PLAIT_CONFIG=steer.conf start "$sample" 2 "$scratch/gates" >/dev/null
caller=$!
PLAIT_CONFIG=steer.conf start "$sample" 2 "$scratch/gates" >/dev/null
killed=$!
await holds 'len(jobs) == 2 and all(job["queued_seconds"] > 0 for job in jobs)'
holds 'jobs[0]["pool"] == "" and jobs[0]["seconds_left"] is None' || fail "$(<json)"
read_metrics
has_metric queued_items 160
has_metric queued_age_seconds '[0-9.]*[1-9][0-9.]*'
grep -qF 'label="é \"a\\b\"\n\\x1b[2J\\xff"' gauges || fail "the label is changed: $(<gauges)"
kill -KILL "$killed"

touch gates/go.0
start "$plait" worker -j 2 -- "$sample"
await holds 'len(jobs) == 1 and jobs[0]["workers"] == 2 and jobs[0]["rate"] > 0 and
    queues[0]["busy"] == 2 and all((w["seconds"] or 0) > 0.2 for w in workers) and
    jobs[0]["done"] + jobs[0]["queued"] + sum(w["items"] for w in workers) == 80'
/usr/bin/python3 - "$caller" <<'END'
import json, sys
status = json.load(open("json"))
(job,) = status["jobs"]
assert job["label"] == 'é "a\\b"\n\x1b[2J\ufffd' and job["caller"].endswith(":" + sys.argv[1]), job
assert (job["program"], job["task"], job["total"], job["failed"]) == ("sample", "draw", 80, 0), job
assert 0 < job["done"] <= 40 and job["seconds_left"] > 0, job
for worker in status["workers"]:
    assert (worker["job"], worker["label"], worker["task"]) == (job["id"], job["label"], "draw")
    assert worker["item"] + worker["items"] > 40 and worker["pool"] == job["pool"], worker
END
read_metrics
has_metric workers_busy 2
has_metric workers_idle 0
"$plait" status >text
if ! grep -qF 'é "a\b"\x0a\x1b[2J\xff  ' text || grep -q $'\e' text; then
    fail "the label is not text: $(<text)"
fi

# A watch prints an object a line, and ends with its reader.
("$plait" status --json --watch --interval 0.01 || true) | head -n 3 >watched
expect_output 3 grep -c '^{"jobs": \[{.*}$' watched
expect_failure 2 'takes seconds' "$plait" status --watch --interval 0
expect_failure 2 'neither' "$plait" status --metrics --json

touch gates/go.1
wait "$caller"
await holds 'jobs == []'
await holds 'queues[0]["idle"] == 2 and workers[0]["job"] == "" and workers[0]["seconds"] is None'

export PLAIT_CONFIG=steer.conf
expect_output remote "$plait" config get backend --job 'é 1'
expect_output pthreads,fork "$plait" config get backend --job other
"$plait" config --job 'é 1' >settings
grep -qxF 'backend = remote  (steer.conf:2 [job "é *"])' settings || fail "$(<settings)"
printf '[job "a"]\nworkers = many\n' >steer.conf
expect_failure 0 'warning: bad value "many"' "$plait" config >/dev/null
expect_failure 1 'bad value "many"' "$plait" config --job a >/dev/null
command -v promtool >/dev/null || skip "all else passed, but promtool is not in PATH"
