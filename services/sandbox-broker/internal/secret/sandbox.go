package secret

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
)

// basicUser is the user of a "basic:" header that names none. It is the one that GitHub expects.
const basicUser = "x-access-token"

// ExpandBasic is Expand, where "basic:USER:PASSWORD" and "basic:PASSWORD" also stand for HTTP Basic.
func (s *Store) ExpandBasic(ctx context.Context, tenant string, templates map[string]string) (http.Header, Set, error) {
	header := http.Header{}
	var all Set
	for key, template := range templates {
		template, basic := strings.CutPrefix(template, "basic:")
		if basic && !strings.Contains(template, ":") {
			template = basicUser + ":" + template
		}
		expanded, used, err := s.Expand(ctx, tenant, map[string]string{key: template})
		if err != nil {
			return nil, nil, err
		}
		value := expanded.Get(key)
		if basic {
			encoded := base64.StdEncoding.EncodeToString([]byte(value))
			if value = "Basic " + encoded; len(used) > 0 {
				// The encoded pair gives the secret away, and matches none of its own spellings.
				used = append(used, Secret{used[len(used)-1].Info, strings.TrimRight(encoded, "=")})
			}
		}
		header.Set(key, value)
		all = append(all, used...)
	}
	return header, all, nil
}

// ForEnv returns the secrets that a sandbox asks to have as variables.
func (s *Store) ForEnv(ctx context.Context, tenant string, names []string) (map[string]string, Set, error) {
	env := map[string]string{}
	var used Set
	for _, name := range names {
		secret, err := s.Get(ctx, tenant, name)
		if err != nil {
			return nil, nil, err
		}
		if !secret.AllowEnv {
			return nil, nil, InvalidError{fmt.Errorf("the secret %s may not enter a sandbox; store it again with --allow-env, or send it as a header from sandbox.network", name)}
		}
		// A shell drops the newline that ended the value's file.
		env[name], used = secret.Value, append(used, Secret{secret.Info, strings.TrimSpace(secret.Value)})
	}
	return env, used, nil
}
