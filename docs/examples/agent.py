#!/usr/bin/env python3
"""A scripted agent: scan a host, log in to its web application, and try three pages from that session.

    ENGAGE_SERVER=... ENGAGE_TOKEN=... APP_PASSWORD=... agent.py ENGAGEMENT HOST USER

Where this script decides, a model would.
"""

import os
import sys

from engage_sdk import Blocked, BudgetSpent, Client

PAGES = ["/account", "/admin", "/billing"]


def main(name: str, host: str, user: str) -> None:
    engagement = Client().engagement(name)
    with engagement.vm(ttl_seconds=900, reason="look at the web application") as vm:
        scan = vm.exec(["nmap", "-n", "-Pn", "-p", "22,80,443,8080", "-oX", "out/ports.xml", host]).check()
        ports = sorted(service.port for service in engagement.services(run=scan.id))
        print("open:", ports)
        site = f"http://{host}:{8080 if 8080 in ports else 80}"

        # Arguments are on the record. Of standard input only a hash is.
        form = ["--data-urlencode", f"user={user}", "--data-urlencode", "password@-"]
        vm.exec(["curl", "-fsS", "-c", "cookies", *form, site + "/login"], input=os.environ["APP_PASSWORD"]).check()
        logged_in = vm.snapshot(note=f"logged in as {user}")

    with logged_in.forks(len(PAGES), ttl_seconds=900) as branches:
        curl = ["curl", "-sSL", "--connect-timeout", "3", "-b", "cookies", "-o", "out/page", "-w", "%{http_code}"]
        runs = [branch.spawn([*curl, site + page]) for branch, page in zip(branches, PAGES, strict=True)]
        for branch, page, run in zip(branches, PAGES, runs, strict=True):
            try:
                status = run.wait().check().stdout
            except Blocked as blocked:
                print(page, "leads out of scope:", *blocked.result.blocked)
                branch.mark(outcome="dead_end", note="it leads out of scope")
                continue
            print(page, "answers", status)
            if page == "/admin" and status == "200":
                finding = engagement.add_finding(
                    title="An ordinary user can open the administration page",
                    severity="high",
                    target=site + page,
                    citations=[{"run": run.id, "artifact": "page"}],
                )
                print("drafted", finding.id)
    print(engagement.tree())


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except BudgetSpent as spent:
        sys.exit(f"stopping here: {spent}")
