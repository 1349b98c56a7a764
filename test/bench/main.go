// Bench runs the benchmarks behind docs/performance.md, and prints each figure
// beside the baseline that was measured with it. A missed goal is reported, and
// is no failure.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"engage/test/bench/figure"
)

func main() {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	chosen := flag.String("rows", strings.Join(names, ","), "the `rows` to run")
	rounds := flag.Int("rounds", 0, "samples of each figure, or the VMs of capacity or the workers of fleet (default: each row's own)")
	flag.Parse()

	var todo []row
	for name := range strings.SplitSeq(*chosen, ",") {
		i := slices.Index(names, strings.TrimSpace(name))
		if i < 0 {
			fmt.Fprintf(os.Stderr, "bench: there is no row %q; choose from %s\n", name, strings.Join(names, ", "))
			os.Exit(2)
		}
		todo = append(todo, rows[i])
	}
	fmt.Printf("%d CPUs. A ratio is the median of those of the pairs. Under 100 samples, p99 is the worst.\n\n", runtime.NumCPU())
	fmt.Println("| Figure | Median | p99 | Baseline | Ratio | Goal | Samples | Load |\n|---|---|---|---|---|---|---|---|")
	status := 0
	for _, r := range todo {
		if err := r.run(cmp.Or(*rounds, r.rounds)); err != nil {
			fmt.Fprintf(os.Stderr, "bench: row %s: %v\n", r.name, err)
			status = 1
		}
	}
	os.Exit(status)
}

func (r row) run(rounds int) error {
	out, err := exec.Command("go", "test", "-run", "^$", "-bench", "^Benchmark"+r.bench+"$",
		"-benchtime", fmt.Sprint(rounds, "x"), "-timeout", "30m", "engage/"+r.pkg).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	load, _ := os.ReadFile("/proc/loadavg") // only a remark
	lastMinute, _, _ := strings.Cut(string(load), " ")
	samples := map[string][]figure.Sample{}
	for line := range strings.Lines(string(out)) {
		if s, ok := figure.Parse(line); ok {
			samples[s.Name] = append(samples[s.Name], s)
		}
	}
	for _, w := range r.figures {
		if len(samples[w.name]) == 0 {
			return fmt.Errorf("it did not measure %q\n%s", w.name, out)
		}
		fmt.Printf("| %s | %s |\n", strings.Join(w.summarize(samples[w.name]), " | "), lastMinute)
	}
	return nil
}

// summarize returns the cells of a figure's line.
func (w wanted) summarize(samples []figure.Sample) []string {
	var values, baselines, ratios []float64
	for _, s := range samples {
		if values = append(values, s.Value); s.Baseline != 0 {
			baselines, ratios = append(baselines, s.Baseline), append(ratios, s.Value/s.Baseline)
		}
	}
	worst := 0.99
	if w.atLeast > 0 {
		worst = 0.01
	}
	judged, baseline, ratio, goal := quantile(values, 0.5), "", "", ""
	median := strings.TrimSpace(digits(judged) + " " + w.unit)
	if len(ratios) > 0 {
		judged = quantile(ratios, 0.5)
		baseline, ratio = digits(quantile(baselines, 0.5))+", "+w.baseline, strconv.FormatFloat(judged, 'f', 2, 64)
	}
	outcome := map[bool]string{true: "met", false: "**missed**"}
	switch {
	case w.baseline != "" && len(ratios) == 0: // this back end has no such baseline
	case w.atMost > 0:
		goal = fmt.Sprintf("≤ %v, %s", w.atMost, outcome[judged <= w.atMost])
	case w.atLeast > 0:
		goal = fmt.Sprintf("≥ %v, %s", w.atLeast, outcome[judged >= w.atLeast])
	}
	return []string{w.name, median, digits(quantile(values, worst)), baseline, ratio, goal, strconv.Itoa(len(samples))}
}

// quantile is by nearest rank, so that it is always a value that was measured.
func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}

func digits(v float64) string {
	if math.Abs(v) < 10 {
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', 0, 64)
}
