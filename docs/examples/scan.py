#!/usr/bin/env python3
"""Scan one host through engage's HTTP API, and print what was found.

    ENGAGE_SERVER=http://127.0.0.1:7070 ENGAGE_TOKEN=... scan.py ENGAGEMENT HOST

It needs only the standard library.
"""

import base64
import json
import os
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid


def request(path, body=None):
    """Make a call. A refusal that says when to try again is tried again."""
    headers = {"Authorization": "Bearer " + os.environ["ENGAGE_TOKEN"]}
    if body is not None:
        # The key stays the same for every try, so the call takes effect once.
        headers |= {"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}
        body = json.dumps(body).encode()
    url = os.environ["ENGAGE_SERVER"] + "/v1" + path
    while True:
        try:
            return urllib.request.urlopen(urllib.request.Request(url, body, headers))
        except urllib.error.HTTPError as answer:
            problem = json.load(answer)
            print(f"{problem['code']}: {problem['detail']}", file=sys.stderr)
            if "retry_after_seconds" not in problem:
                sys.exit(1)
            time.sleep(problem["retry_after_seconds"])


def call(path, body=None):
    return json.load(request(path, body))


def listing(path):
    cursor = ""
    while cursor is not None:
        page = call(f"{path}&cursor={urllib.parse.quote(cursor)}")
        yield from page["items"]
        cursor = page.get("next")


def follow(run):
    """Print a run's output as it comes, and return the run once it is over."""
    event = None
    for line in request(f"/runs/{run['id']}/output/stream"):
        field, _, value = line.decode().strip().partition(": ")
        if field == "event":
            event = value
        elif field == "data" and event == "output":
            for text in base64.b64decode(json.loads(value)["data"]).splitlines():
                print("|", ascii(text)[2:-1])  # a target wrote some of this
        elif field == "data" and event == "end":
            return json.loads(value)
    sys.exit(f"the stream broke; {run['id']} goes on")


def main(name, host):
    engagement = f"/engagements/{name}"
    decision = call(f"{engagement}/decision?destination={host}:443")
    if decision["code"] == "needs_approval":
        wanted = {"target": decision["entry"], "ttl_seconds": 600, "reason": "a port scan"}
        approval = call(f"{engagement}/approvals", wanted)
        print("waiting for: engage approve", approval["id"], flush=True)
        while approval["state"] == "pending":
            approval = call(f"/approvals/{approval['id']}?wait=60")
        if approval["state"] != "granted":
            sys.exit("the request is " + approval["state"])
    elif not decision["allowed"]:
        sys.exit(decision["reason"])

    order = {
        "argv": ["nmap", "-n", "-Pn", "-p", "22,80,443", "-oX", "out/scan.xml", host],
        "targets": [host],
        "timeout_seconds": 300,
        "reason": "see what " + host + " offers",
    }
    run = follow(call(f"{engagement}/runs", order))
    print("the run is", run["state"], "with conditions", run["conditions"])
    for service in listing(f"{engagement}/services?run={run['id']}"):
        print("open: {address}:{port}/{protocol}".format(**service))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
