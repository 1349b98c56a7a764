# Included by the Makefile at the top.

DOCKER_TOOLS := $(CURDIR)/.tools/docker
export PATH := $(PATH):$(DOCKER_TOOLS)/usr/bin

.PHONY: docker-client test-docker

# The package is only unpacked: installed, it would start an engine, which changes the host's firewall.
docker-client:
	@command -v docker >/dev/null || { mkdir -p '$(DOCKER_TOOLS)' && cd '$(DOCKER_TOOLS)' && apt-get -q download docker.io && \
		dpkg-deb --fsys-tarfile docker.io_*.deb | tar -x ./usr/bin/docker && rm docker.io_*.deb; }

bench: docker-client

# Strix needs Python 3.12 and an older SDK. Its sandbox layer needs none of its other dependencies.
$(DOCKER_TOOLS)/installed: web/docker/docker.mk
	@command -v micromamba >/dev/null || { echo 'this needs micromamba, to install Python 3.12 from conda-forge' >&2; exit 1; }
	rm -rf '$(@D)/python' '$(@D)/openai' '$(@D)/strix'
	micromamba create -qy -p '$(@D)/python' --override-channels -c conda-forge python=3.12 pip
	$(DOCKER_PIP) --target '$(@D)/openai' docker==7.2.0 openai-agents==0.30.0
	$(DOCKER_PIP) --target '$(@D)/strix' docker==7.2.0 'openai-agents==0.19.*'
	$(DOCKER_PIP) --target '$(@D)/strix' --no-deps strix-agent==1.8.0
	touch '$@'
DOCKER_PIP = '$(DOCKER_TOOLS)/python/bin/python' -m pip install -q --no-compile --root-user-action ignore

test-docker: deps-test image docker-client $(DOCKER_TOOLS)/installed ## Run Docker's own clients and two agents' sandboxes against `engage docker` (root, micromamba)
	ENGAGE_TEST_DOCKER_TOOLS='$(DOCKER_TOOLS)' $(GO_TEST) $(TESTFLAGS) -run '^TestDockerClients$$' ./test/e2e
