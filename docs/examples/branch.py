#!/usr/bin/env python3
"""Scan a host over MCP, save the VM, and try two things from that state.

    branch.py ENGAGEMENT HOST

It starts `engage mcp ENGAGEMENT` and speaks JSON-RPC to it, as an agent's host
would. Any MCP client library does what rpc() does here.
"""

import itertools
import json
import subprocess
import sys

if len(sys.argv) != 3:
    sys.exit(__doc__)
name, host = sys.argv[1:]
server = subprocess.Popen(["engage", "mcp", name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
ids = itertools.count(1)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)


def rpc(method, **params):
    send(id=next(ids), method=method, params=params)
    return next(m for m in map(json.loads, server.stdout) if "id" in m)["result"]


def tool(tool_name, /, **arguments):
    result = rpc("tools/call", name=tool_name, arguments=arguments)
    if result.get("isError"):
        sys.exit(result["content"][0]["text"])
    return result["structuredContent"]


def execute(vm, command):
    """Run a command to its end. A long one comes back early, to be polled."""
    run = tool("exec", vm=vm, command=command)
    output = run.get("untrusted_stdout", "")
    while not run["done"]:
        run = tool("get_run", run=run["run"], cursor=run.get("next_cursor", ""))
        output += run.get("untrusted_stdout", "")
    for block in run.get("blocked", []):
        print("blocked:", block["untrusted_destination"], block["reason"])
    return output


rpc("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={"name": "example", "version": "1"})
send(method="notifications/initialized")

vm = tool("create_vm", targets=[host], ttl_seconds=900)["vms"][0]["vm"]
execute(vm, f"nmap -n -Pn -p 22,80,443 -oX out/ports.xml -oG ports.txt {host}")
snapshot = tool("snapshot", vm=vm, note="ports are known")["snapshot"]

web, tls = (branch["vm"] for branch in tool("fork", snapshot=snapshot, count=2, ttl_seconds=900)["vms"])
print(execute(web, f"grep -q 80/open ports.txt && curl -sSI http://{host}/ | head -1"))
execute(tls, f"grep -q 443/open ports.txt && nmap -n -Pn -p 443 --script ssl-cert -oX out/tls.xml {host}")

for finding in tool("list_findings")["untrusted_findings"]:
    print("finding:", finding["severity"], finding["title"])
print(tool("get_tree")["untrusted_tree"])

for each in web, tls, vm:
    tool("remove_vm", vm=each)
server.stdin.close()
sys.exit(server.wait())
