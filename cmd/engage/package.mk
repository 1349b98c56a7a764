# Included by the Makefile at the top.

DIST ?= dist

.PHONY: package

package: build ## Build a tarball and a .deb into dist/
	cmd/engage/packaging/package '$(VERSION)' '$(DIST)'
