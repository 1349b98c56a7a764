#!/bin/sh
# What `make test-firecracker` runs on a KVM host. Any arguments are flags for the
# test programs, such as -test.run, and leave out the demo.
set -eu
export ENGAGE_TEST_BIN="$PWD" ENGAGE_TEST_BACKEND=firecracker
status=0
./firecracker.test -test.v -test.timeout 1h "$@" || status=1
./vm.test -test.v -test.timeout 1h -test.run Conformance "$@" || status=1
[ $# -gt 0 ] || ./demo </dev/null || status=1
exit $status
