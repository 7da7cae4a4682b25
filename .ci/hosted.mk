# The target that needs npm, bash and busybox, and installs E2B's and Vercel's own clients into .tools/
# on first use. They need Node 22.19 or later, which comes from conda-forge if the one on PATH is older.

E2B_VERSION    := 2.62.1
VERCEL_VERSION := 5.0.0
HOSTED_CLIENTS := $(TOOLS)/hosted-e2b-$(E2B_VERSION)-vercel-$(VERCEL_VERSION)
NEW_NODE       := node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 1000 + +b < 22019 ? 1 : 0)'

.PHONY: test-hosted

test-hosted: $(HOSTED_CLIENTS)/installed
	PATH="$(HOSTED_CLIENTS)/node/bin:$$PATH" CI=true HOSTED_CLIENTS=$(HOSTED_CLIENTS) \
		go test ./services/sandbox-broker/internal/driver/hosted -run 'OfficialClients|Conformance' -count 1 $(TESTFLAGS)

$(HOSTED_CLIENTS)/installed:
	rm -rf $(@D) && mkdir -p $(@D)
	@$(NEW_NODE) || command -v micromamba >/dev/null || \
		{ echo 'test-hosted needs Node 22.19 or later on PATH, or micromamba to install it from conda-forge' >&2; exit 1; }
	$(NEW_NODE) || micromamba create --quiet --yes --prefix $(@D)/node --channel conda-forge nodejs=24
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error \
		e2b@$(E2B_VERSION) @vercel/sandbox@$(VERCEL_VERSION)
	touch $@
