# The target that needs user namespaces, and git, node and npm in /usr. It fetches Claude Code and Codex into .tools/ on first use.

CLAUDE_CODE_VERSION := 2.1.358
CODEX_VERSION       := 0.177.3
RUNTIMES            := $(TOOLS)/runtimes-$(CLAUDE_CODE_VERSION)-$(CODEX_VERSION)
NODE_PLATFORM        = linux-$(shell node -p process.arch)

.PHONY: test-runtimes

# The tests serve these packages as a registry on loopback, from which npm installs them in a sandbox.
test-runtimes: $(RUNTIMES)/packed
	CI=true RUNTIME_PACKAGES=$(RUNTIMES) go test $(MAIN) -run '^TestCodingAgents' -count 1 $(TESTFLAGS)

$(RUNTIMES)/packed:
	mkdir -p $(@D)
	cd $(@D) && npm pack --silent \
		@anthropic-ai/claude-code@$(CLAUDE_CODE_VERSION) @anthropic-ai/claude-code-$(NODE_PLATFORM)@$(CLAUDE_CODE_VERSION) \
		@openai/codex@$(CODEX_VERSION) @openai/codex@$(CODEX_VERSION)-$(NODE_PLATFORM)
	touch $@
