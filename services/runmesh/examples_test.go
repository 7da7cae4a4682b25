package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const examples = "../../examples"

// runsHere has the test of each example that needs nothing but its workflow file.
var runsHere = map[string]func(u *user, workflow string){
	"content-pipeline": runContentPipeline,
	"ticket-triage":    runTicketTriage,
}

// runsElsewhere has the file whose tests run each of the others.
var runsElsewhere = map[string]string{
	"csv-analyst": "demo_test.go",
	"go-worker":   "workers_linux_test.go",
	"subscriber":  "../event-fanout/subscriber_test.go",
}

func TestEveryExampleRuns(t *testing.T) {
	t.Parallel()
	entries, err := os.ReadDir(examples)
	require.NoError(t, err)
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		t.Run(entry.Name(), func(t *testing.T) {
			if run := runsHere[entry.Name()]; run != nil {
				workflow, err := filepath.Abs(filepath.Join(examples, entry.Name(), "workflow.yaml"))
				require.NoError(t, err)
				run(newUser(t), workflow)
				return
			}
			require.Contains(t, runsElsewhere, entry.Name(), "no test runs this example")
			tests, err := os.ReadFile(runsElsewhere[entry.Name()])
			require.NoError(t, err)
			assert.Contains(t, string(tests), `"`+examples+"/"+entry.Name()+`"`)
		})
	}
}

func runContentPipeline(u *user, workflow string) {
	run := u.start("run", workflow, "--input", `{"topic": "tides"}`)
	run.await(`Release "A short guide to tides"\?`)
	run.await(`reviews: 2`)
	u.runmesh(0, "approvals", "approve", run.await(`runmesh approvals approve (\S+)`), "--comment", "Good to go.")
	assert.Regexp(u.t, `emitted article.released(?s:.*)"article": "# A short guide to tides.*explains how to begin.*## Summary.*\n.*"comment": "Good to go."`, run.end(0))
}

func runTicketTriage(u *user, workflow string) {
	ran := u.runmesh(0, "run", workflow)
	assert.JSONEq(u.t, `{
		"tickets": 500,
		"teams": {"billing": 200, "accounts": 100, "product": 198},
		"urgent": [1000, 1097, 1194, 1291, 1388, 1485],
		"unread": ["Ticket 1123 is empty.", "Ticket 1373 is empty."]
	}`, ran.stdout)
	assert.Contains(u.t, ran.stderr, "[sorted] 498 of 500 items · 2 failed\n")

	var own struct{ Urgent []string }
	ran = u.runmesh(0, "run", workflow, "--input", `{"tickets": [{"id": "a", "body": "Nobody can work."}, {"id": "b", "body": "Typo."}]}`)
	require.NoError(u.t, json.Unmarshal([]byte(ran.stdout), &own))
	assert.Equal(u.t, []string{"a"}, own.Urgent)
}
