package main

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"engage/engagement"
	"engage/test/bench/figure"
	"engage/test/rig"
)

// execOnRequest times one exec for each line of its input, in the client that the line names.
const execOnRequest = `
import asyncio, sys, time
from engage_sdk import AsyncClient, Client

with asyncio.Runner() as runner:
    blocking = Client().engagement(sys.argv[1]).get_vm(sys.argv[2])
    awaited = runner.run(AsyncClient().engagement(sys.argv[1]).get_vm(sys.argv[2]))
    for line in sys.stdin:
        began = time.perf_counter()
        result = runner.run(awaited.exec(["echo"])) if line == "async\n" else blocking.exec(["echo"])
        took = time.perf_counter() - began
        print(1000 * took if result.stdout == "\n" else result, flush=True)
`

// BenchmarkSDK times a command in a VM that stays, from the call to its result.
func BenchmarkSDK(b *testing.B) {
	python, s := rig.Python(b, "tools"), newStack(b, 0)
	vms, _ := s.answer(engagement.VMRequest{Shared: true})
	token := s.Must(b, "token", "create", name, "--role", "agent", "--max-runs", "100000")
	s.api = s.Client(b, token)
	cmd := s.PythonCommand(b, python, filepath.Join(rig.Root(b), rig.SDK, "src"), token, "-c", execOnRequest, name, vms[0].ID)
	requests, err := cmd.StdinPipe()
	must(b, err)
	answers, err := cmd.StdoutPipe()
	must(b, err)
	process, lines := s.Start(b, cmd), bufio.NewReader(answers)

	inPython := func(client string) func() float64 {
		return func() (ms float64) {
			fmt.Fprintln(requests, client)
			if _, err := fmt.Fscanln(lines, &ms); err != nil {
				requests.Close()
				b.Fatalf("%v: %s", err, process.Wait(b))
			}
			return ms
		}
	}
	inGo := func() float64 { return figure.Milliseconds(func() { s.echoIn(vms, io.Discard) }) }
	inPython("blocking")()
	inPython("async")()
	for b.Loop() {
		figure.Pair("an exec through the Python SDK", inPython("blocking"), inGo)
		figure.Pair("the same, async", inPython("async"), inGo)
	}
}
