// @generated from schema/workflow.schema.json
/* eslint-disable */

export type JsonSchema = boolean | { [keyword: string]: unknown };

export type WorkflowFile = {
  /** Where an editor finds the schema of this file. */
  $schema?: string;
  /** The workflow's name. */
  name: string;
  /** A label for this definition. Once registered, it never changes. */
  version?: string | number | boolean;
  /** What the workflow does. */
  description?: string;
  /** The JSON Schema that a run's input must fit. */
  input_schema?: JsonSchema;
  /** The JSON Schema that a run's output must fit. */
  output_schema?: JsonSchema;
  /** How long a run may take. */
  timeout?: string;
  /** The retry of every run, tool, agent and workflow step that has none of its own. */
  retry?: Retry;
  /** A hard cap on the model calls of each run, with its child runs. */
  budget?: {
    /** The most US dollars that model calls may cost. */
    usd?: number;
    /** The most tokens that model calls may consume, input and output together. */
    tokens?: number;
  };
  /** Bounds how many runs with the same key have calls in flight. */
  concurrency?: {
    /** What runs are counted by. The default is the workflow's name. */
    key?: string | number | boolean;
    /** How many runs with one key may have calls in flight. The default is 1. */
    limit?: number;
  };
  /** What starts runs by itself. */
  triggers?: ReadonlyArray<{
    /** When to start a run: MINUTE HOUR DAY MONTH WEEKDAY, or a name such as @daily. */
    cron?: string;
    /** The IANA time zone in which cron is read. The default is "UTC". */
    timezone?: string;
    /** What cron does while its previous run has not ended. The default is "skip". */
    overlap?: "skip" | "allow";
    /** The input of each run that cron starts. */
    input?: unknown;
    /** Starts a run for each signed request, with its body as the input. */
    webhook?: {
      /** How requests are signed: as by GitHub, or by Standard Webhooks. */
      signature: "github" | "standard";
      /** The name of the stored secret that signs them. */
      secret: string;
    };
    /** Which of the webhook's requests start a run. It can read input. */
    if?: boolean | string;
  } & ({ cron: unknown } | { webhook: unknown })>;
  /** What readers of its runs are not shown. Steps get the true values. */
  redact?: {
    /** Keys whose values are hidden, in any case and at any depth. */
    keys?: ReadonlyArray<string>;
    /** RE2 patterns. The value of a key in which one is found is hidden. */
    key_patterns?: ReadonlyArray<string>;
    /** Places that are hidden, below input, output, metadata or steps.ID. * is any key, and a path passes through lists. */
    paths?: ReadonlyArray<string>;
    /** Types of events whose content is hidden: a name, DOMAIN.* or *. */
    events?: ReadonlyArray<string>;
  };
  /** The sandbox of each run. */
  sandbox?: {
    /** The provider of sandboxes. The default is the server's. */
    provider?: string;
    /** Environment variables for every command. */
    env?: { [name: string]: string | number | boolean };
    /** The models that commands may call through the compatible endpoints. * stands for any text. The default is none. */
    models?: ReadonlyArray<string>;
    /** The most memory that the commands may use together, like 512MiB. The default is no limit. */
    memory?: number | string;
    /** The most processes and threads that the commands may have at once. The default is no limit. */
    pids?: number;
    /** How many CPUs' worth of time the commands may use together, like 0.5. The default is no limit. */
    cpus?: number;
    /** The most that the sandbox's files may take up, like 2GiB. The default is no limit. */
    disk?: number | string;
    /** The root file system: an OCI image, or a template of the provider. The default is the provider's. */
    image?: string;
    /** The snapshot to start from: NAME or NAME@VERSION for a workflow's latest, or a run's id. */
    from?: string;
    /** Keep a snapshot of the sandbox when the run completes. */
    snapshot?: boolean;
    /** Keep a checkpoint of the files after each command that changes them. The default is true. */
    checkpoints?: boolean;
    /** How long the run may wait before the sandbox's background processes are ended. The default is 5s, or 15m with a desktop or an MCP server in the sandbox. */
    park_after?: string;
    /** Give the sandbox a screen, for the computer tool. */
    desktop?: boolean;
    /** Where commands may connect: deny-all, which is the default, allow-all, or a map with allow and subnets. */
    network?: "deny-all" | "allow-all" | {
      /** The hosts that may be reached, like api.example.com, *.example.com or * for every public one. */
      allow?: ReadonlyArray<string> | { [name: string]: null | {
        /** Headers that are added outside the sandbox. $NAME is a secret, and basic:USER:$NAME is HTTP Basic. */
        headers?: { [name: string]: string | number | boolean };
      } };
      /** Rules about addresses. */
      subnets?: {
        /** Ranges whose addresses may be reached with no name. */
        allow?: ReadonlyArray<string>;
        /** Ranges that are never reached, whatever name leads there. */
        deny?: ReadonlyArray<string>;
      };
    };
    /** Variables that stand in for secrets, for programs that will not start without one. */
    placeholders?: { [name: string]: string | number | boolean };
    /** Secrets that become variables. Each must be stored with allowEnv. */
    secrets?: ReadonlyArray<string>;
  };
  /** Registered workflows whose agents, tools and MCP servers this one may use. */
  uses?: ReadonlyArray<string>;
  /** The names of the agents that a parent must lend it. */
  roles?: ReadonlyArray<number | string>;
  /** Agents, by name. */
  agents?: { [name: string]: AgentDefinition };
  /** Tools, by name. */
  tools?: { [name: string]: ToolDefinition };
  /** MCP servers, by name. Their tools are NAME.TOOL. */
  mcp?: { [name: string]: {
    /** The program that is started in the sandbox, and speaks MCP on its standard input and output. */
    command?: string;
    /** The program's arguments. */
    args?: ReadonlyArray<string>;
    /** Environment variables for the program. */
    env?: { [name: string]: string | number | boolean };
    /** Where a server that speaks streamable HTTP is. */
    url?: string;
    /** The headers of each request. $NAME in a value is a secret. */
    headers?: { [name: string]: string | number | boolean };
    /** What becomes of a call of its tools that a crash cut off: it is repeated, it fails, or a person is asked. */
    on_interrupt?: "retry" | "fail" | "ask";
  } & ({ command: unknown } | { url: unknown }) };
  /** The steps. Each follows the one above it, unless it has needs. */
  steps?: ReadonlyArray<Step>;
  /** Steps that follow a success. */
  on_complete?: ReadonlyArray<Step>;
  /** Steps that follow a failure, and can read error. The run still fails. */
  on_error?: ReadonlyArray<Step>;
  /** Steps that come last, after a cancellation too. */
  finally?: ReadonlyArray<Step>;
  /** A run's output. Without it, that maps each top-level step's id to its output. */
  output?: unknown;
};

export type AgentDefinition = {
  /** What the agent is for, as those that choose among agents are told. */
  description?: string;
  /** PROVIDER/MODEL, or an alias from the server's config. */
  model: string;
  /** The agent's instructions. */
  system?: string | number | boolean;
  /** The tools that it may call: names, or patterns like github.*, which match no built-in tool. */
  tools?: ReadonlyArray<string>;
  /** Names or patterns of its tools, each call of which a person must approve. */
  require_approval?: ReadonlyArray<string>;
  /** Hooks that rule on each tool call, in order. They can read call. */
  before_tool?: ReadonlyArray<{
    /** Whether the hook applies. Without it, it always does. */
    when?: boolean | string;
    /** The ruling. */
    then?: "allow" | "deny" | "ask" | "change";
    /** For change: the new arguments, or the new result. */
    with?: unknown;
    /** What the model is told of a denial, or the person who is asked. */
    reason?: string | number | boolean;
    /** A tool that is given call, and returns the ruling as {then, with, reason}. */
    tool?: string;
  } & ({ then: unknown } | { tool: unknown })>;
  /** Hooks that rule on each tool's result, in order. They can read call. */
  after_tool?: ReadonlyArray<{
    /** Whether the hook applies. Without it, it always does. */
    when?: boolean | string;
    /** The ruling. */
    then?: "allow" | "deny" | "ask" | "change";
    /** For change: the new arguments, or the new result. */
    with?: unknown;
    /** What the model is told of a denial, or the person who is asked. */
    reason?: string | number | boolean;
    /** A tool that is given call, and returns the ruling as {then, with, reason}. */
    tool?: string;
  } & ({ then: unknown } | { tool: unknown })>;
  /** Settings for the model. */
  options?: {
    /** The most tokens that one answer may have. */
    max_output_tokens?: number;
    /** How much the model's answers vary. */
    temperature?: number;
    /** The share of probability from which tokens are sampled. */
    top_p?: number;
    /** Texts at which an answer ends. */
    stop?: ReadonlyArray<string>;
    /** Makes sampling repeatable, where the provider can. */
    seed?: number;
    /** How much the model reasons first: true or false, an effort, or a number of tokens. */
    thinking?: boolean | "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | number;
    /** auto, none, required, or the name of one of the agent's tools. The last two hold for the first turn only. */
    tool_choice?: string;
    /** Whether one answer may hold several tool calls. */
    parallel_tool_calls?: boolean;
    /** Whether to ask for prompt caching from the providers that need asking. The default is true. */
    cache?: boolean;
  };
  /** How many times the model may be called in one step, or in one round of iterate. The default is 10. */
  max_turns?: number;
  /** How long each call of a tool may take. The default is "30s". */
  tool_timeout?: string;
  /** A hard cap on the model calls of each step that uses the agent, with its retries, commands and child runs. */
  budget?: {
    /** The most US dollars that model calls may cost. */
    usd?: number;
    /** The most tokens that model calls may consume, input and output together. */
    tokens?: number;
  };
  /** Caps the agent at this part of the nearest budget above it. */
  budget_share?: number;
  /** What ends the agent early. */
  stop?: {
    /** Ends it after a call of this tool, or of one that matches this pattern. */
    tool?: string;
    /** Ends it after a turn for which this is true. It can read turn. */
    when?: boolean | string;
    /** Ends it once it has used this many tokens. */
    tokens?: number;
  };
  /** Changes for each turn, which can read turn, or a tool that gives them. */
  prepare?: {
    /** The turn's model. */
    model?: string | number | boolean;
    /** The turn's instructions. */
    system?: string | number | boolean;
    /** Names or patterns of those of the agent's tools that the turn may call. */
    tools?: ReadonlyArray<unknown> | string;
    /** The conversation from this turn on. */
    messages?: ReadonlyArray<{
      /** Who says it. */
      role: string;
      /** What they say. */
      content: string | number | boolean;
    } | string> | string;
    /** A tool that is given turn, and returns some of {model, system, tools, messages}. */
    tool?: string;
  };
  /** Whether the answer is also read as JSON. The default is text, or json with output_schema. */
  output?: "text" | "json";
  /** The JSON Schema that the answer must fit. The model is asked to repair one that does not. */
  output_schema?: JsonSchema;
  /** Keeps the conversation within the model's window. */
  context?: {
    /** How many tokens the model takes. */
    window: number;
    /** The part of the window at which the conversation is shortened. The default is 0.85. */
    threshold?: number;
    /** How it is shortened. The default is "drop_oldest". */
    strategy?: "drop_oldest" | "sliding" | "summarize";
    /** How many of the latest messages are kept. The default is 4. */
    keep_last?: number;
    /** The model that writes summaries. The default is the agent's own. */
    model?: string;
  };
  /** Has the agent work in rounds, until it reports that it is done or blocked. */
  iterate?: {
    /** The most rounds. The default is 10. */
    max?: number;
  };
  /** The agents that it may give tasks to, with the tool delegate. */
  subagents?: ReadonlyArray<string>;
  /** What it may use, like tools:NAME:invoke, models:PROVIDER:call and net:HOST:connect. The default is what its definition names. */
  scopes?: ReadonlyArray<string>;
  /** What it may pass on to sub-agents and child runs. The default is what their definitions name. */
  delegate_scopes?: ReadonlyArray<string>;
  /** Outer limits for the agent and for all below it. */
  boundary?: {
    /** When false, their sandboxes have no network, and they may have no HTTP tool or remote MCP server. */
    network?: boolean;
    /** When false, no agent may start below it. */
    delegation?: boolean;
    /** The only providers whose models they may call. */
    providers?: ReadonlyArray<string>;
  };
  /** Gives it a mailbox, and the tools send_message and read_messages. */
  mailbox?: {
    /** How many unread messages it holds. The default is 100. */
    capacity?: number;
  };
  /** What does the agent's work in the sandbox: claude-code, codex, or a command that speaks the runtime protocol. The default is "builtin". */
  runtime?: string;
  /** With analyze, a runtime works in a copy of the sandbox, and is told to change nothing. The default is code, or the preset's. */
  mode?: "code" | "analyze";
  /** Gives a runtime the instructions and the mode for a kind of task. */
  preset?: "review" | "bug-fix" | "refactor" | "docs";
  /** The folder that a runtime works in. The default is /workspace. */
  cwd?: string;
};

export type ToolDefinition = {
  /** What the tool does, as a model is told. */
  description?: string;
  /** The JSON Schema that its arguments must fit. */
  input_schema?: JsonSchema;
  /** The JSON Schema that its result must fit. */
  output_schema?: JsonSchema;
  /** What becomes of a call that a crash cut off: it is repeated, it fails, or a person is asked. */
  on_interrupt?: "retry" | "fail" | "ask";
  /** Sends an HTTP request, and gives the reply. */
  http?: {
    /** Where the request goes. */
    url: string;
    /** The arguments are the JSON body, or the query of a method that has none. The default is "POST". */
    method?: "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE";
    /** The request's headers. $NAME in a value is a secret. */
    headers?: { [name: string]: string | number | boolean };
  };
  /** Runs a script in the sandbox, with the arguments as JSON on its standard input. */
  run?: string | number | boolean;
  /** Hands the call to a worker of this queue. */
  worker?: string;
  /** When true, the worker may run commands and use files in the run's sandbox. The default is false. */
  sandbox?: boolean;
  /** When true, an HTTP call or a worker's has a token that proves which agent makes it, and on whose authority. The default is false. */
  identity?: boolean;
  /** Starts a child run, with the arguments as its input. */
  workflow?: string;
} & ({ http: unknown } | { run: unknown } | { worker: unknown } | { workflow: unknown });

export type Retry = {
  /** How many attempts there may be, the first included. The default is 1. */
  attempts?: number;
  /** How the pause grows. The default is "exponential". */
  backoff?: "exponential" | "linear" | "fixed";
  /** The first pause. The default is "1s". */
  delay?: string;
  /** The longest pause. The default is 30s, or delay if that is longer. */
  max_delay?: string;
  /** Whether to try again. It can read error. */
  if?: boolean | string;
};

export type Step = StepCommon & StepKind;

export type StepCommon = {
  /** The step's name in its list. Its output is steps.ID. */
  id: number | string;
  /** The steps of this list that it waits for. Without needs it follows the one above, and with [] it starts at once. */
  needs?: ReadonlyArray<number | string>;
  /** When false the step is skipped, and the steps after it still run. */
  if?: boolean | string;
  /** When true, a person approves the output, rejects it, or has the step done again. It can read output. */
  review?: boolean | string;
  /** How often the step is tried, and with what pauses. */
  retry?: Retry;
  /** How long each attempt may take. The default is 5m for run and tool, and otherwise none. */
  timeout?: string;
  /** When true, a failure becomes the output {error} and the list goes on. The default is false. */
  continue_on_error?: boolean;
  /** What becomes of a call that a crash cut off: it is repeated, it fails, or a person is asked. */
  on_interrupt?: "retry" | "fail" | "ask";
  /** With own, the step works in a private copy of the sandbox, whose changes are not merged back. */
  sandbox?: "own";
  /** The step's caption in the graph. */
  label?: string;
  /** Steps of one list with the same group are drawn together. */
  group?: string;
  /** The JSON Schema that the step's output must fit. */
  output_schema?: JsonSchema;
};

export type StepKind = SetStep | RunStep | ToolStep | AgentStep | CodeStep | SequenceStep | ParallelStep | BranchStep | LoopStep | MapStep | WorkflowStep | ApprovalStep | WaitStep | SleepStep | EmitStep | LogStep | MetadataStep | FailStep;

export type SetStep = {
  /** Gives a value. */
  set: unknown;
};

export type RunStep = {
  /** Runs a script in the sandbox. Values reach it through env or stdin, never as expressions in its text. */
  run: string | number | boolean;
  /** Environment variables for the script. */
  env?: { [name: string]: string | number | boolean };
  /** The folder that it starts in. The default is /workspace. */
  cwd?: string | number | boolean;
  /** The program that runs the script, with its first arguments. The default is "sh -e". */
  shell?: string;
  /** What the script reads: text as it is, and anything else as JSON. */
  stdin?: unknown;
};

export type ToolStep = {
  /** Calls the tool of this name, and gives its result. */
  tool: string;
  /** The tool's arguments. The default is {}. */
  with?: unknown;
};

export type AgentStep = {
  /** Gives a task to the agent of this name, which may be an expression. */
  agent: string;
  /** The agent's task. */
  prompt?: string | number | boolean;
  /** In place of prompt: a conversation, whose last message is the user's. */
  messages?: ReadonlyArray<{
    /** Who says it. */
    role: string;
    /** What they say. */
    content: string | number | boolean;
  } | string> | string;
  /** The files that the agent is given. */
  attachments?: ReadonlyArray<unknown> | string;
  /** A key. Steps and runs of this workflow that give the agent the same one continue one history. */
  conversation?: string | number | boolean;
} & ({ prompt: unknown } | { messages: unknown });

export type CodeStep = {
  /** Runs a program in the sandbox, which has durable steps of its own, and gives what it returns. */
  code: {
    /** What the program is written in. The sandbox needs node or python3. */
    language: "typescript" | "python";
    /** The program as one file, as runmesh register makes it. */
    bundle: string;
  };
  /** The program's input. The default is the run's. */
  with?: unknown;
};

export type SequenceStep = {
  /** Runs steps in order, and gives the last one's output. */
  sequence: ReadonlyArray<Step>;
};

export type ParallelStep = {
  /** Runs steps at the same time, and gives their outputs by id. */
  parallel: ReadonlyArray<Step>;
  /** What ends it: all steps or the first failure, the first step to end, or all steps however they end. The default is "all". */
  strategy?: "all" | "race" | "all_settled";
};

export type BranchStep = {
  /** Runs the first case that matches, and gives its output, or null. */
  branch: ReadonlyArray<{
    /** Whether this case matches. Without it, it always does. */
    when?: boolean | string;
    /** The case's steps. */
    do: ReadonlyArray<Step>;
  }>;
};

export type LoopStep = {
  /** Repeats the steps in do. */
  loop: {
    /** Tested before each pass, which runs if it is true. */
    while?: boolean | string;
    /** Tested after each pass. The loop ends if it is true. */
    until?: boolean | string;
    /** How many passes to run. */
    times?: number | string;
    /** The most passes of while and until. Reaching it is no failure. The default is 10. */
    max?: number;
    /** The pause between passes. */
    delay?: string;
  } & ({ while: unknown } | { until: unknown } | { times: unknown });
  /** The steps of one pass, which can read pass.index and pass.previous. */
  do: ReadonlyArray<Step>;
};

export type MapStep = {
  /** Runs the steps in do for each item of a list, and gives their outputs in the items' order. */
  map: ReadonlyArray<unknown> | string;
  /** The steps for one item, which can read item and index. */
  do: ReadonlyArray<Step>;
  /** How many items may run at once. The default is 10. */
  concurrency?: number;
  /** How many items may fail, each giving {error}. The default is 0. */
  tolerate?: number;
};

export type WorkflowStep = {
  /** Starts a child run, and gives its output. */
  workflow: string;
  /** The child's input. The default is this run's. */
  with?: unknown;
  /** Lends the child agents of this file, as ROLE: NAME. */
  agents?: { [name: string]: string | number | boolean };
};

export type ApprovalStep = {
  /** Waits for a person. A rejection fails the step. */
  approval: {
    /** What the person is asked. */
    message: string | number | boolean;
    /** What they need to see to decide. */
    payload?: unknown;
    /** The names of the API keys that may decide. Without it, any that has the right may. */
    approvers?: ReadonlyArray<string>;
  };
};

export type WaitStep = {
  /** Waits for an event that is sent to the run, and gives its payload. */
  wait: {
    /** The event's name. */
    event: string | number | boolean;
    /** What the event's payload must hold. */
    match?: unknown;
  };
};

export type SleepStep = {
  /** Waits for a length of time. */
  sleep: string;
};

export type EmitStep = {
  /** Adds an event of your own to the run's. */
  emit: {
    /** The event's name, like custom.order.paid. */
    name: string;
    /** What the event carries. */
    payload?: unknown;
  };
};

export type LogStep = {
  /** Writes a line to the run's events. */
  log: string | number | boolean;
  /** How much the line matters. The default is "info". */
  level?: "debug" | "info" | "warn" | "error";
};

export type MetadataStep = {
  /** Sets keys of the run's metadata, by which runs can be listed. Null removes a key. */
  metadata: { [name: string]: unknown } | string;
};

export type FailStep = {
  /** Fails with this message. */
  fail: string | number | boolean;
};
