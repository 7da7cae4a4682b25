// Command openapi finishes the document that protoc-gen-openapiv2 wrote, in place: it merges in
// patch.yaml, and drops the definitions that no route uses.
package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"os"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"go.yaml.in/yaml/v3"
)

//go:embed patch.yaml
var patchYAML []byte

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: openapi FILE")
		os.Exit(2)
	}
	if err := finish(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "openapi:", err)
		os.Exit(1)
	}
}

func finish(path string) error {
	generated, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var patch map[string]any
	if err := yaml.Unmarshal(patchYAML, &patch); err != nil {
		return fmt.Errorf("patch.yaml: %w", err)
	}
	patchJSON, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("patch.yaml: %w", err)
	}
	merged, err := jsonpatch.MergePatch(generated, patchJSON)
	if err != nil {
		return err
	}

	var document map[string]any
	if err := json.Unmarshal(merged, &document); err != nil {
		return err
	}
	// These are the wrappers of replies that REST sends unwrapped.
	definitions, _ := document["definitions"].(map[string]any)
	maps.DeleteFunc(definitions, func(name string, _ any) bool {
		return !bytes.Contains(merged, []byte(`"#/definitions/`+name+`"`))
	})

	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}
