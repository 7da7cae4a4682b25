package permit

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/scope"
)

// Need is what a request takes.
type Need struct {
	// tool is empty for one that changes nothing outside the run.
	tool    string
	sandbox *brokerv1.Sandbox
	// connects means that the broker itself would reach out, to an address that the workflow fixes.
	connects bool
}

// InSandbox is for a command or a worker's visit.
func InSandbox(ticket *effectv1.Ticket, sandbox *brokerv1.Sandbox) Need {
	return Need{tool: toolOf(ticket), sandbox: cmp.Or(sandbox, &brokerv1.Sandbox{})}
}

// ForHTTP is for a call of an HTTP tool.
func ForHTTP(ticket *effectv1.Ticket) Need {
	return Need{tool: toolOf(ticket), connects: true}
}

// toolOf is for a request that does not show whose tool it is. With no name it could be any.
func toolOf(ticket *effectv1.Ticket) string {
	return cmp.Or(ticket.GetTool(), scope.Any)
}

// ForTool takes the tool from the request, whichever the ticket names.
func ForTool(call *brokerv1.ToolCall) Need {
	need := Need{sandbox: call.GetSandbox(), connects: call.GetMcp().GetServer().GetUrl() != ""}
	switch {
	case call.GetComputer() != nil:
		need.tool = "computer"
	case call.GetMcp().GetTool() != "":
		need.tool = call.GetMcp().GetServer().GetName() + "." + call.GetMcp().GetTool()
	case !readsSavedResult(call):
		need.tool = call.GetFile()
	}
	return need
}

var savedResult = regexp.MustCompile(`^/mnt/files/(result-[^/]+)$`)

// readsSavedResult reports whether a call only reads a result that was too large to be shown.
func readsSavedResult(call *brokerv1.ToolCall) bool {
	var arguments struct {
		Path string `json:"path"`
	}
	if call.GetFile() != "read_file" || json.Unmarshal([]byte(call.GetArguments().GetText()), &arguments) != nil {
		return false
	}
	name := savedResult.FindStringSubmatch(arguments.Path)
	return name != nil && slices.ContainsFunc(call.GetSandbox().GetAttachments(), func(file *corev1.File) bool { return file.GetName() == name[1] })
}

func (n Need) scopes() (needed []string) {
	if n.tool != "" {
		needed = append(needed, scope.Tools.Of(n.tool))
	}
	for _, rule := range n.sandbox.GetNetwork().GetAllow() {
		host, _ := scope.ForHost(rule.GetHost())
		needed = append(needed, host)
	}
	for _, subnet := range n.sandbox.GetNetwork().GetAllowSubnets() {
		needed = append(needed, scope.Net.Of(subnet))
	}
	return needed
}
