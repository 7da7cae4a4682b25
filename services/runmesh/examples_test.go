package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const examples = "../../examples"

// runsHere has the test of each example that needs nothing but its workflow file.
var runsHere = map[string]func(u *user, workflow string){
	"content-pipeline": runContentPipeline,
	"support-chat":     runSupportChat,
	"ticket-triage":    runTicketTriage,
}

// runsElsewhere has the file whose tests run each of the others.
var runsElsewhere = map[string]string{
	"code-python":     "code_linux_test.go",
	"code-typescript": "code_linux_test.go",
	"csv-analyst":     "demo_test.go",
	"fix-and-push":    "coding_example_linux_test.go",
	"go-worker":       "workers_linux_test.go",
	"subscriber":      "../event-fanout/subscriber_test.go",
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

func TestTheExamplesRecordingsReplay(t *testing.T) {
	folder, err := filepath.Abs(examples)
	require.NoError(t, err)
	workflows, err := filepath.Glob(filepath.Join(folder, "*", "workflow.yaml"))
	require.NoError(t, err)
	assert.Contains(t, newUser(t).runmesh(0, "test", folder).stdout, fmt.Sprintf("\n%d passed\n", len(workflows)))
}

func runContentPipeline(u *user, workflow string) {
	run := u.start("run", workflow, "--input", `{"topic": "tides"}`)
	run.await(`Release "A short guide to tides"\?`)
	run.await(`reviews: 2`)
	u.runmesh(0, "approvals", "approve", run.await(`runmesh approvals approve (\S+)`), "--comment", "Good to go.")
	assert.Regexp(u.t, `emitted article.released(?s:.*)"article": "# A short guide to tides.*explains how to begin.*## Summary.*\n.*"comment": "Good to go."`, run.end(0))
}

func runSupportChat(u *user, workflow string) {
	u.write("runmesh.yaml", anyMachine+"models: {providers: {demo: {kind: script, file: "+strconv.Quote(filepath.Join(filepath.Dir(workflow), "script.yaml"))+"}}}")
	say := func(order int, message string) []string {
		return []string{"run", workflow, "--out", "out", "--input", fmt.Sprintf(`{"order": %d, "message": %q}`, order, message)}
	}
	assert.Contains(u.t, u.runmesh(0, say(1042, "It arrived broken.")...).stdout, "Order 1042 (glass teapot) is marked as delivered. Shall I refund the $48")
	run := u.start(say(1042, "Yes, please.")...)
	run.await(`continues the conversation order-1042 after 4 messages`)
	run.await(`amount: 48`)
	id := run.await(`runmesh approvals approve (\S+)`)
	u.runmesh(0, "approvals", "revise", id, "--value", `{"order": 1042, "amount": 40}`)
	assert.Contains(u.t, run.end(0), `"reply": "Refunded $40 for order 1042. Sorry for the trouble."`)
	assert.Equal(u.t, "Refunded $40 for order 1042.\n", u.read("out/receipt-1042.txt"))

	u.runmesh(0, say(1044, "It leaks.")...)
	overLimit := u.runmesh(0, say(1044, "Yes, please.")...)
	assert.Regexp(u.t, `I could not refund it.*over \$200`, overLimit.stdout)
	assert.NoFileExists(u.t, filepath.Join(u.dir, "out/receipt-1044.txt"))

	chat := []string{"support-chat", "support", "order-1042"}
	conversation := func(code int, verb ...string) result {
		return u.runmesh(code, slices.Concat([]string{"conversations"}, verb, chat)...)
	}
	assert.Regexp(u.t, `(?s)user\n  It arrived broken.*→ look_up\n    order: 1042.*user\n  Yes, please.*← refund`, conversation(0, "show").stdout)
	var shown struct{ Messages []struct{ Role string } }
	require.NoError(u.t, json.Unmarshal([]byte(conversation(0, "show", "--json").stdout), &shown))
	assert.Len(u.t, shown.Messages, 10)
	conversation(0, "delete")
	conversation(3, "show")
	conversation(3, "delete")
	assert.Contains(u.t, u.runmesh(0, say(1042, "Hello again.")...).stderr, "starts the conversation order-1042")
	assert.Contains(u.t, u.runmesh(0, say(7, "Where is it?")...).stdout, "There is no order 7.")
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
