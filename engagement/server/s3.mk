# Included by the Makefile at the top.

S3_TOOLS := $(CURDIR)/.tools/s3

.PHONY: test-s3

$(S3_TOOLS)/bin/weed:
	@command -v micromamba >/dev/null || { echo 'this needs micromamba, to install SeaweedFS from conda-forge' >&2; exit 1; }
	micromamba create -qy -p '$(S3_TOOLS)' --override-channels -c conda-forge seaweedfs

test-s3: deps-test $(S3_TOOLS)/bin/weed ## Run the snapshot store's tests on a real S3 server, SeaweedFS (root, micromamba)
	ENGAGE_TEST_WEED='$(S3_TOOLS)/bin/weed' $(GO_TEST) $(TESTFLAGS) -run '^TestCopiesInS3$$' ./engagement/server
