package secret

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func TestARecordOpensOnlyAsItWasStored(t *testing.T) {
	mesh, ctx := meshtest.New(t), t.Context()
	store, err := Open(ctx, mesh.JetStream, mesh.Keys)
	require.NoError(t, err)
	const value = "value-in-the-clear"
	_, err = store.Put(ctx, "acme", Secret{Info{Name: "KEY", Hosts: []string{"api.test"}}, value})
	require.NoError(t, err)
	entry, err := store.records.Get(ctx, "acme.KEY")
	require.NoError(t, err)
	var stored record
	require.NoError(t, json.Unmarshal(entry.Value(), &stored))
	assert.NotContains(t, string(entry.Value())+string(stored.Sealed), value)

	read, err := store.Get(ctx, "acme", "KEY")
	require.NoError(t, err)
	assert.Equal(t, value, read.Value)
	_, err = store.Get(ctx, "other", "KEY")
	assert.ErrorAs(t, err, new(NotFoundError))
	listed, err := store.List(ctx, "other", "")
	require.NoError(t, err)
	assert.Empty(t, listed)

	keys, err := auth.NewKeyring(meshtest.Token, "another-secret-of-the-mesh")
	require.NoError(t, err)
	rekeyed, err := Open(ctx, mesh.JetStream, keys)
	require.NoError(t, err)
	_, err = rekeyed.Get(ctx, "acme", "KEY")
	assert.ErrorContains(t, err, "RUNMESH_SECRET or its record has changed")

	for _, change := range []struct{ tenant, name, old, new, message string }{
		{"other", "KEY", "", "", "cannot be decrypted"},
		{"acme", "COPY", `"KEY"`, `"COPY"`, "cannot be decrypted"},
		{"acme", "KEY", "api.test", "evil.test", "cannot be decrypted"},
		{"acme", "KEY", "false", "true", "cannot be decrypted"},
		{"acme", "KEY", `"format":1`, `"format":2`, "this version of runmesh cannot read"},
	} {
		_, err := store.records.PutString(ctx, keyOf(change.tenant, change.name), strings.Replace(string(entry.Value()), change.old, change.new, 1))
		require.NoError(t, err)
		_, err = store.Get(ctx, change.tenant, change.name)
		assert.ErrorAs(t, err, new(UnreadableError))
		assert.ErrorContains(t, err, change.message)
	}
	assert.NoError(t, store.Delete(ctx, "acme", "KEY"), "an unreadable secret can be deleted")
}

func TestScrubbing(t *testing.T) {
	scrubber := Set{
		{Info{Name: "A"}, `s3/c"r&t`}, {Info{Name: "LONG"}, `s3/c"r&t-more`}, {Info{Name: "PIN"}, "424242"}, {Info{Name: "DOC"}, `{"k":7}`},
	}.Scrubber()
	encoded := base64.RawStdEncoding.EncodeToString([]byte(`s3/c"r&t`))
	for _, spelling := range []string{`s3/c"r&t`, `s3\/c\"r&t`, `s3%2Fc%22r%26t`, `s3/c&#34;r&amp;t`, encoded} {
		assert.Equal(t, "<[secret A]>", scrubber.Text("<"+spelling+">"))
	}
	assert.Equal(t, "[secret LONG]", scrubber.Text(`s3/c"r&t-more`))
	assert.NotContains(t, scrubber.Start(strings.Repeat("x", 100)+`s3/c"r`), "s3")

	for text, want := range map[string]string{
		`{"b":1.10,"a":"\u00e9\\","":[true,null]}`: `{"b":1.10,"a":"\u00e9\\","":[true,null]}`,
		`["Bearer \u00733\/c\"r\u0026t","\u00e9"]`: `["Bearer [secret A]","\u00e9"]`,
		`{"424242":424242}`:                        `{"[secret PIN]":"[secret PIN]"}`,
		`424242`:                                   `"[secret PIN]"`,
		`[1,{"k":7}]`:                              `"[1,[secret DOC]]"`,
	} {
		assert.Equal(t, want, scrubber.JSON(text))
	}
}

func FuzzScrubbedJSONStaysJSON(f *testing.F) {
	f.Add(`{"a":["b\n",-1e3]}`, "n")
	f.Add(`{"a":"b","c":"secret"}`, `","`)
	f.Fuzz(func(t *testing.T, text, value string) {
		if compact, err := jsontext.Compact(text); err == nil && value != "" {
			scrubbed := Set{{Info{Name: "A"}, value}}.Scrubber().JSON(compact)
			require.True(t, json.Valid([]byte(scrubbed)), scrubbed)
		}
	})
}
