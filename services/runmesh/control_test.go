package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const askingWorkflow = `
name: asks
steps:
  - {id: label, metadata: {team: ops, size: 3}}
  - {id: ok, approval: {message: "Go on?", payload: {note: "one\ntwo\rthree"}}}
  - {id: paid, wait: {event: paid}}
output: {comment: "${{ steps.ok.comment }}", data: "${{ steps.ok.data }}", paid: "${{ steps.paid }}"}
`

// startAsking returns once a run of askingWorkflow has said how to decide.
func (u *user) startAsking() (run *background, id, approval string) {
	u.write("asks.yaml", askingWorkflow)
	run = u.start("run", "asks.yaml")
	id, approval, _ = strings.Cut(run.await(`runmesh approvals approve (.+)`), " ")
	return run, id, approval
}

func TestAnotherTerminalReachesAnEmbeddedMesh(t *testing.T) {
	u := newUser(t)
	run, id, approval := u.startAsking()
	assert.Regexp(t, id+` +`+approval+` +asks +ok .* Go on\?`, u.runmesh(0, "approvals", "list").stdout)
	assert.Regexp(t, `waiting on +approval `+approval+` in step ok\n(?s:.*)metadata +{\n +"team": "ops"`, u.runmesh(0, "runs", "show", id).stdout)

	u.runmesh(0, "runs", "pause", id)
	run.await(`run is paused`)
	assert.Empty(t, u.runmesh(0, "approvals", "approve", id, approval, "--comment", "fine", "--value", "9007199254740993").stderr)
	assert.Contains(t, u.runmesh(2, "approvals", "reject", id, approval).stderr, "not pending")
	assert.Contains(t, u.runmesh(3, "approvals", "reject", id).stderr, "no pending approval")
	assert.Empty(t, u.runmesh(0, "runs", "resume", id).stderr)
	assert.Empty(t, u.runmesh(0, "runs", "signal", id, "paid", "--payload", "[1]").stderr)
	assert.Regexp(t, `"comment": "fine",\s+"data": 9007199254740993,\s+"paid": \[\s+1`, run.end(0))
}

func TestWithNoServerADecisionIsRecorded(t *testing.T) {
	u := newUser(t)
	run, id, _ := u.startAsking()
	run.terminate()
	run.end(130)

	watch := u.start("runs", "watch", id)
	watch.await(`two␍three`)
	watch.interrupt()
	watch.end(130)

	goOn := "runmesh runs watch " + id + "\n"
	assert.Contains(t, u.runmesh(0, "approvals", "approve", id, "--comment", "late").stderr, goOn)
	other, _, _ := u.startAsking()
	assert.Contains(t, u.runmesh(0, "runs", "signal", id, "paid").stderr, goOn, "another run's mesh does not advance this one")
	other.interrupt()
	other.end(130)

	finished := u.runmesh(0, "runs", "watch", id)
	assert.JSONEq(t, `{"comment": "late", "data": null, "paid": null}`, finished.stdout)
	assert.NotContains(t, finished.stderr, "To decide", "a replay asks nothing that is past")

	for flags, want := range map[string]int{
		"--metadata team=ops --metadata size=3 --since 1h": 2, "--metadata team=dev": 0, "--before 2020-01-01": 0, "--status cancelled": 1,
	} {
		listed := u.runmesh(0, append([]string{"runs", "list"}, strings.Fields(flags)...)...)
		assert.Equal(t, want, strings.Count(listed.stdout, "run_"), flags)
	}
	u.runmesh(0, "runs", "delete", id)
	u.runmesh(3, "runs", "show", id)
}

// startFamily returns once the child of a run has asked. Both have a finally.
func (u *user) startFamily() (run *background, id string) {
	u.write("child.yaml", `{name: child, steps: [{id: ok, approval: {message: "May the child?"}}], finally: [{id: nap, sleep: 300ms}]}`)
	u.write("parent.yaml", `{name: parent, steps: [{id: kid, workflow: child}], finally: [{id: tidy, log: tidied}]}`)
	u.runmesh(0, "register", "child.yaml")
	run = u.start("run", "parent.yaml")
	id = run.await(`^run (\S+) of parent`)
	run.await(`May the child\?`)
	return run, id
}

func TestCtrlCCancelsARunAndItsChildren(t *testing.T) {
	u := newUser(t)
	run, id := u.startFamily()
	run.interrupt()
	assert.Regexp(t, `\[finally.tidy\] info: tidied(?s:.*)The run was cancelled`, run.end(130))
	children := u.runmesh(0, "runs", "list", "--parent", id).stdout
	assert.Regexp(t, `child +cancelled`, children)
	assert.Regexp(t, `parent +`+id, u.runmesh(0, "runs", "show", strings.Fields(strings.Split(children, "\n")[1])[0]).stdout)
	u.runmesh(130, "runs", "watch", id)
}

func TestWithNoServerCancelSeesARunToItsEnd(t *testing.T) {
	u := newUser(t)
	run, id := u.startFamily()
	run.terminate()
	run.end(130)
	assert.Contains(t, u.runmesh(0, "runs", "cancel", id, "--reason", "a mistake").stdout, "cancelled "+id)
	assert.Equal(t, 2, strings.Count(u.runmesh(0, "runs", "list").stdout, "cancelled"))
	assert.Regexp(t, `tidied(?s:.*)a mistake`, u.runmesh(130, "runs", "watch", id).stderr)
}

func TestASecondCtrlCLeavesAFinallyThatDrags(t *testing.T) {
	u := newUser(t)
	u.write("slow.yaml", `{name: slow, steps: [{id: nap, sleep: 1h}], finally: [{id: nap-more, sleep: 1h}]}`)
	run := u.start("run", "slow.yaml")
	id := run.await(`^run (\S+) of slow`)
	run.interrupt()
	run.await(`\[finally.nap-more\] started`)
	run.interrupt()
	run.end(130)
	assert.Contains(t, u.runmesh(0, "runs", "cancel", id, "--force").stdout, "cancelled "+id)
}

func TestASecretsValueIsNeverShown(t *testing.T) {
	u := newUser(t)
	const value = "hunter2-value"
	assert.NotContains(t, u.runmesh(2, "secrets", "set", "KEY", value).stderr, value)
	assert.NotContains(t, u.runmesh(2, "secrets", "set", "KEY="+value).stderr, value)

	set := u.command(u.self, "secrets", "set", "KEY", "--host", "a.example.com", "--host", "*.example.org")
	set.Stdin = strings.NewReader(value + "\r\n")
	require.NoError(t, set.Run())
	assert.Regexp(t, `\nKEY +no +[\d: -]+ (a.example.com,\*.example.org|\*.example.org,a.example.com)\n$`, u.runmesh(0, "secrets", "list").stdout)
	u.runmesh(0, "secrets", "delete", "KEY")
	u.runmesh(3, "secrets", "delete", "KEY")
}

func TestQueuesAndTriggersAreListed(t *testing.T) {
	u := newUser(t)
	u.write("job.yaml", `
name: job
triggers: [{cron: "30 2 * * *", timezone: Europe/Berlin}, {webhook: {signature: github, secret: HOOK}}]
tools: {count: {worker: text}}
steps: [{id: count, tool: count}]
`)
	run := u.start("run", "job.yaml")
	run.await(`waiting for a worker of the queue text`)
	assert.Regexp(t, `job +cron +30 2 \* \* \* · Europe/Berlin +\d{4}.*\njob +webhook +POST /\S+ · github · HOOK`, u.runmesh(0, "triggers", "list").stdout)
	require.Eventually(t, func() bool {
		listed, _ := u.command(u.self, "queues", "list").Output()
		return strings.Contains(strings.Join(strings.Fields(string(listed)), " "), "WORKERS text 1 ")
	}, time.Minute, 10*time.Millisecond)
	assert.Contains(t, u.runmesh(0, "workers", "list").stderr, "no workers")
	run.interrupt()
	run.end(130)
}
