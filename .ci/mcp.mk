# The target that needs Node 20 or later, and installs the reference MCP servers into .tools/ on first use.

MCP_VERSION := 2026.8.31
MCP_SERVERS := $(TOOLS)/mcp-$(MCP_VERSION)

.PHONY: test-mcp

test-mcp: $(MCP_SERVERS)/servers.tgz
	MCP_SERVERS=$(MCP_SERVERS) go test $(MAIN) -run '^TestReferenceMCP' -count 1 $(TESTFLAGS)

$(MCP_SERVERS)/servers.tgz:
	mkdir -p $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error \
		@modelcontextprotocol/server-everything@$(MCP_VERSION) @modelcontextprotocol/server-filesystem@$(MCP_VERSION)
	tar -C $(@D) -czf $@.part node_modules && mv $@.part $@
