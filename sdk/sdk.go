// Package sdk holds the sources of the libraries for workflows as code, which runmesh puts into each bundle.
package sdk

import "embed"

// Sources has runmesh/code below typescript/src, and runmesh.code below python/src.
//
//go:embed typescript/src/json.ts typescript/src/code/*.ts python/src/runmesh/code/*.py
var Sources embed.FS
