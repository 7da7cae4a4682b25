package filetool

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
)

// edit works alone, because a turn's calls run together and often change one file.
func (c *call) edit(ctx context.Context) (result any, err error) {
	err = c.file.session.Alone(ctx, func() error {
		result, err = c.editAlone(ctx)
		return err
	})
	return result, err
}

func (c *call) editAlone(ctx context.Context) (written, error) {
	before, err := c.wholeText(ctx)
	if err != nil {
		return written{}, err
	}
	e := editFor(before, c.arguments.Old, c.arguments.New)
	key := "edit " + c.ticket.GetCall().GetId() + c.GetArguments().GetText()
	if c.ticket.GetCall().GetAttempt() > 1 {
		if count := e.madeAlready(command.Recall(ctx, c.file.session, key), before); count > 0 {
			// The attempt that was cut off may not have synced it.
			result, err := c.replace(ctx, before)
			result.Replacements = count
			return result, err
		}
	}
	count := strings.Count(before, e.old)
	switch {
	case count == 0 || e.old == "":
		return written{}, mistakef("the old text is not in %.200q; read the file, and copy the text exactly, with its spaces", c.file.path)
	case !c.arguments.All && strings.Index(before, e.old) != strings.LastIndex(before, e.old):
		return written{}, mistakef("the old text is in %.200q %d times; give more of what is around it, or set all to true", c.file.path, max(count, 2))
	case int64(len(before))+int64(count)*int64(len(e.new)-len(e.old)) > int64(c.Limit):
		return written{}, mistakef("%w", config.TooLarge("the edited text", "step_output", c.Limit))
	}
	after := strings.ReplaceAll(before, e.old, e.new)
	command.Remember(ctx, c.file.session, key, e.receipt(before, after))
	result, err := c.replace(ctx, after)
	result.Replacements = count
	return result, err
}

func (c *call) wholeText(ctx context.Context) (string, error) {
	size, folder, err := c.file.stat(ctx)
	switch {
	case err != nil:
		return "", err
	case folder:
		return "", mistakef("cannot edit %.200q: it is a folder", c.file.path)
	case size > int64(c.Limit):
		return "", mistakef("%v; use a program on it", config.TooLarge(fmt.Sprintf("the text of %.200q", c.file.path), "step_output", c.Limit))
	}
	data, err := c.file.part(ctx, 0, size+1)
	if err != nil {
		return "", err
	}
	if int64(len(data)) != size {
		return "", mistakef("cannot edit %.200q: it changed while it was read; try again", c.file.path)
	}
	return string(data), c.checkText(data[:min(size, sniffLength)], size)
}

// change is an edit in a file's own line ends.
type change struct{ old, new string }

// editFor lets a model write \n for a file's \r\n. In a file that has both, the old text decides.
func editFor(text, old, replacement string) change {
	crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
	pairs := strings.Count(text, "\r\n")
	switch {
	case pairs == 0:
		return change{old, replacement}
	case pairs == strings.Count(text, "\n"), !strings.Contains(text, old):
		return change{crlf.Replace(old), crlf.Replace(replacement)}
	default:
		return change{old, replacement}
	}
}

// receipt is kept before a file is changed, so that an attempt which is repeated after a crash can
// tell whether the edit was made, even if other parts of the file have been edited since.
func (e change) receipt(before, after string) string {
	return fmt.Sprintf("%d %s %s", strings.Count(before, e.old), digest(before), e.trace(after))
}

// madeAlready returns how many replacements were made in a text, by the word of a receipt.
func (e change) madeAlready(receipt, text string) int {
	var count int
	var before, after string
	if _, err := fmt.Sscan(receipt, &count, &before, &after); err != nil || before == digest(text) || after != e.trace(text) {
		return 0
	}
	return count
}

func (e change) trace(text string) string {
	if e.new == "" {
		return fmt.Sprint(strings.Count(text, e.old))
	}
	return fmt.Sprintf("%d/%d", strings.Count(text, e.old), strings.Count(text, e.new))
}

func digest(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}
