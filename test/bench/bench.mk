# Figures and load. docs/performance.md describes both.

# Flags for the benchmarks, such as -rows start,forks.
BENCH ?=
SOAK ?= 30m

.PHONY: bench soak

bench: deps-test image ## Measure each row of docs/performance.md beside its baseline (root)
	go build -o .tools/bench ./test/bench
	@.tools/bench $(BENCH)

soak: deps-test image ## Keep a small worker overloaded for SOAK, with faults, and check the record (root)
	ENGAGE_TEST_LONG=1 go test -count=1 -v -timeout 0 ./test/soak -duration $(SOAK)
