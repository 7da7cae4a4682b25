package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

// StartOptions are the optional parts of a new run.
type StartOptions struct {
	// Input is what the workflow's expressions see as `input`: any value that encoding/json can
	// encode. A [json.RawMessage] goes as it is, with its numbers and its order of keys.
	//
	// A string stands for {"message": TEXT}. To send a JSON string, pass a pointer to it.
	//
	// Defaults to an empty object.
	Input any

	// Attachments are the ids of files from [Client.Upload], which appear in the run's sandbox.
	// Their names must differ.
	//
	// Defaults to none.
	Attachments []string

	// Workspace is the id of a gzipped tar archive from [Client.Upload], which the run unpacks in
	// /workspace before its first step.
	//
	// Defaults to none.
	Workspace string

	// IdempotencyKey makes it safe to call Start again, even from another process: a workflow's
	// name and a key stand for one run, and a later Start with both returns that run, whatever
	// its other options say.
	//
	// Defaults to a random key, which covers only the retries within one call of Start.
	IdempotencyKey string

	// Model replaces the model of every agent in the run: PROVIDER/MODEL or an alias.
	//
	// Defaults to each agent's own.
	Model string

	// Snapshot says whether the run leaves a snapshot of its sandbox when it completes.
	//
	// Defaults to the workflow's sandbox.snapshot.
	Snapshot *bool

	// AgentCheckpoint is a text from [Client.AgentCheckpoint]. The first step that gives that agent a
	// task goes on from it, with the turns that remain.
	//
	// Defaults to none.
	AgentCheckpoint string
}

// Start starts a run, which from then on survives any crash of the server. ref is NAME for the
// latest definition, NAME@VERSION or NAME@DIGEST.
//
// While the server is unavailable Start tries again for ten seconds, and never starts two runs.
func (c *Client) Start(ctx context.Context, ref string, options StartOptions) (*runv1.Run, error) {
	input, err := encodeInput(options.Input)
	if err != nil {
		return nil, fmt.Errorf("encode the input: %w", err)
	}
	request := &runv1.StartRunRequest{
		Workflow:        ref,
		Input:           input,
		Attachments:     options.Attachments,
		Workspace:       options.Workspace,
		IdempotencyKey:  cmp.Or(options.IdempotencyKey, rand.Text()),
		Model:           options.Model,
		Snapshot:        options.Snapshot,
		AgentCheckpoint: options.AgentCheckpoint,
	}
	var reply *runv1.StartRunResponse
	err = insist(ctx, func() (err error) {
		reply, err = c.runs.StartRun(ctx, request)
		return err
	})
	return reply.GetRun(), err
}

func encodeInput(input any) (*corev1.Json, error) {
	if message, bare := input.(string); bare {
		input = map[string]string{"message": message}
	}
	return encode(input)
}

// encode leaves nil to the server, which knows the default of each field.
func encode(value any) (*corev1.Json, error) {
	if value == nil {
		return nil, nil
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return &corev1.Json{Text: strings.TrimSuffix(text.String(), "\n")}, err
}

// Get returns a run as it is now.
func (c *Client) Get(ctx context.Context, runID string) (*runv1.Run, error) {
	reply, err := c.runs.GetRun(ctx, &runv1.GetRunRequest{Id: runID})
	return reply.GetRun(), err
}

// Wait returns a run once it has ended. A run that failed is no error: see its status. While the
// server is unavailable Wait tries again, until ctx ends.
func (c *Client) Wait(ctx context.Context, runID string) (*runv1.Run, error) {
	var reply *runv1.WaitRunResponse
	err := persist(ctx, func() (err error) {
		reply, err = c.runs.WaitRun(ctx, &runv1.WaitRunRequest{Id: runID})
		return err
	})
	return reply.GetRun(), err
}

// ListOptions choose which runs are listed.
type ListOptions struct {
	// Workflow keeps only the runs of the workflow with this name.
	//
	// Defaults to every workflow.
	Workflow string

	// Status keeps only the runs with this status.
	//
	// Defaults to every status.
	Status runv1.RunStatus

	// Since keeps only the runs started at or after this time, and Before only those started
	// before that one.
	//
	// Each defaults to the zero time, which sets no bound.
	Since, Before time.Time

	// Parent keeps only the children of the run with this id.
	//
	// Defaults to every run, child or not.
	Parent string

	// Source keeps only the forks and retries of the run with this id.
	//
	// Defaults to every run, with a source or not.
	Source string

	// Metadata keeps only the runs whose metadata has each of these keys with that value. A value
	// that is no string is compared as JSON text, such as "42" or "true".
	//
	// Defaults to any metadata.
	Metadata map[string]string
}

// Runs yields runs, newest first, without their input, attachments and output. An error ends the
// sequence.
func (c *Client) Runs(ctx context.Context, options ListOptions) iter.Seq2[*runv1.Run, error] {
	return pages(func(token string) ([]*runv1.Run, string, error) {
		reply, err := c.runs.ListRuns(ctx, &runv1.ListRunsRequest{
			Workflow: options.Workflow, Status: options.Status, StartTime: bound(options.Since), EndTime: bound(options.Before),
			ParentRunId: options.Parent, SourceRunId: options.Source, Metadata: pairs(options.Metadata), PageToken: token,
		})
		return reply.GetRuns(), reply.GetNextPageToken(), err
	})
}

func bound(at time.Time) *timestamppb.Timestamp {
	if at.IsZero() {
		return nil
	}
	return timestamppb.New(at)
}

// pairs writes a filter as the API takes it.
func pairs(filter map[string]string) (all []string) {
	for _, key := range slices.Sorted(maps.Keys(filter)) {
		all = append(all, key+"="+filter[key])
	}
	return all
}
