# The Python SDK's checks. docs/python.md describes the SDK.

SDK := web/sdk/python
PYTHON ?= python3

.PHONY: lint-python test-sdk-suites

lint: lint-python

lint-python: .tools/python-tools/ready ## Run ruff on all the Python, and mypy on the SDK and its examples
	.tools/python-tools/bin/ruff check .
	.tools/python-tools/bin/ruff format --diff .
	cd $(SDK) && '$(CURDIR)/.tools/python-tools/bin/mypy' --cache-dir '$(CURDIR)/.tools/mypy'

test-sdk-suites: deps-test image ## Run LangChain's and Inspect's suites for sandboxes on VMs (root)
	go test -count=1 -v -timeout 1h ./test/sdk -run '^TestSuites$$' -suites

# Each file pins every package that it installs, so nothing is resolved. The linter
# and the tests may both get here at once, and the second then finds it done.
.tools/python-%/ready: $(SDK)/requirements/%.txt
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || .ci/packages python3-venv
	@set -e; mkdir -p .tools; exec 9>$(@D).lock; flock 9; ! cmp -s $< $@ || exit 0; \
	echo 'installing $< into $(@D)'; \
	$(PYTHON) -m venv --clear $(@D); \
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps --no-compile --only-binary :all: -r $<; \
	cp $< $@
