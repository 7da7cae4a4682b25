// Package terminal writes for people: in colour where that is wanted, and with other people's
// text made harmless.
package terminal

import (
	"fmt"
	"io"
	"os"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"
)

// The styles use only the sixteen colours of the user's own theme, so they suit light and dark.
var (
	Strong = lipgloss.NewStyle().Bold(true)
	Faint  = lipgloss.NewStyle().Faint(true)
	Good   = lipgloss.NewStyle().Foreground(lipgloss.Green)
	Bad    = lipgloss.NewStyle().Foreground(lipgloss.Red)
	Warn   = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	Accent = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
)

// Writer drops the styles that its destination cannot show or that its user does not want.
type Writer struct {
	styled colorprofile.Writer
	screen *os.File
}

// NewWriter honours NO_COLOR, and treats TERM=dumb like a pipe.
func NewWriter(w io.Writer) *Writer {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return &Writer{styled: colorprofile.Writer{Forward: w, Profile: colorprofile.NoTTY}}
	}
	profile := colorprofile.ANSI
	if os.Getenv("NO_COLOR") != "" {
		profile = colorprofile.ASCII
	}
	return &Writer{styled: colorprofile.Writer{Forward: w, Profile: profile}, screen: file}
}

func (w *Writer) Write(text []byte) (int, error) {
	if _, err := w.styled.Write(text); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Linef writes one line. Pass other people's text through Line first.
func (w *Writer) Linef(format string, args ...any) {
	_, _ = fmt.Fprintf(w, format+"\n", args...)
}

// IsScreen reports whether the cursor can be moved.
func (w *Writer) IsScreen() bool {
	return w.screen != nil
}

// Size returns the window's size now, or 80 by 24 where it is unknown.
func (w *Writer) Size() (width, height int) {
	if w.IsScreen() {
		if width, height, err := term.GetSize(int(w.screen.Fd())); err == nil && width > 0 && height > 0 {
			return width, height
		}
	}
	return 80, 24
}
