# The guard's tests on an old kernel. docs/testing.md describes them.

OLDEST := .tools/oldest-kernel

.PHONY: test-oldest-kernel

# That host has no scanners, so the one test that runs them is left out.
test-oldest-kernel: ## Run the guard's tests on the oldest kernel that Debian 12 serves, under emulation (root)
	@.ci/packages cpio kmod
	rm -rf $(OLDEST)
	go test -c -o $(OLDEST)/job/ ./egress ./egress/internal/nft ./egress/internal/uplink
	go build -trimpath -buildvcs=false -ldflags='-s -w' -o $(OLDEST)/job/kvmhost-init ./test/kvmhost/init
	go build -o .tools/kvmhost ./test/kvmhost
	test/kvmhost/oldest-kernel.sh $(OLDEST)/kernel $(OLDEST)/job/kvmhost-init
	.tools/kvmhost -kernel $(OLDEST)/kernel $(OLDEST)/job \
		'status=0; for test in *.test; do ./$$test -test.v -test.timeout 2h -test.skip TestScannersSee $(TESTFLAGS) || status=1; done; exit $$status'
