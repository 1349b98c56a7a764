FUZZTIME ?= 10m

# Shrinking each new input would take nearly all of the time.
.PHONY: fuzz-findings
fuzz-findings: ## Fuzz the readers of scanners' reports, each target for FUZZTIME (10m)
	for target in FuzzRead FuzzNormal; do \
		go test ./findings/formats -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 0 || exit; \
	done
