WATCH ?= 30m

.PHONY: test-watch

test-watch: deps-test image ## Load healthy hosts for WATCH, and check that none is shut (root)
	$(GO_TEST) -v -timeout 0 ./test/e2e -run '^TestHealthyHostsAreNeverShut$$' -watch-for $(WATCH)
