# Included by the Makefile at the top.

# Postgres' account must be able to reach its programs, which a checkout may not allow.
POSTGRES_DIR ?= $(or $(ENGAGE_CACHE),/var/cache/engage)/postgres
POSTGRES_VERSIONS ?= 14 newest

.PHONY: test-postgres

test-postgres: ## As test, on Postgres 14 and on conda-forge's newest (root, micromamba)
	@command -v micromamba >/dev/null || { echo 'this needs micromamba, to install Postgres from conda-forge' >&2; exit 1; }
	@set -e; umask 022; failed=; for version in $(POSTGRES_VERSIONS); do \
		dir='$(POSTGRES_DIR)'/$$version; \
		if [ $$version = newest ]; then package=postgresql; else package=postgresql=$$version; fi; \
		if [ -d "$$dir/conda-meta" ]; then verb=update; else verb=create; fi; \
		micromamba $$verb -qy -p "$$dir" --override-channels -c conda-forge $$package; \
		"$$dir/bin/postgres" --version; \
		ENGAGE_POSTGRES_BIN="$$dir/bin" $(MAKE) test || failed="$$failed $$version"; \
	done; [ -z "$$failed" ] || { echo "failed on Postgres:$$failed" >&2; exit 1; }
