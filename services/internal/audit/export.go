package audit

import (
	"cmp"
	"context"
	"io"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/apijson"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/signer"
)

// export is the writing of one record.
type export struct {
	journal  *journal.Journal
	signer   *signer.Signer
	redactor *redact.Redactor

	// above is the lineage down to the run, and grants has those down to each of its agents, by id.
	above  *corev1.Lineage
	grants map[string][]*corev1.Grant
}

// Export writes the record of the run whose latest commit is tail, a line at a time. It signs
// nothing for a run that has ended without this mesh's seal.
func Export(ctx context.Context, w io.Writer, runs *journal.Journal, tail *journal.Commit, mesh *signer.Signer, redactor *redact.Redactor) error {
	if event.Final(tail.GetRun().GetStatus()) && !signer.Signed(mesh.DID, signer.Sealing, tail.GetHash(), tail.GetSeal()) {
		return status.Errorf(codes.DataLoss,
			"the run %s does not have this mesh's seal: its journal was changed after it ended, or RUNMESH_SECRET was", tail.RunID())
	}
	x, number := &export{journal: runs, signer: mesh, redactor: redactor, grants: map[string][]*corev1.Grant{}}, 0
	for stored, err := range runs.Scanner().Commits(ctx, tail) {
		if err != nil {
			return err
		}
		number++
		link := stored.Link()
		c := commit{
			Format: format, Mesh: mesh.DID, Tenant: stored.GetTenant(), Run: stored.RunID(), Number: number, Last: stored.Sequence == tail.Sequence,
			JournalFormat: link.Format, FirstSeq: link.FirstSeq, Previous: link.Previous, Summary: link.Summary, Hash: stored.GetHash(), Seal: stored.GetSeal(),
		}
		if c.Events, err = x.entries(ctx, stored); err != nil {
			return err
		}
		text := []byte(jsontext.Of(c))
		if _, err := io.WriteString(w, jsontext.Of(line{text, mesh.SignDigest(signer.Exporting, journal.HashOf(text))})+"\n"); err != nil {
			return err
		}
	}
	return nil
}

func (x *export) entries(ctx context.Context, stored *journal.Commit) ([]entry, error) {
	encoded, err := x.journal.Encoded(ctx, stored)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(encoded))
	for i, data := range encoded {
		e := &eventv1.Event{}
		if err := proto.Unmarshal(data, e); err != nil {
			return nil, err
		}
		entries[i] = entry{Salt: stored.EventSalt(e.GetSeq()), Bytes: data, Lineage: x.lineage(e)}
		if x.redactor.Event(e).GetRedacted() {
			entries[i] = entry{Digest: journal.HashOf(entries[i].Salt, data), Lineage: entries[i].Lineage}
		}
		if entries[i].Event, err = apijson.Marshal(e); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// lineage takes the run's events in order, and returns the signed lineage of an agent that one spawns.
func (x *export) lineage(e *eventv1.Event) string {
	if started := e.GetRunStarted(); started != nil {
		parent := started.GetParent()
		x.above = &corev1.Lineage{Tenant: e.GetTenant(), Principal: started.GetPrincipal(), RootRunId: cmp.Or(parent.GetRootRunId(), e.GetRunId())}
		x.grants[""] = parent.GetGrants()
	}
	// An inherited agent acted in another run, whose record has its lineage.
	if e.GetAgentSpawned() == nil || e.GetInherited() {
		return ""
	}
	x.grants[e.GetAgent()] = append(slices.Clip(x.grants[e.GetAgentSpawned().GetParent()]), event.Grant(e))
	lineage := proto.CloneOf(x.above)
	lineage.Grants = x.grants[e.GetAgent()]
	return x.signer.Lineage(lineage)
}
