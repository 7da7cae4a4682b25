// The generated client of every public service.

import { type Client, createClient, type Transport } from "@connectrpc/connect";
import { AgentService } from "./gen/runmesh/agent/v1/agent_pb.js";
import { ApprovalService } from "./gen/runmesh/approval/v1/approval_pb.js";
import { ConversationService } from "./gen/runmesh/conversation/v1/conversation_pb.js";
import { EventService } from "./gen/runmesh/event/v1/service_pb.js";
import { FileService } from "./gen/runmesh/file/v1/file_pb.js";
import { HistoryService } from "./gen/runmesh/history/v1/history_pb.js";
import { KeyService } from "./gen/runmesh/key/v1/key_pb.js";
import { ModelService } from "./gen/runmesh/model/v1/service_pb.js";
import { RunService } from "./gen/runmesh/run/v1/run_pb.js";
import { DesktopService } from "./gen/runmesh/sandbox/v1/desktop_pb.js";
import { SandboxFileService } from "./gen/runmesh/sandbox/v1/file_pb.js";
import { ProcessService } from "./gen/runmesh/sandbox/v1/process_pb.js";
import { SandboxService } from "./gen/runmesh/sandbox/v1/sandbox_pb.js";
import { SnapshotService } from "./gen/runmesh/sandbox/v1/snapshot_pb.js";
import { SecretService } from "./gen/runmesh/secret/v1/secret_pb.js";
import { TriggerService } from "./gen/runmesh/trigger/v1/trigger_pb.js";
import { WebhookService } from "./gen/runmesh/webhook/v1/webhook_pb.js";
import { WorkerService } from "./gen/runmesh/worker/v1/worker_pb.js";
import { WorkflowService } from "./gen/runmesh/workflow/v1/workflow_pb.js";

const all = {
  agents: AgentService,
  approvals: ApprovalService,
  conversations: ConversationService,
  desktops: DesktopService,
  events: EventService,
  files: FileService,
  history: HistoryService,
  keys: KeyService,
  models: ModelService,
  processes: ProcessService,
  runs: RunService,
  sandboxFiles: SandboxFileService,
  sandboxes: SandboxService,
  secrets: SecretService,
  snapshots: SnapshotService,
  triggers: TriggerService,
  webhooks: WebhookService,
  workers: WorkerService,
  workflows: WorkflowService,
};

/** Raw clients, which take and give protobuf messages and repeat no call. */
export type Services = { readonly [Name in keyof typeof all]: Client<(typeof all)[Name]> };

export function createServices(transport: Transport): Services {
  const clients = Object.entries(all).map(([name, service]) => [name, createClient(service, transport)]);
  return Object.fromEntries(clients) as Services;
}
