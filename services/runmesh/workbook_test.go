package main

import (
	"archive/zip"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// needPython looks where a sandbox does, which sees nothing of the host but /usr.
func needPython(t *testing.T) {
	for _, path := range []string{"/usr/local/bin/python3", "/usr/bin/python3"} {
		if exec.CommandContext(t.Context(), path, "-c", "import zipfile").Run() == nil {
			return
		}
	}
	require.Empty(t, os.Getenv("CI"), "CI must have python3")
	t.Skip("reading a workbook needs python3")
}

func TestWorkbooksAreReadAsTheyAreShown(t *testing.T) {
	needPython(t)
	u := newUser(t)
	var book strings.Builder
	archive := zip.NewWriter(&book)
	for name, content := range map[string]string{
		"workbook.xml": `<workbook xmlns:r="r"><workbookPr date1904="1"/><sheets>
			<sheet name="Old" state="hidden" r:id="a"/><sheet name="Now" r:id="b"/><sheet name="Notes" r:id="a"/></sheets></workbook>`,
		"_rels/workbook.xml.rels": `<links><link Id="a" Type="t/worksheet" Target="none.xml"/><link Id="b" Type="t/worksheet" Target="/xl/now.xml"/>
			<link Id="c" Type="t/sharedStrings" Target="strings.xml"/><link Id="d" Type="t/styles" Target="styles.xml"/></links>`,
		"strings.xml": `<sst><si><r><t>ri</t></r><r><t>ch</t></r><rPh><t>sound</t></rPh></si></sst>`,
		"styles.xml": `<styles><numFmts><numFmt numFmtId="164" formatCode='[Red]0 "days"'/></numFmts>
			<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></styles>`,
		"now.xml": `<sheet><sheetData>
			<row r="1"><c r="B1" t="s"><v>0</v></c><c t="inlineStr"><is><t>a, "b"</t></is></c><c r="AA1" t="b"><v>1</v></c></row>
			<row r="3"><c r="B3" s="1"><v>1</v></c><c s="2"><v>3</v></c><c r="AA3"><v>0.30000000000000004</v></c></row>
			<row><c r="B4" t="e"><v>#DIV/0!</v></c><c><f>1+1</f></c><c r="AA4"><f>1/1E5</f><v>1E-5</v></c></row>
			</sheetData></sheet>`,
	} {
		part, err := archive.Create("xl/" + name)
		require.NoError(t, err)
		_, _ = io.WriteString(part, content)
	}
	require.NoError(t, archive.Close())
	u.write("in.xlsx", book.String())

	notes := u.exec(0, "python3", demoFile(t, "xlsx.py"), "in.xlsx", "out.csv").stdout
	assert.Regexp(t, `Took the sheet Now, and not Notes.\n.*no stored result: 2.`, notes)
	assert.Equal(t, []string{`"rich","a, ""b""","true"`, ``, `"1904-01-02","3","0.3"`, `"","","0.00001"`, ``}, strings.Split(u.read("out.csv"), "\r\n"))

	u.write("old.xls", "\xd0\xcf\x11\xe0")
	assert.Contains(t, u.demo(1, "CSV=old.xls").stderr, "Save it as .xlsx or CSV")
}
