"""Checks the timeline that traced.c leaves. Usage: trace_test.py FILE BACKEND LABEL-AS-JSON"""
import json
import sys
from collections import defaultdict
from decimal import Decimal

path, backend, label = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
with open(path, encoding="utf-8") as file:
    events = json.load(file, parse_float=Decimal)["traceEvents"]
slices = [event for event in events if event["ph"] == "X"]


def find(category, name):
    return [each for each in slices if (each["cat"], each["name"]) == (category, name)]


for name, jobs in ((label, 1), ("threads", 30), ("child", 1)):
    assert len(find("job", name)) == jobs, (name, len(find("job", name)))
    assert {job["args"]["backend"] for job in find("job", name)} == {backend}
    times = [0] * 1000
    for chunk in find("chunk", name):
        first = chunk["args"]["index"]
        for item in range(first, first + chunk["args"]["count"]):
            times[item] += 1
    assert min(times) == jobs == times[0] == times[-1], (name, times)
assert len(find("retry", "retry")) == 32, len(find("retry", "retry"))

parent = find("job", label)[0]["pid"]
assert find("job", "child")[0]["pid"] != parent
waits = [each for each in slices if each["cat"] == "lock" and each["args"]["code"] != "PLAIT_OK"]
assert len(waits) == 4 and all("gate" in each["name"] and each["dur"] > 1000 for each in waits)
assert all((each["pid"] != parent) == (backend == "fork") for each in waits)

# A viewer drops slices that overlap on one track.
named = {(each["pid"], each["tid"]) for each in events if each["name"] == "thread_name"}
free_at = defaultdict(int)
for each in sorted((s for s in slices if s["dur"] > 0), key=lambda s: s["ts"]):
    track = each["pid"], each["tid"]
    assert each["cat"] == "lock" or track in named, each
    assert each["ts"] >= free_at[track], each
    free_at[track] = each["ts"] + each["dur"]
