# The conformance suite on the newest QEMU. docs/testing.md describes it.

# The VMM's account may not be able to enter the checkout.
NEWEST_QEMU := $(or $(ENGAGE_CACHE),/var/cache/engage)/qemu

.PHONY: test-newest-qemu

test-newest-qemu: image ## Run the VMs' conformance suite on the QEMU of Debian unstable (root)
	vm/newest-qemu.sh '$(NEWEST_QEMU)'
	PATH='$(NEWEST_QEMU)/bin':"$$PATH" $(GO_TEST) -run TestConformance $(TESTFLAGS) ./vm
