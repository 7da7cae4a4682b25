# The target that validates deploy/. It installs its validators into .tools/ on first use, and needs
# micromamba, npm, Python, openssl, and from Debian: systemd apparmor.

DEPLOY_CONDA := kubernetes-helm=4.2.0 docker-compose=5.5.1 shellcheck=0.11.0
DEPLOY_PYPI  := kubernetes-validate==1.37.0
DEPLOY_NPM   := dockerfile-utils@0.16.3
DEPLOY_TOOLS := $(TOOLS)/deploy

.PHONY: check-deploy

check-deploy: cluster-programs $(DEPLOY_TOOLS)/installed
	PATH="$(DEPLOY_TOOLS)/conda/bin:$(DEPLOY_TOOLS)/node_modules/.bin:$(CURDIR)/bin:$(dir $(NATS_SERVER)):$$PATH:/usr/sbin" \
		$(DEPLOY_TOOLS)/python/bin/python -B .ci/check_deploy.py deploy

$(DEPLOY_TOOLS)/installed: .ci/deploy.mk
	@command -v micromamba >/dev/null || { echo 'check-deploy needs micromamba, to install Helm and Compose from conda-forge' >&2; exit 1; }
	rm -rf $(@D) && mkdir -p $(@D)
	micromamba create --quiet --yes --prefix $(@D)/conda --channel conda-forge $(DEPLOY_CONDA)
	python3 -m venv $(@D)/python
	$(@D)/python/bin/pip install --quiet --disable-pip-version-check --no-compile $(DEPLOY_PYPI)
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error $(DEPLOY_NPM)
	touch $@
