package tokens

import (
	"bytes"
	"compress/zlib"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
)

func saying(text string) *modelv1.Message {
	return &modelv1.Message{Parts: []*modelv1.Part{{Content: &modelv1.Part_Text{Text: text}}}}
}

func TestAnEarlierCountStandsForItsMessages(t *testing.T) {
	prompt := &gatewayv1.Prompt{Messages: []*modelv1.Message{saying(strings.Repeat("語", 1000)), saying("ok")}}
	for counted, want := range map[*gatewayv1.Counted]int64{
		nil:                        perPrompt + 3000 + 2 + 2*perPiece,
		{Messages: 1, Tokens: 900}: perPrompt + 900 + 2 + perPiece,
		{Messages: 3, Tokens: 900}: perPrompt + 3000 + 2 + 2*perPiece,
	} {
		bound, err := Bound("openai", "p/m", prompt, counted)
		require.NoError(t, err)
		assert.Equal(t, want, bound)
	}
}

func TestADocumentAtAURLHasNoBound(t *testing.T) {
	media := &modelv1.Media{MimeType: "application/pdf", Url: "https://files.test/a.pdf"}
	linked := &modelv1.Message{Parts: []*modelv1.Part{{Content: &modelv1.Part_Media{Media: media}}}}
	_, err := Bound("openai", "p/m", &gatewayv1.Prompt{Messages: []*modelv1.Message{linked}}, nil)
	assert.ErrorIs(t, err, ErrUnbounded)
}

func TestPagesAreFoundPackedOrNot(t *testing.T) {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write([]byte(strings.Repeat("<</Type/Page/Parent 1 0 R>>", 300)))
	require.NoError(t, w.Close())
	const plain, header = "<< /Type /Pages >> << /Type /Page >>", "<</Type/ObjStm/Filter/FlateDecode>>\nstream\r\n"

	assert.EqualValues(t, 1, Pages([]byte(plain)))
	assert.EqualValues(t, 2, Pages([]byte(plain+"<</Type/P#61ge>>")))
	assert.EqualValues(t, 301, Pages([]byte(plain+header+packed.String()+"\nendstream")))
	assert.EqualValues(t, 11, Pages([]byte(plain+header+strings.Repeat("?", 10*smallestPage))), "encrypted")
}
