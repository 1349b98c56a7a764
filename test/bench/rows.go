package main

// A row is one benchmark, and the figures that it yields.
type row struct {
	name string
	// pkg and bench say what `go test` runs, and rounds how often.
	pkg, bench string
	rounds     int
	figures    []wanted
}

// A wanted figure has a goal for its ratio to the baseline or, if it has no baseline, for itself.
type wanted struct {
	name, unit, baseline string
	// atMost and atLeast are zero if there is no such goal.
	atMost, atLeast float64
}

var rows = []row{
	{"start", "test/bench", "Start", 15, []wanted{
		{name: "first output, from the pool", unit: "ms", baseline: "a bare restore", atMost: 0.5},
		{name: "first output, pool empty", unit: "ms", baseline: "a bare restore", atMost: 1.3},
		{name: "claimed, from the pool", unit: "ms"},
		{name: "rules read back, from the pool", unit: "ms"},
		{name: "guest ready, from the pool", unit: "ms"},
		{name: "output at the worker, from the pool", unit: "ms"},
		{name: "sealed record, from the pool", unit: "ms"},
		{name: "claimed, pool empty", unit: "ms"},
		{name: "rules read back, pool empty", unit: "ms"},
		{name: "guest ready, pool empty", unit: "ms"},
		{name: "output at the worker, pool empty", unit: "ms"},
		{name: "sealed record, pool empty", unit: "ms"},
		{name: "commits during a run"},
	}},
	{"docker", "test/bench", "Docker", 11, []wanted{
		{name: "docker run --rm", unit: "ms", baseline: "engage run", atMost: 1.3},
	}},
	{"forks", "test/bench", "Forks", 5, []wanted{
		{name: "ten forks have answered", unit: "ms", baseline: "ten bare restores", atMost: 1.2},
	}},
	{"sdk", "test/bench", "SDK", 50, []wanted{
		{name: "an exec through the Python SDK", unit: "ms", baseline: "the Go client", atMost: 1.2},
		{name: "the same, async", unit: "ms", baseline: "the Go client", atMost: 1.2},
	}},
	{"snapshot", "vm", "Snapshot", 9, []wanted{
		{name: "pause for a snapshot", unit: "ms", baseline: "QEMU's full dump", atMost: 0.5},
		{name: "whole snapshot", unit: "ms"},
	}},
	{"memory", "vm", "Memory", 1, []wanted{
		{name: "memory of each of 20 idle forks", unit: "MiB", baseline: "a booted VM", atMost: 0.4},
	}},
	{"guard", "test/bench", "Guard", 15, []wanted{
		{name: "throughput", unit: "Mbit/s", baseline: "no rules", atLeast: 0.9},
		{name: "new flows", unit: "/s", baseline: "no rules", atLeast: 0.9},
		{name: "throughput, 100,000 entries", unit: "Mbit/s", baseline: "10 entries", atLeast: 0.9},
		{name: "new flows, 100,000 entries", unit: "/s", baseline: "10 entries", atLeast: 0.9},
	}},
	{"scan", "test/bench", "Scan", 3, []wanted{
		{name: "a full TCP scan of one host", unit: "ms", baseline: "the same nmap with no VM", atMost: 1.2},
	}},
	{"requests", "test/bench", "Requests", 11, []wanted{
		{name: "ffuf, with its requests recorded", unit: "/s", baseline: "no guard", atLeast: 0.8},
	}},
	{"caps", "test/bench", "Caps", 11, []wanted{
		{name: "throughput, 10,000 caps", unit: "Mbit/s", baseline: "10 entries, no caps", atLeast: 0.9},
		{name: "new flows, 10,000 caps", unit: "/s", baseline: "10 entries, no caps", atLeast: 0.9},
	}},
	{"install", "test/bench", "Install", 3, []wanted{
		{name: "100,000 entries checked and installed", unit: "ms", atMost: 2000},
		{name: "  of which parsed and admitted", unit: "ms"},
	}},
	{"ingest", "engagement/server", "Ingest", 7, []wanted{
		{name: "flows into Postgres", unit: "/s", baseline: "plain COPY", atLeast: 1},
		{name: "a flow on disk", unit: "bytes", atMost: 50},
		{name: "the same, beside a row", unit: "bytes", baseline: "a row each"},
	}},
	{"verify", "engagement/server", "Verify", 5, []wanted{
		{name: "verify 200,000 flows", unit: "ms", baseline: "20,000", atMost: 11},
		{name: "the same, on every core", unit: "ms", baseline: "one core"},
		{name: "live heap, verifying them", unit: "MiB", baseline: "20,000", atMost: 1.5},
	}},
	{"parse", "findings/formats", "Read", 3, []wanted{
		{name: "parse 50 MB, nmap", unit: "ms", baseline: "5 MB", atMost: 11},
		{name: "parse 50 MB, nuclei", unit: "ms", baseline: "5 MB", atMost: 11},
		{name: "parse 50 MB, sarif", unit: "ms", baseline: "5 MB", atMost: 11},
		{name: "live heap, parsing them", unit: "MiB", baseline: "5 MB", atMost: 1.5},
	}},
	{"report", "engagement/server", "Report", 1, []wanted{
		{name: "500 findings with 200 pictures, as docx", unit: "ms", atMost: 30_000},
		{name: "500 findings with 200 pictures, as pdf", unit: "ms", atMost: 30_000},
		{name: "the same, issued in all five formats", unit: "ms", atMost: 30_000},
		{name: "  its CPU time", unit: "ms"},
		{name: "  peak memory", unit: "MiB", atMost: 1024},
	}},
	{"who", "engagement/server", "Who", 20, []wanted{
		{name: "who in 100 million flows, by target", unit: "ms", atMost: 100},
		{name: "who in 100 million flows, by source", unit: "ms", atMost: 100},
		{name: "who in 100 million flows, by target and port", unit: "ms", atMost: 100},
		{name: "their batches on disk, for each flow", unit: "bytes", atMost: 50},
		{name: "reading them all, as a report does", unit: "ms"},
	}},
	{"who-log", "engagement/server", "LogLines", 3, []wanted{
		{name: "who for a log of 100,000 lines", unit: "ms", atMost: 10_000},
		{name: "the same, beside its record", unit: "ms", baseline: "reading the record"},
	}},
	{"idle", "test/bench", "Idle", 1, []wanted{
		{name: "idle server, resident", unit: "MiB", atMost: 150},
		{name: "idle worker, resident", unit: "MiB"},
	}},
	{"capacity", "test/bench", "Capacity", 100, []wanted{
		{name: "VMs held and answering", unit: "VMs", atLeast: 100},
		{name: "host memory for each", unit: "MiB"},
		{name: "worker descriptors for each"},
		{name: "CPU with all idle, server and Postgres", unit: "% of a core"},
		{name: "CPU with all idle, worker and VMs", unit: "% of a core", atMost: 20},
		{name: "  of which the worker", unit: "% of a core"},
	}},
	{"fleet", "engagement/server", "Fleet", 100, fleetFigures()},
}

// fleetFigures are the same for each way of dividing the VMs among engagements, and for each phase.
func fleetFigures() (all []wanted) {
	for _, layout := range []string{"an engagement each", "one engagement"} {
		for _, phase := range []struct {
			name string
			more []wanted
		}{
			{"starting", []wanted{{name: "VMs started", unit: "/s"}}},
			{"idle", nil},
			{"1 in 100 scanning", []wanted{{name: "flows stored", unit: "/s"}}},
			{"all scanning", []wanted{{name: "flows stored", unit: "/s"}, {name: "a pause is confirmed", unit: "ms", atMost: 5000}}},
		} {
			for _, w := range append([]wanted{
				{name: "server, NATS and the workers", unit: "% of a core"}, {name: "Postgres", unit: "% of a core"}, {name: "a beat", unit: "ms"}, {name: "grants that ran out"},
			}, phase.more...) {
				w.name = layout + ", " + phase.name + ": " + w.name
				all = append(all, w)
			}
		}
	}
	return all
}
