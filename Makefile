# `make help` lists the targets. docs/testing.md says more about the tests.

PREFIX ?= /usr/local
VERSION ?= $(shell git log -1 --format=0.2.0+%cd.%h --date=format:%Y%m%d 2>/dev/null || echo 0.2.0)

# sudo's PATH lacks Go's usual folder, and a user's lacks the sbin folders.
export PATH := $(PATH):/usr/local/go/bin:/usr/sbin:/sbin
export CGO_ENABLED := 0

LINT_VERSION := v2.15.0
LINT_BUILT := .tools/$(LINT_VERSION)/golangci-lint
GOLANGCI_LINT ?= $(LINT_BUILT)

# An emulated guest keeps a core busy, and some tests hold safety deadlines, so of
# these packages one runs for every two cores.
TIMED := engage/test/% engage/egress engage/vm
TEST_JOBS ?= $(shell echo $$(( ($$(getconf _NPROCESSORS_ONLN) + 1) / 2 )))
PACKAGES ?= ./...
TESTFLAGS ?=
TEST_TIME ?= 45m
RACE_PACKAGES ?= ./engagement/worker/... ./engagement/internal/... ./egress/internal/...
# go vet is among the linters.
GO_TEST = go test -count=1 -vet=off -ldflags=-w -timeout $(TEST_TIME)
LISTED = $(or $(shell go list $(PACKAGES)),$(error no package matches $(PACKAGES)))
run-tests = $(if $(2),$(GO_TEST) $(1) $(TESTFLAGS) $(2) || failed=1;)

.DEFAULT_GOAL := build
.PHONY: build install lint test test-quick test-race build-race test-long demo lab image deps deps-test clean help

# The agent's hash is part of every image's digest, so it is built to depend on
# neither the checkout's path nor its commit.
build: ## Build bin/engage and bin/engage-guest
	go build -ldflags='-s -w -X main.version=$(VERSION)' -o bin/engage ./cmd/engage
	GOOS=linux GOARCH=amd64 go build -trimpath -buildvcs=false -ldflags='-s -w' -o bin/engage-guest ./cmd/engage-guest

install: build ## Install the programs, units, completions and manual in PREFIX, below DESTDIR
	cmd/engage/packaging/stage '$(DESTDIR)$(PREFIX)' '$(PREFIX)'

lint: $(filter $(LINT_BUILT),$(GOLANGCI_LINT)) ## Check the types, and run the linters
	$(GOLANGCI_LINT) run --allow-serial-runners ./...

$(LINT_BUILT):
	GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

test: deps-test image ## Run the tests, on real Postgres, NATS, nftables and VMs (root)
	@failed=0; $(call run-tests,,$(filter-out $(TIMED),$(LISTED))) $(call run-tests,-p $(TEST_JOBS),$(filter $(TIMED),$(LISTED))) exit $$failed
	@echo 'Firecracker was not exercised: `make test-firecracker` does that.'

test-quick: ## Run the tests that need no root
	go test -short $(TESTFLAGS) $(PACKAGES)

# The model test gives every kind of order to a real server, worker and guard.
test-race: deps-test image build-race ## Run the server, the worker and the guard under the race detector (root)
	cp bin/engage-guest .tools/race
	ENGAGE_TEST_BIN='$(CURDIR)/.tools/race' $(GO_TEST) ./test/orders -run '^TestModel$$' -seed 2
	CGO_ENABLED=1 $(GO_TEST) -race $(RACE_PACKAGES)

build-race:
	CGO_ENABLED=1 go build -race -o .tools/race/engage ./cmd/engage
	CGO_ENABLED=1 go list -race -test -export -deps $(RACE_PACKAGES) >/dev/null

test-long: ## As test, with the slow tests, and those of hundreds of cycles in full (root)
	ENGAGE_TEST_LONG=1 $(MAKE) test TEST_TIME=3h

# Built and then run, because `go run` fails when Ctrl-C ends its program.
demo: image ## Scan a closed lab from a microVM, and show the proof (root)
	go build -o .tools/demo ./test/demo
	@.tools/demo

lab: image ## Open a shell in a closed lab, for docs/walkthrough.md (root)
	go build -o .tools/demo ./test/demo
	@.tools/demo shell

image: deps build ## Build the default toolkit, unless it is cached (root)
	bin/engage image build

deps: ## Install the Debian packages that engage needs (root)
	@.ci/packages

deps-test: deps ## Install those that the tests need too (root)
	@.ci/packages test

clean: ## Remove what was built
	rm -rf bin dist .tools

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

# A folder with targets of its own keeps them in a .mk file.
-include $(wildcard */*.mk */*/*.mk)
