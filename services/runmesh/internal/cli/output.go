package cli

import (
	"cmp"
	"iter"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/runmesh/runmesh/internal/apijson"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

var (
	markGood    = terminal.Good.Render("✓")
	markBad     = terminal.Bad.Render("✗")
	markWarning = terminal.Warn.Render("!")
	markAbsent  = terminal.Faint.Render("-")
)

func addJSONFlag(command *cobra.Command, asJSON *bool) {
	command.Flags().BoolVar(asJSON, "json", false, "print JSON, as the REST API gives it")
}

func (c console) writeJSON(message proto.Message) error {
	text, err := apijson.Marshal(message)
	if err != nil {
		return err
	}
	return terminal.WriteJSON(c.raw, text)
}

// record collects the labelled lines that describe one thing, and leaves out the empty ones.
type record [][]string

func (r *record) add(label, value string) {
	r.addStyled(label, terminal.Lines(value)...)
}

func (r *record) addStyled(label string, lines ...string) {
	for _, line := range lines {
		*r = append(*r, []string{terminal.Faint.Render(label), line})
		label = ""
	}
}

// cell is other people's text as one cell of a table, which is never blank.
func cell(text string) string {
	return cmp.Or(terminal.Line(text), "-")
}

func shortCell(text string) string {
	const longest = 60
	return ansi.Truncate(cell(text), longest, "…")
}

// collect gathers up to limit items, or all when limit is 0, and reports whether there are more.
func collect[T any](sequence iter.Seq2[T, error], limit int) (items []T, more bool, err error) {
	for item, err := range sequence {
		if err != nil {
			return nil, false, err
		}
		if limit > 0 && len(items) == limit {
			return items, true, nil
		}
		items = append(items, item)
	}
	return items, false, nil
}

func localTime(t *timestamppb.Timestamp) string {
	return t.AsTime().Local().Format(time.DateTime)
}
