package adapt

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
)

func (f *Fitted) fitTools(tools []*gatewayv1.Tool) error {
	options := f.Prompt.GetOptions()
	required := options.GetToolChoice() == gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED
	if !required {
		options.RequiredTool = ""
	}
	switch {
	case len(tools) == 0 && required:
		return errors.New("the model must call a tool, but it is given none")
	case len(tools) == 0, options.GetToolChoice() == gatewayv1.ToolChoice_TOOL_CHOICE_NONE && !f.can[config.Tools]:
		// APIs refuse options about tools in a request that has none.
		options.ToolChoice, options.ParallelToolCalls = gatewayv1.ToolChoice_TOOL_CHOICE_UNSPECIFIED, nil
		return nil
	}
	if err := f.need(config.Tools, "to call tools"); err != nil {
		return err
	}

	offered := make(map[string]bool, len(tools))
	for _, tool := range tools {
		name := f.names.portable(tool.GetName())
		if offered[name] {
			return fmt.Errorf("two tools have the name %.80q; rename one", tool.GetName())
		}
		offered[name] = true
		f.Prompt.Tools = append(f.Prompt.Tools, &gatewayv1.Tool{Name: name, Description: tool.GetDescription(), InputSchema: tool.GetInputSchema()})
	}
	if name := options.GetRequiredTool(); name != "" {
		if options.RequiredTool = f.names.portable(name); !offered[options.GetRequiredTool()] {
			return fmt.Errorf("the model must call the tool %.80q, which is not among its tools", name)
		}
	}
	if !f.can[config.ParallelToolCalls] && options.ParallelToolCalls != nil {
		f.oneCall, options.ParallelToolCalls = !options.GetParallelToolCalls(), nil
	}
	if required {
		return f.need(config.ToolChoice, "to make it call a tool")
	}
	return nil
}

const (
	longestName = 64
	markLength  = len("_x01234567")
)

var (
	// portableName matches the names of tools that every provider accepts, if they are short enough.
	portableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]*$`)
	forbidden    = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	// mark ends every name that was replaced. A name that ends so by itself is replaced too, so
	// that it is never taken for another's replacement.
	mark = regexp.MustCompile(`^_x[0-9a-f]{8}$`)
)

// toolNames has the original of each name that was replaced.
type toolNames map[string]string

// portable returns a name that every provider accepts. It depends on nothing but the name, so it
// stays the same when other tools come and go.
func (n *toolNames) portable(name string) string {
	if len(name) <= longestName && portableName.MatchString(name) && !mark.MatchString(name[max(0, len(name)-markLength):]) {
		return name
	}
	stem := forbidden.ReplaceAllLiteralString(name, "_")
	if !portableName.MatchString(stem) {
		stem = "_" + stem
	}
	digest := sha256.Sum256([]byte(name))
	replacement := fmt.Sprintf("%.*s_x%x", longestName-markLength, stem, digest[:4])
	if *n == nil {
		*n = toolNames{}
	}
	// The tools on offer come first, and keep their names against any in the history.
	if _, taken := (*n)[replacement]; !taken {
		(*n)[replacement] = name
	}
	return replacement
}

func (n *toolNames) original(name string) string {
	if original, replaced := (*n)[name]; replaced {
		return original
	}
	return name
}
