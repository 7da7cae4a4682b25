# What the protos cannot say about REST, as a JSON merge patch (RFC 7386): null removes a key.

info:
  title: runmesh
  version: v1
  description: >-
    Runs AI agents and workflows durably. Bodies are protobuf JSON, in which a 64-bit integer is
    a string. A user's own JSON is inline and exact.
  license: {name: Apache-2.0}

securityDefinitions:
  bearer:
    type: apiKey
    in: header
    name: Authorization
    description: The word `Bearer`, a space and the token.
  apiKey:
    type: apiKey
    in: header
    name: x-api-key
    description: The token, on the Anthropic-compatible routes alone.
security:
  - bearer: []

definitions:
  Json:
    type: null
    properties: null
    description: Any JSON value. Its numbers and the order of its keys stay exactly as they were written.
  Status:
    description: An error.
    properties:
      code: {description: The gRPC status code.}
      message: {description: "What failed, for people."}
      details: {description: "More for programs, each with its type in `@type`."}
  Health:
    type: object
    description: The reply of a health check that passed.
    properties:
      status: {type: string, enum: [ok]}
  Session:
    type: object
    description: What a ticket for signing in gives.
    properties:
      token: {type: string, description: "A bearer token with the tenant, the name and the role of the ticket's maker."}
      expireTime: {type: string, format: date-time, description: When it ends.}
  Delivery:
    type: object
    description: The reply to a webhook whose signature is good.
    properties:
      outcome:
        type: string
        enum: [DELIVERY_OUTCOME_STARTED, DELIVERY_OUTCOME_REPEATED, DELIVERY_OUTCOME_FILTERED]
        description: What came of it.
      runId: {type: string, description: "The run, unless the delivery was filtered out."}
      reason: {type: string, description: Why it was filtered out.}

paths:
  /healthz:
    get:
      summary: Answers while the api-gateway runs.
      operationId: CheckHealth
      tags: [Health]
      security: []
      responses:
        "200": &healthy
          description: The check passed.
          schema: {$ref: "#/definitions/Health"}

  /readyz:
    get:
      summary: Says whether every service passes its health check, so that a run can start.
      operationId: CheckReadiness
      tags: [Health]
      security: []
      responses:
        "200": *healthy
        "503":
          description: The message names the services that are not ready.
          schema: {$ref: "#/definitions/Status"}

  /v1/files:
    post:
      summary: Stores a file.
      description: A Content-Type other than application/octet-stream becomes the file's media type.
      operationId: UploadFile
      tags: [FileService]
      consumes: [application/octet-stream]
      parameters:
        - {name: name, in: query, required: true, type: string, description: "The file's name, with no folder in it."}
        - {name: body, in: body, required: true, schema: {type: string, format: binary}, description: The file's bytes.}
      responses:
        "200":
          description: The stored file.
          schema: {$ref: "#/definitions/File"}
        default: &error
          description: An unexpected error response.
          schema: {$ref: "#/definitions/Status"}

  /v1/files/{id}:download:
    get:
      summary: Returns a file's bytes.
      description: A download that fails after it has begun ends in a broken connection.
      operationId: DownloadFile
      tags: [FileService]
      produces: [application/octet-stream, application/json]
      parameters:
        - {name: id, in: path, required: true, type: string, description: The file's id.}
      responses:
        "200":
          description: The bytes, with the file's own media type.
          schema: {type: string, format: binary}
        default: *error

  /v1/runs/{runId}/state/files:download:
    get:
      summary: Returns the bytes of a file in a run's sandbox, as it was after an event.
      operationId: ReadStateFile
      tags: [HistoryService]
      produces: [application/octet-stream, application/json]
      parameters:
        - {name: runId, in: path, required: true, type: string, description: The run's id.}
        - {name: path, in: query, required: true, type: string, description: "The file: absolute, or from /workspace."}
        - {name: seq, in: query, type: string, format: int64, description: The event's number. The default is the latest.}
        - {name: step, in: query, type: string, description: "A step that is under way at the event, for the sandbox that it works in."}
      responses:
        "200":
          description: The bytes.
          schema: {type: string, format: binary}
        default: *error

  /v1/runs/{runId}/stream:
    get:
      summary: Streams a run's events in order, each once, with live deltas between them.
      description: >-
        Server-sent events: `id` is the event's seq, `event` its type and `data` the event. A delta
        has no id. The stream ends after the run's last event. A failure before that sends an event
        named `error`, whose data is a Status, and breaks the connection.
      operationId: WatchRun
      tags: [EventService]
      produces: [text/event-stream, application/json]
      parameters:
        - {name: runId, in: path, required: true, type: string, description: The run's id.}
        - &afterSeq {name: afterSeq, in: query, type: string, format: int64, description: Start after the event with this number.}
        - {name: Last-Event-ID, in: header, type: string, format: int64, description: Takes the place of afterSeq.}
        - &types
          name: types
          in: query
          type: array
          items: {type: string}
          collectionFormat: csv
          description: "Only these types: a name, `DOMAIN.*` or `*`."
      responses:
        "200":
          description: A stream in which each `data` is an event.
          schema: {$ref: "#/definitions/Event"}
        default: *error

  /v1/events/stream:
    get:
      summary: Streams the events of all the tenant's runs, with no deltas, and never ends.
      description: >-
        Server-sent events: `id` is a cursor, `event` the event's type and `data` the event. An `id`
        alone says how far a quiet stream has come. A cursor whose events are no longer kept is a 400.
      operationId: WatchEvents
      tags: [EventService]
      produces: [text/event-stream, application/json]
      parameters:
        - {name: workflow, in: query, type: string, description: Only the runs of the workflow with this name.}
        - *types
        - {name: cursor, in: query, type: string, description: Start after this cursor. The default is now.}
        - {name: Last-Event-ID, in: header, type: string, description: Takes the place of cursor.}
      responses:
        "200":
          description: A stream in which each `data` is an event.
          schema: {$ref: "#/definitions/Event"}
        default: *error

  /v1/runs/{runId}/channel:
    get:
      summary: Opens a WebSocket that carries a run's events one way, and commands the other.
      description: Its messages are those of runmesh.channel.v1. docs/channels.md describes them.
      operationId: OpenChannel
      tags: [EventService]
      security: [{bearer: []}, {}]
      parameters:
        - {name: runId, in: path, required: true, type: string, description: The run's id.}
        - *afterSeq
        - *types
        - {name: ticket, in: query, type: string, description: "A ticket for this run, in place of the header."}
        - {name: token, in: query, type: string, description: "A run token, in place of the header."}
      responses:
        "101": {description: The channel is open.}
        default: *error

  /v1/tickets:redeem:
    post:
      summary: Gives a session for a ticket that signs in, once.
      operationId: RedeemTicket
      tags: [KeyService]
      security: []
      parameters:
        - name: body
          in: body
          required: true
          schema: {type: object, properties: {ticket: {type: string, description: The ticket.}}}
      responses:
        "200":
          description: The ticket is now spent.
          schema: {$ref: "#/definitions/Session"}
        "401":
          description: The ticket is not valid, has expired or was used.
          schema: {$ref: "#/definitions/Status"}
        default: *error

  /v1/sandboxes/{id}:exec:
    post:
      summary: Runs a command, and streams all of its output. It is killed if the caller leaves.
      description: &processEvents >-
        Server-sent events: `id` is the offset, `event` is started, stdout, stderr, skipped or exit,
        and `data` the event.
      operationId: ExecProcess
      tags: [ProcessService]
      produces: [text/event-stream, application/json]
      parameters:
        - &sandbox {name: id, in: path, required: true, type: string, description: The sandbox's id.}
        - {name: command, in: body, required: true, schema: {$ref: "#/definitions/Command"}, description: What to run.}
      responses: &process
        "200":
          description: A stream in which each `data` is an event.
          schema: {$ref: "#/definitions/ProcessEvent"}
        default: *error

  /v1/sandboxes/{id}/processes/{processId}/stream:
    get:
      summary: Streams a process's output from an offset, and then its exit.
      description: *processEvents
      operationId: WatchProcess
      tags: [ProcessService]
      produces: [text/event-stream, application/json]
      parameters:
        - *sandbox
        - {name: processId, in: path, required: true, type: string, description: The process's id.}
        - {name: offset, in: query, type: string, format: int64, description: The offset of the last event that the caller has.}
        - {name: Last-Event-ID, in: header, type: string, format: int64, description: Takes the place of offset.}
      responses: *process

  /v1/sandboxes/{id}/files:
    get:
      summary: Returns the bytes of a sandbox's file.
      operationId: ReadSandboxFile
      tags: [SandboxFileService]
      produces: [application/octet-stream, application/json]
      parameters:
        - *sandbox
        - &path {name: path, in: query, required: true, type: string, description: "The file: absolute, or from /workspace."}
      responses: &bytes
        "200":
          description: The bytes.
          schema: {type: string, format: binary}
        default: *error
    put:
      summary: Makes or replaces a sandbox's file and the folders above it, whole or not at all.
      operationId: WriteSandboxFile
      tags: [SandboxFileService]
      consumes: [application/octet-stream]
      parameters:
        - *sandbox
        - *path
        - {name: body, in: body, required: true, schema: {type: string, format: binary}, description: The file's bytes.}
      responses:
        "200":
          description: The file is written.
          schema: {type: object}
        default: *error

  /v1/sandboxes/{id}/desktop:screenshot:
    get:
      summary: Returns the screen as a PNG.
      operationId: TakeScreenshot
      tags: [DesktopService]
      produces: [image/png, application/json]
      parameters: [*sandbox]
      responses: *bytes

  /v1/webhooks/{tenant}/{workflow}:
    post:
      summary: Delivers a signed webhook, whose body becomes a run's input.
      description: >-
        The signature takes the place of a token: X-Hub-Signature-256 for `github`, and webhook-id,
        webhook-timestamp and webhook-signature for `standard`.
      operationId: DeliverWebhook
      tags: [TriggerService]
      security: []
      parameters:
        - {name: tenant, in: path, required: true, type: string, description: The workflow's tenant.}
        - {name: workflow, in: path, required: true, type: string, description: The workflow's name.}
        - {name: body, in: body, required: true, schema: {$ref: "#/definitions/Json"}, description: The run's input.}
      responses:
        "200":
          description: The signature is good.
          schema: {$ref: "#/definitions/Delivery"}
        "401":
          description: The signature is not good, or there is no such webhook.
          schema: {$ref: "#/definitions/Status"}
        default: *error

  /v1/chat/completions:
    post: &compatible
      summary: Calls a model in the format of OpenAI's chat completions.
      description: The bodies, errors included, are those of the vendor's API. docs/compatible.md lists what differs.
      operationId: CreateChatCompletion
      tags: [Compatible]
      produces: [application/json, text/event-stream]
      parameters:
        - {name: body, in: body, required: true, schema: {type: object}, description: The request.}
      responses: &vendors
        "200":
          description: The reply, in the vendor's format.
          schema: {type: object}
        default:
          description: An error, in the vendor's format.
          schema: {type: object}

  /v1/responses:
    post:
      <<: *compatible
      summary: Calls a model in the format of OpenAI's Responses, and stores nothing.
      operationId: CreateResponse

  /v1/messages:
    post:
      <<: *compatible
      summary: Calls a model in the format of Anthropic's Messages.
      operationId: CreateMessage
      security: &eitherHeader [{bearer: []}, {apiKey: []}]

  /v1/messages/count_tokens:
    post:
      <<: *compatible
      summary: Estimates the input tokens of a request in the format of Anthropic's Messages.
      operationId: CountTokens
      produces: [application/json]
      security: *eitherHeader

  /v1/models:
    get:
      summary: Lists the aliases, and the models that the config names.
      operationId: ListModels
      tags: [Compatible]
      security: *eitherHeader
      parameters:
        - &version
          name: anthropic-version
          in: header
          type: string
          description: With any value, the reply is in Anthropic's format and x-api-key is taken. Without, it is in OpenAI's.
      responses: *vendors

  /v1/models/{id}:
    get:
      summary: Returns one of the listed models.
      operationId: GetModel
      tags: [Compatible]
      security: *eitherHeader
      parameters:
        - {name: id, in: path, required: true, type: string, description: PROVIDER/MODEL or an alias.}
        - *version
      responses: *vendors
