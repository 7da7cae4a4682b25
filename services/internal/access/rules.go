package access

import keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"

// Rule says who may make a call.
type Rule struct {
	// Role is the lowest that may.
	Role keyv1.Role
	// RunField names the run in the request, for a call that a run token may make. Right is what that
	// token then needs, unless the call only reads.
	RunField string
	Right    keyv1.RunRight
	// FileField names the file in the request, for a call by which a run token may read its run's.
	FileField string
	// OpenEnded marks a call that lasts as long as a run, a worker or a process does.
	OpenEnded bool
}

func openEnded(r Rule) Rule {
	r.OpenEnded = true
	return r
}

var (
	viewer    = Rule{Role: keyv1.Role_ROLE_VIEWER}
	developer = Rule{Role: keyv1.Role_ROLE_DEVELOPER}
	admin     = Rule{Role: keyv1.Role_ROLE_ADMIN}
)

func readsRun(field string) Rule { return Rule{Role: viewer.Role, RunField: field} }

func readsFile(field string) Rule { return Rule{Role: viewer.Role, FileField: field} }

func movesRun(field string, right keyv1.RunRight) Rule {
	return Rule{Role: developer.Role, RunField: field, Right: right}
}

// Models is the rule of the compatible endpoints.
var Models = developer

// rules has every public call, by service and method. One that is not here is refused to all.
var rules = map[string]map[string]Rule{
	"grpc.reflection.v1.ServerReflection":      {"ServerReflectionInfo": viewer},
	"grpc.reflection.v1alpha.ServerReflection": {"ServerReflectionInfo": viewer},

	"runmesh.agent.v1.AgentService": {"ListAgents": readsRun("run_id"), "GetAgent": readsRun("run_id")},
	"runmesh.approval.v1.ApprovalService": {
		"ListApprovals": readsRun("run_id"), "GetApproval": readsRun("run_id"),
		"Approve": movesRun("run_id", keyv1.RunRight_RUN_RIGHT_APPROVE),
		"Reject":  movesRun("run_id", keyv1.RunRight_RUN_RIGHT_APPROVE),
		"Revise":  movesRun("run_id", keyv1.RunRight_RUN_RIGHT_APPROVE),
	},
	"runmesh.conversation.v1.ConversationService": {"GetConversation": viewer, "DeleteConversation": developer},
	"runmesh.event.v1.EventService": {
		"WatchRun": openEnded(readsRun("run_id")), "ListEvents": readsRun("run_id"), "GetEvent": readsRun("run_id"), "ExportRun": readsRun("run_id"),
		"WatchEvents": openEnded(viewer), "IssueNatsCredentials": admin,
	},
	"runmesh.file.v1.FileService": {"GetFile": readsFile("id"), "DownloadFile": readsFile("id"), "UploadFile": developer},
	"runmesh.history.v1.HistoryService": {
		"GetRunState": readsRun("run_id"), "GetAgentCheckpoint": readsRun("run_id"), "RecordRun": viewer,
		// A sandbox's files are not redacted, and may hold secrets.
		"ListStateFiles": developer, "DiffStateFiles": developer, "ReadStateFile": developer, "BatchReadStateFiles": developer,
	},
	"runmesh.key.v1.KeyService": {
		"GetCaller": viewer, "CreateRunToken": viewer, "CreateTicket": readsRun("run_id"),
		"CreateKey": admin, "ListKeys": admin, "RevokeKey": admin,
	},
	"runmesh.model.v1.ModelService": {"DescribeModel": viewer, "ListModelCalls": viewer, "GetDailyBudget": viewer},
	"runmesh.run.v1.RunService": {
		"ListRuns": viewer, "GetRun": readsRun("id"), "WaitRun": openEnded(readsRun("id")),
		"StartRun": developer, "ForkRun": developer, "RetryRun": developer, "PauseRun": developer, "ResumeRun": developer,
		"CancelRun": movesRun("id", keyv1.RunRight_RUN_RIGHT_CANCEL),
		"SignalRun": movesRun("id", keyv1.RunRight_RUN_RIGHT_SIGNAL),
		"SteerRun":  movesRun("id", keyv1.RunRight_RUN_RIGHT_STEER),
		"DeleteRun": admin,
	},
	"runmesh.sandbox.v1.DesktopService": {
		"GetDesktop": developer, "TakeScreenshot": developer, "ClickMouse": developer, "MoveMouse": developer,
		"DragMouse": developer, "ScrollMouse": developer, "TypeText": developer, "PressKey": developer,
	},
	"runmesh.sandbox.v1.ProcessService": {
		"RunProcess": developer, "ExecProcess": developer, "StartProcess": developer, "WatchProcess": openEnded(developer),
		"ListProcesses": developer, "SendProcessInput": developer, "KillProcess": developer,
	},
	"runmesh.sandbox.v1.SandboxFileService": {
		"ReadSandboxFile": developer, "WriteSandboxFile": developer, "ListSandboxFiles": developer, "DeleteSandboxFile": developer,
	},
	"runmesh.sandbox.v1.SandboxService": {
		"GetSandbox": viewer, "ListSandboxes": viewer, "ListSandboxProviders": viewer,
		"CreateSandbox": developer, "ExtendSandbox": developer, "KillSandbox": developer, "KillSandboxes": developer,
	},
	"runmesh.sandbox.v1.SnapshotService": {"GetSnapshot": viewer, "ListSnapshots": viewer, "DeleteSnapshot": developer},
	"runmesh.secret.v1.SecretService":    {"ListSecrets": developer, "PutSecret": admin, "DeleteSecret": admin},
	"runmesh.trigger.v1.TriggerService":  {"ListTriggers": viewer},
	"runmesh.webhook.v1.WebhookService": {
		"CreateWebhook": admin, "ListWebhooks": admin, "DeleteWebhook": admin, "ListWebhookFailures": admin, "ResendWebhookFailure": admin,
	},
	"runmesh.worker.v1.WorkerService": {"ListQueues": viewer, "Work": openEnded(developer), "ListRunFiles": developer, "UseSandbox": developer},
	"runmesh.workflow.v1.WorkflowService": {
		"ListWorkflows": viewer, "GetWorkflow": viewer, "GetWorkflowGraph": viewer, "GetWorkflowSchema": viewer,
		"RegisterWorkflow": developer,
	},
}
