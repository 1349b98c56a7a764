#!/bin/sh
# What `make test-firecracker` runs on a KVM host. Any arguments are flags for the
# test programs, such as -test.run, and leave out the demo.
set -eu
export ENGAGE_TEST_BIN="$PWD" ENGAGE_TEST_BACKEND=firecracker
status=0
for tests in ./firecracker.test ./vm.test; do
	$tests -test.v -test.timeout 1h "$@" || status=1
done
[ $# -gt 0 ] || ./demo </dev/null || status=1
exit $status
