package workflow

import (
	"regexp"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Trigger starts runs of a workflow. One of its fields is set.
type Trigger struct {
	Cron    *Cron
	Webhook *Webhook
}

// Webhook starts a run for a signed request.
type Webhook struct {
	// Signature is "github" or "standard", and Secret is the name of the secret that signs.
	Signature string
	Secret    string
	// If reads `input`, and is nil when every delivery starts a run.
	If *expr.Template
}

// What a cron trigger does while its previous run has not ended.
const (
	OverlapSkip  = "skip"
	OverlapAllow = "allow"
)

var secretPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)

// mostTriggers bounds the signatures that one request from a stranger can have checked.
const mostTriggers = 32

type triggerSpec struct {
	Cron     string        `yaml:"cron" doc:"When to start a run: MINUTE HOUR DAY MONTH WEEKDAY, or a name such as @daily."`
	Timezone string        `yaml:"timezone" default:"UTC" doc:"The IANA time zone in which cron is read."`
	Overlap  string        `yaml:"overlap" oneof:"skip allow" default:"skip" doc:"What cron does while its previous run has not ended."`
	Input    *yamldoc.Node `yaml:"input" is:"value" doc:"The input of each run that cron starts."`
	Webhook  *webhookSpec  `yaml:"webhook" doc:"Starts a run for each signed request, with its body as the input."`
	If       *yamldoc.Node `yaml:"if" is:"condition" doc:"Which of the webhook's requests start a run. It can read input."`
}

type webhookSpec struct {
	Signature string `yaml:"signature" oneof:"github standard" required:"true" doc:"How requests are signed: as by GitHub, or by Standard Webhooks."`
	Secret    string `yaml:"secret" required:"true" doc:"The name of the stored secret that signs them."`
}

// CheckYAML implements yamldoc.Checker.
func (w *webhookSpec) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if w.Signature == "" {
		problems.Add(node, "the webhook has no signature; add `signature: github` or `signature: standard`")
	}
	// The value is not quoted, because it may be the secret itself.
	if !secretPattern.MatchString(w.Secret) {
		problems.Add(node.At("secret"), "the webhook needs the name of a stored secret, in letters, digits and _, like `secret: HOOK_SECRET`")
	}
}

func (p *parser) triggers(nodes []*yamldoc.Node) []*Trigger {
	if len(nodes) > mostTriggers {
		p.problems.Add(nodes[mostTriggers], "a workflow can have at most %d triggers", mostTriggers)
		return nil
	}
	var triggers []*Trigger
	crons := map[string]bool{}
	for _, node := range nodes {
		var spec triggerSpec
		yamldoc.Decode(node, &spec, p.problems)
		switch isCron, isWebhook := node.Field("cron").Key != nil, spec.Webhook != nil; {
		case isCron && isWebhook:
			p.problems.Add(node, "a trigger has either cron or webhook; make this two triggers")
		case isCron:
			cron := p.cron(node, &spec)
			if crons[cron.ID()] {
				p.problems.Add(node, "an earlier trigger has the same cron, timezone and input; remove one")
			}
			triggers, crons[cron.ID()] = append(triggers, &Trigger{Cron: cron}), true
		case isWebhook:
			triggers = append(triggers, &Trigger{Webhook: p.webhook(node, &spec)})
		default:
			p.problems.Add(node, "a trigger needs cron or webhook, like {cron: \"30 2 * * *\"} or {webhook: {signature: github, secret: HOOK_SECRET}}")
		}
	}
	return triggers
}

func (p *parser) cron(node *yamldoc.Node, spec *triggerSpec) *Cron {
	c := &Cron{Expression: spec.Cron, Timezone: spec.Timezone, Overlap: spec.Overlap, Input: "{}"}
	var err error
	if c.schedule, err = parseSchedule(c.Expression); err != nil {
		p.problems.Add(node.At("cron"), "the cron %s cannot be used: %v", node.At("cron"), err)
	}
	if c.location = loadZone(c.Timezone); c.location == nil {
		p.problems.Add(node.At("timezone"), "unknown timezone %s; use an IANA name, like Europe/Berlin or UTC", node.At("timezone"))
	}
	p.refuseKeys(node, "a webhook", "if")

	if spec.Input != nil && spec.Input.Kind != yamldoc.Null {
		c.Input = spec.Input.JSON()
	}
	if expr.Has(c.Input) {
		p.problems.Add(spec.Input, "a trigger's input cannot hold an expression; compute the value in a step")
	} else if err := p.definition.InputSchema.Check(c.Input); err != nil {
		p.problems.Add(node.At("input"), "the trigger's input does not fit the input_schema: %v", err)
	}
	return c
}

func (p *parser) webhook(node *yamldoc.Node, spec *triggerSpec) *Webhook {
	p.refuseKeys(node, "a cron trigger", "timezone", "overlap", "input")
	return &Webhook{spec.Webhook.Signature, spec.Webhook.Secret, p.condition(spec.If, place{variables: []string{"input"}})}
}

// refuseKeys reports the keys of a trigger that belong to its other kind.
func (p *parser) refuseKeys(node *yamldoc.Node, owner string, keys ...string) {
	for _, key := range keys {
		if written := node.Field(key).Key; written != nil {
			p.problems.Add(written, "only %s takes %s; remove it", owner, written)
		}
	}
}
