package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// longestLine is where a terminal stops taking a line, and drops the rest in silence.
const longestLine = 4095

var errLater = errors.New("left for later")

// decision is what a person has made of an approval.
type decision struct {
	*verdict
	client.DecisionOptions
}

func (a asker) promptForConsent(q *question) (decision, error) {
	switch answer, err := a.choose(q.open, "yes", "no"); {
	case err != nil:
		return decision{}, err
	case answer == "yes":
		return a.comment(q.open, approve, "Comment, if any")
	default:
		return a.comment(q.open, reject, "Comment, if any")
	}
}

func (a asker) promptForReview(q *question) (made decision, err error) {
	switch answer, err := a.choose(q.open, "yes", "revise", "no"); {
	case err != nil, answer == "yes":
		return decision{verdict: approve}, err
	case answer == "no":
		return a.comment(q.open, reject, "Reason, if any")
	}
	for made.verdict = revise; made.Comment == "" && err == nil; {
		made.Comment, err = a.line(q.open, "What should change?")
	}
	return made, err
}

// promptForValue asks about a call's arguments or its result. A change is shown and asked about in
// its turn, so that a yes always stands for the value last seen.
func (a asker) promptForValue(q *question) (decision, error) {
	value, made := q.GetPayload().GetText(), decision{verdict: approve}
	if q.prompted {
		writeIndented(a.log, quoted(terminal.Exact(value)))
	}
	for q.prompted = true; ; {
		answer, err := a.choose(q.open, "yes", "change", "no")
		switch {
		case err != nil, answer == "yes":
			return made, err
		case answer == "no":
			return a.comment(q.open, reject, "Reason, which the model is told")
		}
		if value, err = a.edit(q.open, value); err != nil {
			return made, err
		}
		made.Data = json.RawMessage(value)
		writeIndented(a.log, quoted(terminal.Exact(value)))
	}
}

// edit asks for each member of an object, and for any other value as a whole.
func (a asker) edit(ctx context.Context, value string) (changed string, err error) {
	a.log.Linef("  %s", terminal.Faint.Render("Enter keeps a value. Type text as it is, and all else as JSON or @FILE."))
	members, _ := jsontext.Members(value)
	for len(members) == 0 {
		// The server reads null as no change, and would pass on what was meant to go.
		if changed, err = a.replace(ctx, "New value", value); changed != jsontext.Null || value == jsontext.Null {
			return changed, err
		}
		a.complain(errors.New("null cannot take the value's place; answer no to withhold it"))
	}
	for i := 0; i < len(members) && err == nil; i++ {
		members[i].Value, err = a.replace(ctx, cell(members[i].Key), members[i].Value)
	}
	return jsontext.Object(members...), err
}

func (a asker) replace(ctx context.Context, label, value string) (string, error) {
	for {
		typed, err := a.line(ctx, fmt.Sprintf("%s [%s]:", label, shortCell(value)))
		if typed == "" || err != nil {
			return value, err
		}
		parsed, err := jsontext.Compact(typed)
		if isText := strings.HasPrefix(value, `"`); isText && (err != nil || !strings.HasPrefix(parsed, `"`)) {
			return jsontext.Of(typed), nil
		}
		read, err := readJSON("that", typed, a.place.limits())
		if err == nil {
			return string(read), nil
		}
		a.complain(err)
	}
}

// promptForAnswer leaves it to the server to say whether what was typed fits the question.
func (a asker) promptForAnswer(q *question) (made decision, err error) {
	f, typed := formOf(q.GetPayload().GetText()), ""
	for made.verdict = approve; typed == "" && err == nil; {
		typed, err = a.line(q.open, terminal.Strong.Render("Answer")+", or Ctrl-D for later:")
		if typed == "" && f.Default != nil {
			made.Data = f.Default
			return made, err
		}
	}
	if number, _ := strconv.Atoi(typed); number >= 1 && number <= len(f.Choices) && !slices.Contains(f.Choices, typed) {
		typed = f.Choices[number-1]
	}
	made.Data = typed
	return made, err
}

// choose returns one of some words, each of which may be given by its first letter, or errLater.
func (a asker) choose(ctx context.Context, words ...string) (string, error) {
	var letters []string
	for _, word := range words {
		letters = append(letters, word[:1])
	}
	prompt := fmt.Sprintf("%s %s or later [%s/l]:", terminal.Strong.Render("Approve?"), strings.Join(words, ", "), strings.Join(letters, "/"))
	for {
		answer, err := a.line(ctx, prompt)
		answer = strings.ToLower(answer)
		answer = cmp.Or(map[string]string{"approve": "yes", "reject": "no"}[answer], answer)
		if err != nil || answer == "l" || answer == "later" {
			return "", cmp.Or(err, errLater)
		}
		if i := max(slices.Index(words, answer), slices.Index(letters, answer)); i >= 0 {
			return words[i], nil
		}
	}
}

// comment completes a decision that is already made, so Ctrl-D only leaves the comment out.
func (a asker) comment(ctx context.Context, v *verdict, label string) (decision, error) {
	text, err := a.line(ctx, label+":")
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return decision{v, client.DecisionOptions{Comment: text}}, err
}

func (a asker) line(ctx context.Context, prompt string) (string, error) {
	for {
		typed, err := a.log.Ask(ctx, "  "+prompt+" ")
		if len(typed) < longestLine {
			return strings.ToValidUTF8(strings.TrimSpace(typed), "\ufffd"), err
		}
		a.complain(errors.New("the terminal cut that line short; type less, or press Ctrl-D and decide with `runmesh approvals`"))
	}
}
