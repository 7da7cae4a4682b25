package terminal

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Table writes rows in aligned columns, with no borders, so that awk and grep can read them too.
func (w *Writer) Table(rows [][]string) {
	const gutter = 2
	widths := map[int]int{}
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], ansi.StringWidth(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for column, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[column]-ansi.StringWidth(cell)+gutter))
		}
		w.Linef("%s", strings.TrimRight(line.String(), " "))
	}
}

// Header returns the first row of a table.
func Header(titles ...string) []string {
	row := make([]string, len(titles))
	for i, title := range titles {
		row[i] = Faint.Render(title)
	}
	return row
}
