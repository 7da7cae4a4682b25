package recording

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/redact"
)

var (
	markJSON    = jsontext.Of(redact.Mark)
	placeholder = regexp.MustCompile(`^"\[redacted:\d+]"$`)
)

// mask returns the redacted twin of some JSON, in which each value that is hidden whole has become
// what stand gives for it.
func mask(whole, shown string, stand func(hidden string) string) string {
	switch {
	case whole == shown:
	case shown == markJSON:
		return stand(whole)
	case shown[0] == '{' && whole[0] == '{':
		all, _ := jsontext.Members(whole)
		members, _ := jsontext.Members(shown)
		for i, member := range members {
			if i < len(all) && all[i].Key == member.Key {
				members[i].Value = mask(all[i].Value, member.Value, stand)
			}
		}
		return jsontext.Object(members...)
	case shown[0] == '[' && whole[0] == '[':
		all, _ := jsontext.Items(whole)
		items, _ := jsontext.Items(shown)
		for i := range min(len(all), len(items)) {
			items[i] = mask(all[i], items[i], stand)
		}
		return jsontext.Array(items...)
	}
	return shown
}

// placeholders numbers the hidden values of a run's inputs, as they first come. A digest would let a
// reader confirm a guess.
type placeholders map[string]string

// number is mask for an input.
func (p placeholders) number(whole, shown string) string {
	return mask(whole, shown, func(hidden string) string {
		if p[hidden] == "" {
			p[hidden] = fmt.Sprintf(`"[redacted:%d]"`, len(p)+1)
		}
		return p[hidden]
	})
}

// reuse is mask for a deed. A hidden value that is no input's has no number, because a replay could not tell it.
func (p placeholders) reuse(whole, shown string) string {
	return mask(whole, shown, func(hidden string) string {
		if placeholder.MatchString(hidden) {
			return hidden
		}
		return cmp.Or(p[hidden], markJSON)
	})
}
