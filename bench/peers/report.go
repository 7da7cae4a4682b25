//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/bench/internal/rig"
)

// report has the medians, by system.
type report struct {
	W1   map[string]float64 `json:"w1_p50_ms"`
	W2   map[string]float64 `json:"w2_runs_per_s"`
	W3   map[string]float64 `json:"w3_s"`
	Sync float64            `json:"-"`
}

func newReport(samples map[string][]sample) report {
	median := func(turns []sample, figure func(sample) float64) float64 {
		var all []float64
		for _, s := range turns {
			all = append(all, figure(s))
		}
		return math.Round(rig.Median(all)*1000) / 1000
	}
	r := report{W1: map[string]float64{}, W2: map[string]float64{}, W3: map[string]float64{}}
	for key, turns := range samples {
		r.W1[key] = median(turns, func(s sample) float64 { return s.w1 })
		r.W2[key] = max(median(turns, func(s sample) float64 { return s.w2[0] }), median(turns, func(s sample) float64 { return s.w2[1] }))
		r.W3[key] = median(turns, func(s sample) float64 { return s.w3 })
	}
	r.Sync = median(slices.Concat(slices.Collect(maps.Values(samples))...), func(s sample) float64 { return s.sync })
	return r
}

// A run needs a sync for its start, and one for each step.
func (r report) limitOfW1() float64 { return (shortRun + 1) * r.Sync }
func (r report) limitOfW3() float64 { return (longRun + 1) * r.Sync / 1000 }

func (r report) write(dir string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	return errors.Join(err, os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "peers.json"), append(text, '\n'), 0o644),
		os.WriteFile(filepath.Join(dir, "peers.svg"), []byte(r.chart()), 0o644))
}

const (
	labelWidth, barWidth = 100, 440
	rowHeight            = 24
)

// chart has a group of bars for each workload.
func (r report) chart() string {
	var body strings.Builder
	y := 0
	for _, group := range []struct {
		title, format string
		figures       map[string]float64
		limit         float64
	}{
		{"W1: a run of ten steps, one at a time (less is better)", "%.1f ms", r.W1, r.limitOfW1()},
		{"W2: the same, many at once (more is better)", "%.0f runs/s", r.W2, 0},
		{"W3: a run of 1,000 steps (less is better)", "%.2f s", r.W3, r.limitOfW3()},
	} {
		y += rowHeight + 8
		fmt.Fprintf(&body, "<text x='12' y='%d' font-weight='bold'>%s</text>\n", y, group.title)
		longest := slices.Max(slices.Collect(maps.Values(group.figures)))
		bar := func(name, color string, figure float64) {
			y += rowHeight
			width := figure / longest * barWidth
			fmt.Fprintf(&body, "<text x='12' y='%d'>%s</text><rect x='%d' y='%d' width='%.0f' height='16' fill='%s'/><text x='%.0f' y='%[1]d'>%[8]s</text>\n",
				y, name, labelWidth, y-13, width, color, labelWidth+width+6, fmt.Sprintf(group.format, figure))
		}
		for i, c := range contenders {
			bar(c.name, []string{"#2563eb", "#94a3b8"}[min(i, 1)], group.figures[c.key])
		}
		if group.limit > 0 {
			bar("Syncs alone", "#e2e8f0", group.limit)
		}
	}
	return fmt.Sprintf("<svg xmlns='http://www.w3.org/2000/svg' width='640' height='%d' font-family='sans-serif' font-size='13'>\n"+
		"<rect width='100%%' height='100%%' fill='white'/>\n%s</svg>\n", y+rowHeight, body.String())
}
