package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
)

// EventsOptions choose where a list of events starts, and how much of each it holds.
type EventsOptions struct {
	// AfterSeq starts the list after the event with this number.
	//
	// Defaults to 0, the run's beginning.
	AfterSeq int64

	// KeepReferences leaves a Reference in place of a payload of over 64 KiB, which saves a call for each.
	//
	// Defaults to fetching every event whole.
	KeepReferences bool
}

// Events yields the events that a run has so far, and does not wait for more. An error ends the sequence.
func (c *Client) Events(ctx context.Context, runID string, options EventsOptions) iter.Seq2[*eventv1.Event, error] {
	listed := pages(func(token string) ([]*eventv1.Event, string, error) {
		reply, err := c.events.ListEvents(ctx, &eventv1.ListEventsRequest{RunId: runID, AfterSeq: options.AfterSeq, PageToken: token})
		return reply.GetEvents(), reply.GetNextPageToken(), err
	})
	return sequence(func(take taker) error {
		for event, err := range listed {
			if err == nil && !options.KeepReferences {
				event, err = c.whole(ctx, event)
			}
			if err == nil {
				err = take(event)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// State returns a run as it was after the event numbered seq, with all its steps. 0 is the latest.
func (c *Client) State(ctx context.Context, runID string, seq int64) (*historyv1.GetRunStateResponse, error) {
	state, err := c.history.GetRunState(ctx, &historyv1.GetRunStateRequest{RunId: runID, Seq: seq})
	if err != nil {
		return nil, err
	}
	for state.GetNextPageToken() != "" {
		// The run may have moved on since the first page.
		page, err := c.history.GetRunState(ctx, &historyv1.GetRunStateRequest{RunId: runID, Seq: state.GetRun().GetLastSeq(), PageToken: state.GetNextPageToken()})
		if err != nil {
			return nil, err
		}
		state.Steps, state.NextPageToken = append(state.Steps, page.GetSteps()...), page.GetNextPageToken()
	}
	return state, nil
}

// StateFilesOptions choose a point in a run, and which of its files to look at.
type StateFilesOptions struct {
	// Seq is the number of the event after which to look.
	//
	// Defaults to 0, the latest.
	Seq int64

	// Path keeps only this file, or what is in this folder at any depth.
	//
	// Defaults to /workspace.
	Path string

	// Step is a step that is under way at the event, to look at the sandbox that it works in.
	//
	// Defaults to the run's sandbox.
	Step string

	// OmitPatches has [Client.Diff] leave out the unified diffs, which is much quicker.
	OmitPatches bool

	// StartAfter has [Client.Diff] pass over the changes up to this absolute path, and all that are in
	// the folder there.
	StartAfter string
}

// StateFiles yields the files that a run's commands had left in its sandbox, each folder before its
// content. An error ends the sequence.
func (c *Client) StateFiles(ctx context.Context, runID string, options StateFilesOptions) iter.Seq2[*historyv1.StateFile, error] {
	return pages(func(token string) ([]*historyv1.StateFile, string, error) {
		reply, err := c.history.ListStateFiles(ctx, &historyv1.ListStateFilesRequest{
			RunId: runID, Seq: options.Seq, Path: options.Path, Step: options.Step, PageToken: token,
		})
		return reply.GetFiles(), reply.GetNextPageToken(), err
	})
}

// ReadStateFile streams the file at options.Path to w, as it was after an event. No link is followed.
func (c *Client) ReadStateFile(ctx context.Context, runID string, options StateFilesOptions, w io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.history.ReadStateFile(ctx, &historyv1.ReadStateFileRequest{RunId: runID, Seq: options.Seq, Path: options.Path, Step: options.Step})
	for err == nil {
		var piece *historyv1.ReadStateFileResponse
		if piece, err = stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			_, err = w.Write(piece.GetData())
		}
	}
	return err
}

// ReadStateFiles returns the content of the regular files at some paths, by their absolute paths. It leaves out
// those that are not there, and takes no notice of options.Path.
func (c *Client) ReadStateFiles(ctx context.Context, runID string, options StateFilesOptions, paths []string) (map[string][]byte, error) {
	// So many of the longest paths fit in a request.
	const batchSize = 500
	contents := map[string][]byte{}
	for batch := range slices.Chunk(paths, batchSize) {
		request := &historyv1.BatchReadStateFilesRequest{RunId: runID, Seq: options.Seq, Step: options.Step}
		for _, path := range batch {
			request.Paths = append(request.Paths, []byte(path))
		}
		stream, err := c.history.BatchReadStateFiles(ctx, request)
		for path := ""; err == nil; {
			var piece *historyv1.BatchReadStateFilesResponse
			piece, err = stream.Recv()
			if file := piece.GetFile(); file.GetKind() == historyv1.FileKind_FILE_KIND_FILE {
				path = cmp.Or(string(file.GetRawPath()), file.GetPath())
				contents[path] = piece.GetData()
			} else if len(piece.GetData()) > 0 {
				contents[path] = append(contents[path], piece.GetData()...)
			}
		}
		if !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return contents, nil
}

// Diff yields how the files of [Client.StateFiles] have changed since the event numbered sinceSeq, in
// the order of their paths. 0 is the run's start. An error ends the sequence.
func (c *Client) Diff(ctx context.Context, runID string, sinceSeq int64, options StateFilesOptions) iter.Seq2[*historyv1.FileChange, error] {
	return pages(func(token string) ([]*historyv1.FileChange, string, error) {
		reply, err := c.history.DiffStateFiles(ctx, &historyv1.DiffStateFilesRequest{
			RunId: runID, SinceSeq: sinceSeq, Seq: options.Seq, Path: options.Path, Step: options.Step, PageToken: token,
			OmitPatches: options.OmitPatches, StartAfter: []byte(options.StartAfter),
		})
		return reply.GetChanges(), reply.GetNextPageToken(), err
	})
}

// AgentCheckpoint returns an agent's conversation at the start of a turn, as the text of a file that
// [StartOptions] takes on any mesh. Turns count from 0, and nil is the latest that the agent began.
func (c *Client) AgentCheckpoint(ctx context.Context, runID, agentID string, turn *int32) (string, error) {
	reply, err := c.history.GetAgentCheckpoint(ctx, &historyv1.GetAgentCheckpointRequest{RunId: runID, AgentId: agentID, Turn: turn})
	return reply.GetCheckpoint(), err
}

// Record returns a run that has ended as the text of a file that `runmesh test` replays. The warning
// says why it does not replay against the run's own definition, if it does not.
func (c *Client) Record(ctx context.Context, runID string) (recording, warning string, err error) {
	reply, err := c.history.RecordRun(ctx, &historyv1.RecordRunRequest{RunId: runID})
	return reply.GetRecording(), reply.GetWarning(), err
}
