package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func demoFile(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("../../examples/csv-analyst", name))
	require.NoError(t, err)
	return path
}

func (u *user) demo(code int, variables ...string) result {
	u.t.Helper()
	// The address is one that the demo must ignore.
	u.env = append(u.env, "RUNMESH="+u.self, "RUNMESH_ADDR=127.0.0.1:1", "MODEL=", "CSV=", "QUESTION=", "OUT=")
	u.env = append(u.env, variables...)
	return u.exec(code, "sh", demoFile(u.t, "demo.sh"))
}

func answerOf(t *testing.T, ran result) []string {
	var output struct{ Answer []string }
	require.NoError(t, json.Unmarshal([]byte(ran.stdout), &output))
	return output.Answer
}

// chart is the texts of an SVG file in their order, and the lengths of its bars.
func (u *user) chart(name string) (texts []string, bars []float64) {
	var svg struct {
		Texts []string `xml:"text"`
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	require.NoError(u.t, xml.Unmarshal([]byte(u.read(name)), &svg))
	for _, bar := range svg.Rects[1:] {
		length, err := strconv.ParseFloat(bar.Width, 64)
		require.NoError(u.t, err)
		bars = append(bars, length)
	}
	return svg.Texts, bars
}

func TestDemoDescribesItsSample(t *testing.T) {
	for _, sample := range []string{"harvest.csv", "harvest.xlsx"} {
		t.Run(sample, func(t *testing.T) {
			if sample == "harvest.xlsx" {
				needPython(t)
			}
			describesHarvest(t, demoFile(t, sample))
		})
	}
}

func describesHarvest(t *testing.T, sample string) {
	u := newUser(t)
	ran := u.demo(0, "CSV="+sample)
	assert.Contains(t, ran.stderr, "The model is scripted")
	texts, _ := u.chart("demo-out/chart.svg")
	assert.Equal(t, []string{"Total weight_kg by orchard", "North Slope", "3688.1", "Riverside", "2226.3", "Mill Lane, upper", "599.1"}, texts)
	assert.Equal(t, []string{
		"The table has 12 rows and 5 columns.",
		"date: 12 values, all different",
		"orchard: 3 values, most often North Slope (5 rows)",
		"variety: 4 values, most often Gala (5 rows)",
		"crates: from 15 to 51, mean 31.83, total 382",
		"weight_kg: from 276.7 to 930.2, mean 592.14, total 6513.5; 1 empty",
		"chart.svg: Total weight_kg by orchard",
	}, answerOf(t, ran))
}

func TestDemoTakesItsFiguresFromTheTable(t *testing.T) {
	u := newUser(t)
	u.write("it's $mine.csv", "\ufeffTides\r\n\r\nport;height\r\n\"Bergen; inner\";1,5\r\nBrest;6,25\r\nBrest;4,25")
	ran := u.demo(0, "CSV=it's $mine.csv")
	assert.Contains(t, ran.stdout, "Skipped line 1, which comes before the header: Tides")
	assert.Equal(t, []string{
		"The table has 3 rows and 2 columns.",
		"port: 2 values, most often Brest (2 rows)",
		"height: from 1.5 to 6.25, mean 4.00, total 12",
		"chart.svg: Total height by port",
	}, answerOf(t, ran))
}

func TestDemoChartsAnyLabelsAndSigns(t *testing.T) {
	u := newUser(t)
	u.write("in.csv", "account,profit\nR&D <lab>,-100\nx"+strings.Repeat("é", 30)+",200\nR&D <lab>,-200\n")
	u.demo(0, "CSV=in.csv", "OUT=charts")
	texts, bars := u.chart("charts/chart.svg")
	assert.Equal(t, []string{"Total profit by account", "R&D <lab>", "-300", "x" + strings.Repeat("é", 10) + "…", "200"}, texts)
	assert.InDelta(t, 1.5, bars[0]/bars[1], 0.01)
}

func TestDemoAsksARealModelTheQuestion(t *testing.T) {
	u := newUser(t)
	asked := make(chan []byte, 1)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		asked <- body
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices": [{"index": 0, "delta": {"content": "Gala."}, "finish_reason": "stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	defer provider.Close()
	const question = "Which \"variety\" leads?\n\\ $(date) ${{ 1 }} é"
	variables := []string{"MODEL=ollama/any", "OLLAMA_HOST=" + provider.URL, "QUESTION=" + question}

	if u.command(u.self, "doctor").Run() != nil {
		assert.Contains(t, u.demo(1, variables...).stderr, "fix: ", "with no native sandbox, a real model is refused")
		assert.Empty(t, asked)
		return
	}
	assert.Equal(t, []string{"Gala."}, answerOf(t, u.demo(0, variables...)))
	var request struct{ Messages []struct{ Content string } }
	require.NoError(t, json.Unmarshal(<-asked, &request))
	assert.Contains(t, request.Messages[len(request.Messages)-1].Content, question)
}

func TestTablesAreReadAsTheyWereMeant(t *testing.T) {
	const clean = "item\tprice\ntext\tnumber\nnut\t1234.5\nbolt\t2\n"
	for name, test := range map[string]struct{ file, table, note string }{
		"BOM and CRLF":     {"\ufeffitem,price\r\nnut,1234.5\r\nbolt,2\r\n", clean, "Read 2 rows"},
		"CR":               {"item,price\rnut,1234.5\rbolt,2\r", clean, "Read 2 rows"},
		"tabs":             {"item\tprice\nnut\t1234.5\nbolt\t2", clean, "separated by tabs"},
		"UTF-16":           {"\xff\xfe" + strings.Join(strings.Split("item,price\nnut,1234.5\nbolt,2\n", ""), "\x00") + "\x00", clean, "Read 2 rows"},
		"Windows-1252":     {"item\nM\xfcsli\n", "item\ntext\nMüsli\n", "read as Windows-1252"},
		"decimal commas":   {"item;price\nnut;1.234,5\nbolt;2\n", clean, "price has decimal commas"},
		"currency":         {"item,price\nnut,\"$1,234.5\"\nbolt,$2\n", clean, "price is in $"},
		"title":            {"Prices,\n,\nitem,price\nnut,1234.5\n\nbolt,2\n", clean, "Skipped 2 blank lines"},
		"units":            {"item,price\n,EUR\nnut,1234.5\nbolt,2\n", clean, "Skipped line 2"},
		"total":            {"item,price\nnut,1234.5\nbolt,2\nTotal,1236.5\n", clean, "line 4, which looks like a total"},
		"repeated header":  {"item,price\nnut,1234.5\nitem,price\nbolt,2\n", clean, "line 3, which repeats the header"},
		"trailing commas":  {"item,price,\nnut,1234.5,\nbolt,2,\n", clean, "Read 2 rows"},
		"quotes":           {"a,b\n\"x, \"\"y\"\"\nz\",5\" nail\n", "a\tb\ntext\ttext\nx, \"y\" z\t5\" nail\n", "Read 1 row "},
		"ambiguous number": {"a;b\nx;1.234\n", "a\tb\ntext\tnumber\nx\t1234\n", "b is ambiguous: 1.234 on line 2"},
		"a word":           {"a\n1\n2\nmany\n", "a\ntext\n1\n2\nmany\n", "because it has many on line 4"},
		"codes":            {"zip,id\n01234,9007199254740993\n", "zip\tid\ntext\ttext\n01234\t9007199254740993\n", "Read 1 row "},
		"missing":          {"a,b\nx,n/a\ny,(3)\n", "a\tb\ntext\tnumber\nx\t\ny\t-3\n", "1 cell like n/a"},
		"empty":            {"", "", "no rows of data"},
		"no header":        {"1,2\n3,4\n", "", "Line 1 should name the columns"},
		"unquoted comma":   {"a,b\nx,1\ny,z,2\nw,3\n", "", "Line 3 has 3 cells"},
		"open quote":       {"a,b\nx,1\n\"y,2\nz,3\n", "", "Line 3: a quote is not closed"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			if _, err := exec.LookPath("iconv"); err != nil && (name == "UTF-16" || name == "Windows-1252") {
				test.table, test.note = "", "Save it as UTF-8"
			}
			u.write("in.csv", test.file)
			u.env = append(u.env, "LC_ALL=C")
			args := []string{"-f", demoFile(t, "tidy.awk"), "in.csv"}
			if test.table == "" {
				assert.Contains(t, u.exec(1, "awk", args...).stderr, test.note)
				return
			}
			assert.Contains(t, u.exec(0, "awk", args...).stdout, test.note)
			assert.Equal(t, test.table, u.read("table.tsv"))
		})
	}
}
