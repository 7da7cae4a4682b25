// Package portable writes an agent's checkpoint as a file, and checks one for a run that is to go on from it.
package portable

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

const schemaID = "runmesh.agent-checkpoint.v1"

type file struct {
	Schema string `json:"schema"`
	// Digest is that of the content's canonical text, so that a formatter does not damage the file.
	Digest  string          `json:"digest"`
	Content json.RawMessage `json:"content"`
}

type content struct {
	Agent    string            `json:"agent"`
	Model    string            `json:"model"`
	MaxTurns int32             `json:"max_turns"`
	Turns    int32             `json:"turns"`
	Redacted bool              `json:"redacted"`
	Messages []json.RawMessage `json:"messages"`
}

// Write returns the file of an agent that works for a step.
func Write(standing machine.Standing, step string, redactor *redact.Redactor) (string, error) {
	saved := content{Agent: standing.GetAgent(), Model: standing.Model, MaxTurns: standing.MaxTurns, Turns: standing.GetTurns()}
	for _, message := range standing.GetMessages() {
		shown := redactor.Said(message, step)
		text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(shown)
		if err != nil {
			return "", err
		}
		saved.Messages, saved.Redacted = append(saved.Messages, text), saved.Redacted || !proto.Equal(shown, message)
	}
	text := jsontext.Of(saved)
	digest, err := digestOf(text)
	if err != nil {
		return "", err
	}
	var out bytes.Buffer
	err = json.Indent(&out, []byte(jsontext.Of(file{schemaID, digest, json.RawMessage(text)})), "", "  ")
	return out.String() + "\n", err
}

func digestOf(text string) (string, error) {
	canonical, err := jsontext.Canonical(text)
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(canonical))), err
}

// Resume returns what a run is to go on from. Its error names each way in which the file does not fit the run.
func Resume(text string, definition *workflow.Workflow, started *eventv1.RunStarted, limits config.Limits) (*eventv1.AgentResumption, error) {
	if units.Size(len(text)) > limits.RunInput {
		return nil, config.TooLarge("the agent's checkpoint", "run_input", limits.RunInput)
	}
	var read file
	var saved content
	if err := json.Unmarshal([]byte(plaintext.Clean(text)), &read); err != nil {
		return nil, fmt.Errorf("the agent's checkpoint is damaged: it cannot be read as JSON: %w", err)
	}
	var mismatches []string
	if read.Schema != schemaID {
		mismatches = append(mismatches, fmt.Sprintf("its schema is %.80q, and this build reads %q", read.Schema, schemaID))
	}
	if digest, _ := digestOf(string(read.Content)); digest != read.Digest {
		mismatches = append(mismatches, "it is damaged: its content does not match its digest")
	}
	resumption := &eventv1.AgentResumption{}
	err := json.Unmarshal(read.Content, &saved)
	if err == nil {
		mismatches = append(mismatches, saved.mismatches(definition, started.GetModel())...)
		resumption.Agent, resumption.Turns = saved.Agent, saved.Turns
		resumption.Messages, err = readMessages(saved.Messages, started.GetAttachments())
	}
	if err != nil {
		mismatches = append(mismatches, fmt.Sprintf("its content is damaged: %.300v", err))
	}
	if mismatches != nil {
		return nil, fmt.Errorf("the run cannot go on from the agent's checkpoint: %s", strings.Join(mismatches, "; "))
	}
	return resumption, nil
}

// mismatches takes the model that the run has in place of its agents', if any.
func (c content) mismatches(definition *workflow.Workflow, model string) (found []string) {
	agent := definition.Agent(c.Agent)
	switch {
	case agent == nil:
		found = append(found, fmt.Sprintf("it is of the agent %.80q, which the workflow does not have (%s)", c.Agent, yamldoc.Hint(c.Agent, definition.AgentNames())))
		// With only one that it could have been meant for, the rest is worth telling too.
		if names := definition.AgentNames(); len(names) == 1 {
			agent = definition.Agent(names[0])
		} else {
			return found
		}
	case !definition.Assigns(c.Agent):
		found = append(found, fmt.Sprintf("no step of the workflow gives the agent %s a task", c.Agent))
	}
	if model = cmp.Or(model, agent.Model); model != c.Model {
		found = append(found, fmt.Sprintf("its model is %.80q, and the agent's is %q", c.Model, model))
	}
	if agent.MaxTurns != c.MaxTurns {
		found = append(found, fmt.Sprintf("its budget of turns is %d, and the agent's max_turns is %d", c.MaxTurns, agent.MaxTurns))
	}
	if c.Turns < 0 || c.Turns >= c.MaxTurns {
		found = append(found, fmt.Sprintf("it has spent %d of its %d turns, so none remains", c.Turns, c.MaxTurns))
	}
	return found
}
