package subscriber

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

var (
	namePattern = regexp.MustCompile(`^[a-z0-9_-]*$`)
	typePattern = regexp.MustCompile(`^(\*?|([a-z0-9_-]+\.)+(\*|[a-z0-9_-]+))$`)
)

// subject narrows TENANT_PREFIX.> to TENANT_PREFIX.WORKFLOW.RUN.TYPE.
func (o Options) subject(credentials *eventv1.NatsCredentials) (string, error) {
	prefix, ok := strings.CutSuffix(credentials.GetSubject(), ">")
	switch {
	case !ok:
		return "", errors.New("the credentials are not complete; get them from `runmesh keys nats`")
	case !namePattern.MatchString(o.Workflow):
		return "", fmt.Errorf("%q is not a workflow's name, which has only a-z, 0-9, _ and -", o.Workflow)
	case !namePattern.MatchString(o.Run):
		return "", fmt.Errorf("%q is not a run's id, which has only a-z, 0-9, _ and -", o.Run)
	case !typePattern.MatchString(o.Type):
		return "", fmt.Errorf("%q is not an event type; write it like step.completed, step.* or *", o.Type)
	}
	eventType := strings.Replace(cmp.Or(o.Type, "*"), "*", ">", 1)
	return prefix + cmp.Or(o.Workflow, "*") + "." + cmp.Or(o.Run, "*") + "." + eventType, nil
}
