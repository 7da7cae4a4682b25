package recording

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

var anySchema = regexp.MustCompile(`^runmesh\.recording\.v\d+$`)

// Read reads a file. Its error names the file as damaged, and says where.
func Read(text string, limits config.Limits) (*Recording, error) {
	var problems yamldoc.Problems
	// Written out, the events of a run take a few times their stored size.
	bounds := yamldoc.Limits{Depth: jsontext.MaxDepth + 16, Expanded: 8 * limits.History, ExpandedKey: "8 times limits.history"}
	r := &Recording{}
	if root := yamldoc.Parse(text, bounds, &problems); root != nil && problems.Err() == nil {
		if schema := root.Field("schema").Value; schema != nil && schema.Text != schemaID && anySchema.MatchString(schema.Text) {
			return nil, fmt.Errorf("the recording's schema is %s, and this build reads %s; upgrade runmesh", schema, schemaID)
		}
		r.read(root, &problems)
	}
	if err := problems.Err(); err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("the recording is damaged: %s", first)
	} else if r.entries == nil {
		return nil, errors.New("the recording is damaged: it is empty")
	}
	return r, nil
}

func (r *Recording) read(root *yamldoc.Node, problems *yamldoc.Problems) {
	if schema := root.Field("schema").Value; schema == nil || schema.Text != schemaID {
		problems.Add(root.At("schema"), "it does not begin with `schema: %s`", schemaID)
		return
	}
	end := root.Field(ofEnd).Value
	if status := root.At(ofEnd, "status"); end == nil || !slices.Contains([]string{"completed", "failed", "cancelled"}, status.Text) {
		problems.Add(status, "it is cut short, or has lost its `end` with the run's `status`")
		return
	}
	err := decode(root.Without("history").Without(ofEnd).JSON(), &r.header)
	if err == nil && (r.Workflow == "" || r.Input == nil) {
		err = errors.New("it has no `workflow` or no `input`")
	}
	if err = cmp.Or(err, r.Resume.check()); err != nil {
		problems.Add(root, "%v", err)
	}
	for _, item := range root.At("history").Items {
		e, err := entryOf(item.JSON())
		if err != nil {
			problems.Add(item, "%v", err)
			return
		}
		e.line, r.entries = item.Line, append(r.entries, e)
	}
	r.entries = append(r.entries, &entry{kind: ofEnd, text: jsontext.Object(jsontext.Member{Key: ofEnd, Value: end.JSON()}), line: root.Field(ofEnd).Key.Line})
}

func (r *resumption) check() error {
	if r == nil {
		return nil
	}
	return checkConversation(r.Messages)
}

// entryOf finds an entry's kind among all its keys, which a formatter may have sorted.
func entryOf(object string) (*entry, error) {
	members, _ := jsontext.Members(object)
	for _, member := range members {
		e := &entry{kind: member.Key, text: object}
		isInput := slices.Contains(inputKinds, e.kind)
		if !isInput && !slices.Contains(deedKinds, e.kind) {
			continue
		}
		if json.Unmarshal([]byte(member.Value), &e.subject) != nil {
			return nil, fmt.Errorf("expected a text after `%s`, found %.80s", e.kind, member.Value)
		}
		if !isInput {
			return e, nil
		}
		e.input = &input{}
		return e, cmp.Or(decode(object, e.input), e.input.check())
	}
	return nil, fmt.Errorf("expected an entry with one of the keys %s", strings.Join(slices.Concat(deedKinds, inputKinds), ", "))
}

func decode(text string, target any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(target)
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("`%s` cannot be a %s", misfit.Field, misfit.Value)
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
