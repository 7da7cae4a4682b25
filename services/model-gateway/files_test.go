package modelgateway

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/internal/topology"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func picture(width int) []byte {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 1)))
	return data.Bytes()
}

func (g *gateway) bucket() jetstream.ObjectStore {
	objects, err := g.mesh.JetStream.ObjectStore(g.ctx, topology.FilesBucket)
	require.NoError(g.t, err)
	return objects
}

// store returns media that claim to be a JPEG.
func (g *gateway) store(tenant string, data []byte) *modelv1.Media {
	id := strings.ToLower(rand.Text())
	_, err := g.bucket().PutBytes(g.ctx, filestore.Key(tenant, id), data)
	require.NoError(g.t, err)
	return &modelv1.Media{FileId: id, Name: "a.jpg", MimeType: "image/jpeg"}
}

// viewing returns a gateway whose provider `p` gives some answers and then says "ok".
func viewing(t *testing.T, more string, answers ...http.HandlerFunc) (*gateway, *pt.Server) {
	server := pt.Serve(t, append(answers, slices.Repeat([]http.HandlerFunc{says("ok")}, 20)...)...)
	return start(t, fmt.Sprintf("models:\n  providers: {p: {kind: openai, base_url: %q}}\n  %s", server.URL, more), nil), server
}

// show has a message for each of some media, and returns what the server got last.
func (g *gateway) show(server *pt.Server, model string, media ...*modelv1.Media) string {
	var messages []*modelv1.Message
	for _, m := range media {
		messages = append(messages, pt.Shown(pt.Text("Look."), pt.Media(m)))
	}
	require.Nil(g.t, g.must(g.request(model, messages...)).GetFailure())
	return server.Requests()[len(server.Requests())-1].Body
}

func dataURL(data []byte) string {
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(data)
}

func TestStoredFilesReachAModelOrANoteDoes(t *testing.T) {
	g, server := viewing(t, "capabilities: {p/blind: {images: false}}")
	good := g.store("default", picture(1))
	assert.Contains(t, g.show(server, "p/m", good), dataURL(picture(1)))
	assert.Contains(t, g.show(server, "p/blind", good), "not shown: this model does not take it")

	pdf := g.store("default", []byte("%PDF-1.4 /Type /Page %%EOF"))
	result := &modelv1.ToolResult{CallId: "c", Name: "f", Text: "Made.", Media: []*modelv1.Media{{FileId: "gone", Name: "b.png"}, good, pdf}}
	require.Nil(t, g.must(g.request("p/m", pt.User("Go."), pt.Assistant(pt.Call("c", "f", "{}")), pt.Results(result))).GetFailure())
	assert.Regexp(t, `Made.\\n\[The file \\"b.png\\" is not shown: it no longer exists.\].*data:image/png.*data:application/pdf`, server.Requests()[2].Body)

	require.NoError(t, g.bucket().Delete(g.ctx, filestore.Key("default", good.GetFileId())))
	for _, test := range []struct {
		media *modelv1.Media
		note  string
	}{
		{good, "no longer exists"},
		{g.store("other", picture(1)), "no longer exists"},
		{g.store("default", []byte("words")), "it is no PNG"},
		{g.store("default", nil), "it is no PNG"},
		{g.store("default", picture(1)[:50]), "damaged"},
		{g.store("default", picture(8001)), "over 8000 pixels"},
		{g.store("default", append(picture(1), make([]byte, 5<<20)...)), "over 5 MiB"},
	} {
		body := g.show(server, "p/m", test.media)
		assert.Contains(t, body, test.note)
		assert.NotContains(t, body, "base64")
	}
}

func TestOldFilesMakeRoomAndSeldomChangeThePrompt(t *testing.T) {
	g, server := viewing(t, "")
	var media []*modelv1.Media
	for width := range 22 {
		media = append(media, g.store("default", picture(width+1)))
	}
	for count, shown := range map[int]int{20: 20, 21: 10, 22: 11} {
		body := g.show(server, "p/m", media[:count]...)
		assert.Equal(t, shown, strings.Count(body, "base64"))
		assert.Contains(t, body, dataURL(picture(count)))
	}
	large := g.store("default", append(picture(1), make([]byte, 9<<19)...))
	assert.Equal(t, 1, strings.Count(g.show(server, "p/m", large, large, large, large), "base64"))
}

func TestAModelThatRefusesImagesIsAskedWithout(t *testing.T) {
	for status, words := range map[int]string{400: "content must be a string", 500: "image input is not supported by this server"} {
		g, server := viewing(t, "", pt.Reply(status, `{"error":{"message":"`+words+`"}}`))
		first := g.store("default", picture(1))
		again := g.show(server, "p/m", first)
		assert.Contains(t, again, "not shown")
		assert.Equal(t, again, g.show(server, "p/m", first))
		assert.NotContains(t, g.show(server, "p/m", g.store("default", picture(2))), "base64")
		assert.Len(t, server.Requests(), 4)
		assert.Contains(t, g.show(server, "p/another", first), "base64")
	}
}

func TestOneRefusedImageCostsAModelNoOthers(t *testing.T) {
	g, server := viewing(t, "", says("ok"), pt.Reply(400, `{"error":{"message":"bad picture"}}`))
	good, bad := g.store("default", picture(1)), g.store("default", picture(2))
	g.show(server, "p/m", good)
	g.show(server, "p/m", good, bad)
	body := g.show(server, "p/m", good, bad, g.store("default", picture(3)))
	assert.Equal(t, 2, strings.Count(body, "base64"))
	assert.NotContains(t, body, dataURL(picture(2)))
}

func TestARefusalForAnotherReasonTeachesNothing(t *testing.T) {
	refusal := pt.Reply(400, `{"error":{"message":"bad temperature"}}`)
	g, server := viewing(t, "", refusal, refusal)
	media := g.store("default", picture(1))
	assert.Contains(t, g.must(g.request("p/m", pt.Shown(pt.Media(media)))).GetFailure().GetError().GetMessage(), "bad temperature")
	assert.Contains(t, g.show(server, "p/m", media), "base64")
}

func TestABudgetCountsAStoredDocumentsPages(t *testing.T) {
	g, server := viewing(t, "")
	request := g.request("p/m", pt.Shown(pt.Media(g.store("default", []byte("%PDF-1.4"+strings.Repeat(" /Type /Page", 50)+" %%EOF")))))
	request.Caller = &gatewayv1.Caller{Tenant: "default", RunId: "run", Budgets: []*corev1.Budget{{RunId: "run", Tokens: new(int64(100_000))}}}
	assert.Equal(t, "budget_exceeded", g.must(request).GetFailure().GetError().GetCode())
	assert.Empty(t, server.Requests())
}
