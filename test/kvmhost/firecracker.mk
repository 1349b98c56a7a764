# The tests on the real Firecracker. docs/firecracker.md describes them.

# Flags for kvmhost, such as -emulate or -cgroup 1.
KVMHOST ?=
# All that the tests need, laid out like a checkout: the emulated host has no Go.
KVMHOST_JOB := .tools/firecracker

.PHONY: test-firecracker need-firecracker

test-firecracker: need-firecracker image ## Run the conformance suite and the demo on the real Firecracker (root)
	rm -rf $(KVMHOST_JOB)
	install -D -t $(KVMHOST_JOB) bin/engage bin/engage-guest go.mod test/kvmhost/job.sh
	install -D -t $(KVMHOST_JOB)/test/demo test/demo/scope.yaml
	go test -c -tags firecracker -o $(KVMHOST_JOB)/ ./vm ./vm/firecracker
	go build -o $(KVMHOST_JOB)/demo ./test/demo
	go build -trimpath -buildvcs=false -ldflags='-s -w' -o $(KVMHOST_JOB)/kvmhost-init ./test/kvmhost/init
	go build -o .tools/kvmhost ./test/kvmhost
	.tools/kvmhost $(KVMHOST) $(KVMHOST_JOB) 'sh job.sh $(TESTFLAGS)'

need-firecracker:
	@for program in firecracker jailer; do \
		command -v $$program >/dev/null || { echo "$$program is not on PATH; docs/firecracker.md says where to get it" >&2; missing=1; }; \
	done; [ -z "$${missing-}" ]
