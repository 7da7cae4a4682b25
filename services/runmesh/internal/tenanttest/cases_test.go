package tenanttest

import (
	"google.golang.org/grpc/codes"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
)

// rpcCase is what is expected of one RPC. It repeats the server's rules on purpose.
type rpcCase struct {
	method string
	lowest keyv1.Role
	// request is JSON about the things of the tenant alpha.
	request string
	// outsider is what another tenant's admin gets, if not NOT_FOUND. Such a reply must show nothing of alpha's.
	outsider *codes.Code
	// shows is in the owner's reply, which proves that there was something to keep from the outsider.
	shows string
	// owner is what the owner gets.
	owner codes.Code
	// byRunToken says that a run token may make the call, if it has right.
	byRunToken bool
	right      keyv1.RunRight
	// keepOpen leaves the caller's side of the stream open.
	keepOpen bool
}

// theirOwn is the outcome of a call that acts in the caller's tenant, whichever that is.
var theirOwn = new(codes.OK)

// noSuchCall is what a worker gets for any call that is not in flight, as for one that never was.
var noSuchCall = new(codes.FailedPrecondition)

const (
	ofRun        = `{"runId": "$RUN"}`
	theRun       = `{"id": "$RUN"}`
	theSandbox   = `{"id": "$SANDBOX"}`
	theNote      = `{"id": "$SANDBOX", "path": "note"}`
	theProcess   = `{"id": "$SANDBOX", "processId": "$PROCESS"}`
	aCommand     = `{"id": "$SANDBOX", "command": {"script": "true"}}`
	conversation = `{"workflow": "alpha-setup", "agent": "clerk", "key": "chat"}`
	heldCall     = `"call": {"id": "$CALL", "workerId": "` + workerID + `"}`
	// noDesktop is as far as the owner gets in a sandbox that has no screen.
	noDesktop = codes.FailedPrecondition
)

// cases are in an order in which the owner can make them all.
var cases = []rpcCase{
	{method: "WorkflowService.GetWorkflow", lowest: viewer, request: `{"ref": "alpha-busy"}`},
	{method: "WorkflowService.GetWorkflowGraph", lowest: viewer, request: `{"ref": "alpha-busy"}`},
	{method: "WorkflowService.ListWorkflows", lowest: viewer, outsider: theirOwn, shows: "alpha-busy"},
	{method: "WorkflowService.GetWorkflowSchema", lowest: viewer, outsider: theirOwn},
	{method: "WorkflowService.RegisterWorkflow", lowest: developer, request: `{"source": "{name: plain, steps: [{id: a, set: 1}]}"}`, outsider: theirOwn},
	{method: "TriggerService.ListTriggers", lowest: viewer, outsider: theirOwn, shows: "alpha-setup"},

	{method: "ModelService.DescribeModel", lowest: viewer, request: `{"name": "fake/talker"}`, outsider: theirOwn},
	{method: "ModelService.ListModelCalls", lowest: viewer, request: ofRun, outsider: theirOwn, shows: "$RUN"},
	{method: "ModelService.GetDailyBudget", lowest: viewer},

	{method: "FileService.GetFile", lowest: viewer, request: `{"id": "$FILE"}`, byRunToken: true},
	{method: "FileService.DownloadFile", lowest: viewer, request: `{"id": "$FILE"}`, byRunToken: true},
	{method: "FileService.UploadFile", lowest: developer, request: `{"name": "new.txt"}`, outsider: theirOwn},

	{method: "SecretService.ListSecrets", lowest: developer, outsider: theirOwn, shows: "ALPHA_SECRET"},
	{method: "SecretService.PutSecret", lowest: admin, request: `{"name": "NEW", "value": "another value"}`, outsider: theirOwn},
	{method: "SecretService.DeleteSecret", lowest: admin, request: `{"name": "ALPHA_SECRET"}`},

	{method: "ConversationService.GetConversation", lowest: viewer, request: conversation},
	{method: "ConversationService.DeleteConversation", lowest: developer, request: conversation, outsider: theirOwn},

	{method: "WorkerService.ListQueues", lowest: viewer, outsider: theirOwn, shows: "alpha-queue"},
	{method: "WorkerService.ListRunFiles", lowest: developer, request: `{` + heldCall + `}`, outsider: noSuchCall, shows: "$FILE"},
	{method: "WorkerService.UseSandbox", lowest: developer, request: `{` + heldCall + `, "run": {"script": "true"}}`, outsider: noSuchCall},
	{
		method: "WorkerService.Work", lowest: developer, outsider: theirOwn, keepOpen: true,
		request: `{"hello": {"queue": "alpha-queue", "id": "another-0123456789", "connection": 1, "capacity": 1, "draining": true}}`,
	},

	{method: "SandboxService.GetSandbox", lowest: viewer, request: theSandbox},
	{method: "SandboxService.ListSandboxes", lowest: viewer, outsider: theirOwn, shows: "$SANDBOX"},
	{method: "SandboxService.ListSandboxProviders", lowest: viewer, outsider: theirOwn, shows: `"count"`},
	{method: "SandboxService.ExtendSandbox", lowest: developer, request: `{"id": "$SANDBOX", "lifetime": "600s"}`},
	{method: "SandboxService.CreateSandbox", lowest: developer, request: `{"from": "$SNAPSHOT"}`},
	{method: "ProcessService.RunProcess", lowest: developer, request: aCommand},
	{method: "ProcessService.ExecProcess", lowest: developer, request: aCommand},
	{method: "ProcessService.StartProcess", lowest: developer, request: aCommand},
	{method: "ProcessService.ListProcesses", lowest: developer, request: theSandbox, shows: "$PROCESS"},
	{method: "ProcessService.WatchProcess", lowest: developer, request: theProcess},
	{method: "ProcessService.SendProcessInput", lowest: developer, request: `{"id": "$SANDBOX", "processId": "$PROCESS", "data": "eA=="}`},
	{method: "ProcessService.KillProcess", lowest: developer, request: theProcess},
	{method: "SandboxFileService.ReadSandboxFile", lowest: developer, request: theNote},
	{method: "SandboxFileService.ListSandboxFiles", lowest: developer, request: theSandbox, shows: "note"},
	{method: "SandboxFileService.WriteSandboxFile", lowest: developer, request: theNote},
	{method: "SandboxFileService.DeleteSandboxFile", lowest: developer, request: theNote},
	{method: "DesktopService.GetDesktop", lowest: developer, request: theSandbox, owner: noDesktop},
	{method: "DesktopService.TakeScreenshot", lowest: developer, request: theSandbox, owner: noDesktop},
	{method: "DesktopService.ClickMouse", lowest: developer, request: `{"id": "$SANDBOX", "at": {}}`, owner: noDesktop},
	{method: "DesktopService.MoveMouse", lowest: developer, request: `{"id": "$SANDBOX", "to": {}}`, owner: noDesktop},
	{method: "DesktopService.DragMouse", lowest: developer, request: `{"id": "$SANDBOX", "from": {}, "to": {}}`, owner: noDesktop},
	{method: "DesktopService.ScrollMouse", lowest: developer, request: `{"id": "$SANDBOX", "direction": 1, "amount": 1}`, owner: noDesktop},
	{method: "DesktopService.TypeText", lowest: developer, request: `{"id": "$SANDBOX", "text": "a"}`, owner: noDesktop},
	{method: "DesktopService.PressKey", lowest: developer, request: `{"id": "$SANDBOX", "key": "a"}`, owner: noDesktop},
	{method: "SandboxService.KillSandbox", lowest: developer, request: theSandbox},
	{method: "SandboxService.KillSandboxes", lowest: developer, request: `{"labels": ["spare=yes"]}`, outsider: theirOwn, shows: "sbx_"},
	{method: "SnapshotService.GetSnapshot", lowest: viewer, request: `{"ref": "alpha-setup"}`},
	{method: "SnapshotService.ListSnapshots", lowest: viewer, outsider: theirOwn, shows: "$SNAPSHOT"},
	{method: "SnapshotService.DeleteSnapshot", lowest: developer, request: `{"id": "$SNAPSHOT"}`},

	{method: "KeyService.GetCaller", lowest: viewer, outsider: theirOwn, shows: "alpha"},
	{method: "KeyService.CreateRunToken", lowest: viewer, request: ofRun},
	{method: "KeyService.CreateTicket", lowest: viewer, request: ofRun, byRunToken: true},
	{method: "KeyService.ListKeys", lowest: admin, outsider: theirOwn, shows: "$KEY"},
	{method: "KeyService.CreateKey", lowest: admin, request: `{"tenant": "alpha", "name": "new", "role": 1}`, outsider: new(codes.PermissionDenied)},
	{method: "KeyService.RevokeKey", lowest: admin, request: `{"id": "$KEY"}`},
	{method: "EventService.IssueNatsCredentials", lowest: admin, request: `{"name": "events"}`, outsider: theirOwn, shows: "alpha"},

	{method: "WebhookService.ListWebhooks", lowest: admin, outsider: theirOwn, shows: "alpha-none"},
	{method: "WebhookService.CreateWebhook", lowest: admin, request: `{"url": "$ENDPOINT", "workflows": ["none"]}`, outsider: theirOwn},
	{method: "WebhookService.ListWebhookFailures", lowest: admin, request: `{"webhookId": "$WEBHOOK"}`},
	{method: "WebhookService.ResendWebhookFailure", lowest: admin, request: `{"webhookId": "$WEBHOOK", "id": "none"}`, owner: codes.NotFound},
	{method: "WebhookService.DeleteWebhook", lowest: admin, request: `{"id": "$WEBHOOK"}`},

	{method: "EventService.WatchEvents", lowest: viewer, outsider: theirOwn, shows: "cursor"},
	{method: "EventService.WatchRun", lowest: viewer, request: ofRun, byRunToken: true},
	{method: "EventService.ListEvents", lowest: viewer, request: ofRun, byRunToken: true},
	{method: "EventService.GetEvent", lowest: viewer, request: `{"runId": "$RUN", "seq": 1}`, byRunToken: true},
	{method: "AgentService.ListAgents", lowest: viewer, request: ofRun, byRunToken: true},
	{method: "AgentService.GetAgent", lowest: viewer, request: `{"runId": "$RUN", "id": "$AGENT"}`, byRunToken: true},
	{method: "HistoryService.GetRunState", lowest: viewer, request: ofRun, byRunToken: true},
	{method: "HistoryService.GetAgentCheckpoint", lowest: viewer, request: `{"runId": "$RUN", "agentId": "$AGENT"}`, byRunToken: true},
	{method: "HistoryService.ListStateFiles", lowest: developer, request: `{"runId": "$RUN", "seq": 1}`},
	{method: "HistoryService.DiffStateFiles", lowest: developer, request: `{"runId": "$RUN", "seq": 1}`},
	{method: "HistoryService.ReadStateFile", lowest: developer, request: `{"runId": "$SNAPSHOT", "path": "made"}`, shows: "/workspace/made"},
	{method: "HistoryService.BatchReadStateFiles", lowest: developer, request: `{"runId": "$SNAPSHOT", "paths": ["bWFkZQ=="]}`, shows: "/workspace/made"},

	{method: "ApprovalService.ListApprovals", lowest: viewer, request: ofRun, byRunToken: true},
	{method: "ApprovalService.GetApproval", lowest: viewer, request: `{"runId": "$RUN", "id": "$APPROVAL"}`, byRunToken: true},
	{method: "ApprovalService.Approve", lowest: developer, request: `{"runId": "$RUN", "id": "$APPROVAL"}`, byRunToken: true, right: approve},
	{method: "ApprovalService.Reject", lowest: developer, request: `{"runId": "$RUN", "id": "$REJECTION"}`, byRunToken: true, right: approve},
	{method: "ApprovalService.Revise", lowest: developer, request: `{"runId": "$RUN", "id": "$REVIEW", "comment": "more"}`, byRunToken: true, right: approve},

	{method: "RunService.GetRun", lowest: viewer, request: theRun, byRunToken: true},
	{method: "RunService.ListRuns", lowest: viewer, outsider: theirOwn, shows: "$RUN"},
	{method: "RunService.StartRun", lowest: developer, request: `{"workflow": "alpha-busy"}`},
	{method: "RunService.SignalRun", lowest: developer, request: `{"id": "$RUN", "event": "poke"}`, byRunToken: true, right: signal},
	{method: "RunService.SteerRun", lowest: developer, request: `{"id": "$RUN", "text": "Hurry."}`, byRunToken: true, right: steer},
	{method: "RunService.PauseRun", lowest: developer, request: theRun},
	{method: "RunService.ResumeRun", lowest: developer, request: theRun},
	{method: "RunService.CancelRun", lowest: developer, request: `{"id": "$RUN", "force": true}`, byRunToken: true, right: cancel},
	{method: "RunService.WaitRun", lowest: viewer, request: theRun, byRunToken: true},
	{method: "EventService.ExportRun", lowest: viewer, request: ofRun, byRunToken: true},
	{method: "HistoryService.RecordRun", lowest: viewer, request: ofRun},
	{method: "RunService.ForkRun", lowest: developer, request: `{"id": "$RUN", "step": "none"}`, owner: codes.FailedPrecondition},
	{method: "RunService.RetryRun", lowest: developer, request: `{"id": "$RUN", "workflow": "other"}`, owner: codes.InvalidArgument},
	{method: "RunService.DeleteRun", lowest: admin, request: theRun},
}

const (
	approve = keyv1.RunRight_RUN_RIGHT_APPROVE
	signal  = keyv1.RunRight_RUN_RIGHT_SIGNAL
	steer   = keyv1.RunRight_RUN_RIGHT_STEER
	cancel  = keyv1.RunRight_RUN_RIGHT_CANCEL
)

// routeCase is what is expected of an HTTP route that is not generated from an RPC.
type routeCase struct {
	route, body string
	lowest      keyv1.Role
	// outsider and owner are their statuses.
	outsider, owner int
	byRunToken      bool
}

const (
	chat     = `{"model": "fake/talker", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi."}]}`
	response = `{"model": "fake/talker", "input": "Hi."}`
)

var routeCases = []routeCase{
	{"GET /v1/runs/$RUN/stream", "", viewer, 404, 200, true},
	{"GET /v1/runs/$RUN/channel", "", viewer, 404, 426, true},
	{"GET /v1/events/stream", "", viewer, 200, 200, false},
	{"GET /v1/runs/$RUN:export", "", viewer, 404, 200, true},
	{"GET /v1/runs/$SNAPSHOT/state/files:download?path=made", "", developer, 404, 200, false},
	{"GET /v1/files/$FILE:download", "", viewer, 404, 200, true},
	{"POST /v1/files?name=new.txt", "new", developer, 200, 200, false},
	{"POST /v1/sandboxes/$SANDBOX:exec", `{"script": "true"}`, developer, 404, 200, false},
	{"GET /v1/sandboxes/$SANDBOX/processes/$PROCESS/stream", "", developer, 404, 200, false},
	{"GET /v1/sandboxes/$SANDBOX/files?path=note", "", developer, 404, 200, false},
	{"PUT /v1/sandboxes/$SANDBOX/files?path=other", "new", developer, 404, 200, false},
	{"GET /v1/sandboxes/$SANDBOX/desktop:screenshot", "", developer, 404, 400, false},
	{"POST /v1/chat/completions", chat, developer, 200, 200, false},
	{"POST /v1/responses", response, developer, 200, 200, false},
	{"POST /v1/messages", chat, developer, 200, 200, false},
	{"POST /v1/messages/count_tokens", chat, developer, 200, 200, false},
	{"GET /v1/models", "", developer, 200, 200, false},
	{"GET /v1/models/{id...}", "", developer, 404, 404, false},
}
