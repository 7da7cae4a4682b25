package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/apijson"
	"github.com/runmesh/runmesh/pkg/identity"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/signer"
)

// Report is what a record that has been verified proves.
type Report struct {
	Tenant    string `json:"tenant"`
	Run       string `json:"run"`
	Workflow  string `json:"workflow"`
	Principal string `json:"principal"`
	// End is the type of the run's last event. It is empty, and there is no seal, if the run had not ended.
	End      string  `json:"end"`
	Commits  int     `json:"commits"`
	Events   int     `json:"events"`
	Redacted int     `json:"redacted"`
	Hash     digest  `json:"hash"`
	Agents   []Agent `json:"agents"`
}

// Agent is one whose lineage leads back to the run's principal.
type Agent struct {
	ID     string   `json:"id"`
	DID    string   `json:"did"`
	Scopes []string `json:"scopes"`
}

// verification is the reading of one record.
type verification struct {
	Report
	mesh     string
	lineages *identity.Verifier
	whole    bool
}

// Verify checks a record against the DID of a mesh. Its error names the first place that is wrong.
func Verify(record io.Reader, mesh string) (Report, error) {
	lineages, err := identity.NewVerifier(mesh)
	if err != nil {
		return Report{}, err
	}
	v := &verification{Report: Report{Agents: []Agent{}}, mesh: mesh, lineages: lineages}
	lines := json.NewDecoder(transform.NewReader(record, unicode.BOMOverride(transform.Nop)))
	for {
		var next line
		switch err := lines.Decode(&next); {
		case errors.Is(err, io.EOF) && v.whole:
			return v.Report, nil
		case v.whole:
			return Report{}, fmt.Errorf("after commit %d: that was the record's last, and the file goes on", v.Commits)
		case errors.Is(err, io.EOF):
			return Report{}, v.wrong(errors.New("it is missing, and the file ends"))
		case err != nil:
			return Report{}, v.wrong(fmt.Errorf("it is not a line that `runmesh runs export` writes: %w", err))
		}
		if err := v.line(next); err != nil {
			return Report{}, v.wrong(err)
		}
		v.Commits++
	}
}

func (v *verification) wrong(err error) error {
	return fmt.Errorf("commit %d: %w", v.Commits+1, err)
}

// line looks at the content before the signature, since it can say more of what has changed.
func (v *verification) line(l line) error {
	var c commit
	var text bytes.Buffer
	if err := errors.Join(json.Unmarshal(l.Commit, &c), json.Compact(&text, l.Commit)); err != nil {
		return fmt.Errorf("it cannot be read: %w", err)
	}
	if v.Commits == 0 {
		v.Tenant, v.Run = c.Tenant, c.Run
	}
	switch {
	case c.Format != format:
		return fmt.Errorf("its format is %.40q, and this build reads %s", c.Format, format)
	case c.Mesh != v.mesh:
		return fmt.Errorf("it claims to be from the mesh %.80s, and not from the one whose key was given", c.Mesh)
	case c.Tenant != v.Tenant || c.Run != v.Run:
		return fmt.Errorf("it is of another run, %.80q", c.Run)
	case c.Number != v.Commits+1:
		return fmt.Errorf("it is missing or out of order: commit %d is in its place", c.Number)
	case !bytes.Equal(c.Previous, v.Hash) || c.FirstSeq != int64(v.Events+1):
		return errors.New("it does not follow the commit before it")
	}
	if err := v.commit(c); err != nil {
		return err
	}
	if !signer.Signed(v.mesh, signer.Exporting, journal.HashOf(text.Bytes()), l.Signature) {
		return errors.New("it has been changed: the mesh's signature does not fit it")
	}
	v.Hash, v.whole = c.Hash, c.Last
	return nil
}

func (v *verification) commit(c commit) error {
	digests := make([][]byte, len(c.Events))
	for i, e := range c.Events {
		v.Events++
		if err := v.event(e); err != nil {
			return fmt.Errorf("event %d: %w", v.Events, err)
		}
		if digests[i] = e.Digest; e.Bytes != nil {
			digests[i] = journal.HashOf(e.Salt, e.Bytes)
		}
	}
	link := journal.Link{Previous: c.Previous, Format: c.JournalFormat, FirstSeq: c.FirstSeq, Summary: c.Summary, Events: journal.HashOf(digests...)}
	switch {
	case !bytes.Equal(link.Hash(), c.Hash):
		return errors.New("it has been changed: its content does not give its hash")
	case v.End != "" && !signer.Signed(v.mesh, signer.Sealing, c.Hash, c.Seal):
		return errors.New("the run ends in it, and it does not have the mesh's seal")
	}
	return nil
}

func (v *verification) event(given entry) error {
	e := &eventv1.Event{}
	if err := apijson.Unmarshal(given.Event, e); err != nil {
		return fmt.Errorf("it has been changed, or is from a newer runmesh: %w", err)
	}
	switch {
	case given.Bytes == nil:
		v.Redacted++
	case !shows(e, given.Bytes):
		return errors.New("it has been changed: it does not say what its bytes do")
	}
	switch e.GetPayload().(type) {
	case *eventv1.Event_RunStarted:
		v.Workflow, v.Principal = e.GetWorkflow(), e.GetPrincipal()
	case *eventv1.Event_RunCompleted, *eventv1.Event_RunFailed, *eventv1.Event_RunCancelled:
		v.End = e.GetType()
	case *eventv1.Event_AgentSpawned:
		if !e.GetInherited() {
			return v.agent(e, given.Lineage)
		}
	}
	return nil
}

// shows compares as text, in which a value's spacing plays no part.
func shows(e *eventv1.Event, encoded []byte) bool {
	stored := &eventv1.Event{}
	if proto.Unmarshal(encoded, stored) != nil {
		return false
	}
	want, wantErr := apijson.Marshal(stored)
	got, gotErr := apijson.Marshal(e)
	return wantErr == nil && gotErr == nil && bytes.Equal(want, got)
}

func (v *verification) agent(e *eventv1.Event, chain string) error {
	lineage, err := v.lineages.Lineage(chain)
	if err != nil {
		return err
	}
	root, actor, spawned := lineage.Root(), lineage.Actor(), e.GetAgentSpawned()
	if root.Tenant != v.Tenant || root.Principal != v.Principal || actor.Run != v.Run || actor.Agent != e.GetAgent() ||
		actor.Subject != spawned.GetDid() || !slices.Equal(actor.Scopes, spawned.GetScopes()) {
		return fmt.Errorf("its lineage is not that of the agent %.200q", e.GetAgent())
	}
	v.Agents = append(v.Agents, Agent{e.GetAgent(), actor.Subject, append([]string{}, actor.Scopes...)})
	return nil
}
