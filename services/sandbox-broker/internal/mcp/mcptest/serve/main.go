// Serve is package mcptest's server over stdio. Its argument is the version of the protocol.
package main

import (
	"context"
	"log"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/mcp/mcptest"
)

func main() {
	server := mcptest.New(os.Args[1])
	server.Die = func() { log.Fatal("out of luck") }
	if err := server.Run(context.Background(), &sdk.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
