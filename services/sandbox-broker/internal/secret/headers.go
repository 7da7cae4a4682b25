package secret

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
)

// referencePattern matches $NAME, ${NAME}, and the $$ that stands for one "$".
var referencePattern = regexp.MustCompile(`\$(?:\$|[A-Za-z_]\w*|\{[A-Za-z_]\w*\})`)

// Set is the secrets that one request holds.
type Set []Secret

// Expand returns headers with each reference replaced by its secret, and the secrets that it used.
// The caller must ask those where they may go.
func (s *Store) Expand(ctx context.Context, tenant string, templates map[string]string) (http.Header, Set, error) {
	header := http.Header{}
	var used Set
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		values := map[string]string{"$$": "$"}
		for _, reference := range referencePattern.FindAllString(templates[key], -1) {
			if reference == "$$" {
				continue
			}
			name := strings.Trim(reference, "${}")
			at := slices.IndexFunc(used, func(secret Secret) bool { return secret.Name == name })
			if at < 0 {
				secret, err := s.forHeader(ctx, tenant, name)
				if errors.As(err, new(NotFoundError)) {
					return nil, nil, fmt.Errorf(`the header %s: %w, or write "$$" for a plain "$"`, key, err)
				} else if err != nil {
					return nil, nil, fmt.Errorf("the header %s: %w", key, err)
				}
				at, used = len(used), append(used, secret)
			}
			values[reference] = used[at].Value
		}
		header.Add(key, referencePattern.ReplaceAllStringFunc(templates[key], func(reference string) string { return values[reference] }))
	}
	return header, used, nil
}

// forHeader drops the space around a value, such as the newline that ended its file.
func (s *Store) forHeader(ctx context.Context, tenant, name string) (Secret, error) {
	secret, err := s.Get(ctx, tenant, name)
	if secret.Value = strings.TrimSpace(secret.Value); !httpguts.ValidHeaderFieldValue(secret.Value) {
		return Secret{}, InvalidError{fmt.Errorf("the secret %s holds a line break or a control character; store it on one line", name)}
	}
	return secret, err
}

// CheckHost refuses a host that any of the secrets may not go to.
func (s Set) CheckHost(host egress.Host) error {
	for _, secret := range s {
		allowed := slices.ContainsFunc(secret.Hosts, func(text string) bool {
			pattern, err := egress.ParsePattern(text)
			return err == nil && pattern.Matches(host)
		})
		if !allowed {
			return InvalidError{fmt.Errorf("the secret %s may not go to %s; store it again with that among its hosts, which are %v", secret.Name, host, secret.Hosts)}
		}
	}
	return nil
}

// CheckPattern is CheckHost for HTTPS to every host of a rule in a network policy.
func (s Set) CheckPattern(hosts string) error {
	if len(s) == 0 {
		return nil
	}
	// Only a pattern that is as wide can match a name that nobody could have listed.
	host, err := egress.ParseHost(strings.Replace(hosts, "*", strings.ToLower(rand.Text()), 1), 443)
	if err != nil || s.CheckHost(host) != nil {
		return InvalidError{fmt.Errorf("a secret in the headers for %.200q may not go to all of that; store it again with that among its hosts", hosts)}
	}
	return nil
}
