package providertest

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// AssertFailure checks an error's class, and that its message has each phrase.
func AssertFailure(t *testing.T, err error, class provider.Class, phrases ...string) {
	t.Helper()
	require.Error(t, err)
	failure := provider.AsError(err)
	assert.Equal(t, class, failure.Class, failure.Message)
	assert.True(t, utf8.ValidString(failure.Message))
	for _, phrase := range phrases {
		assert.Contains(t, failure.Message, phrase)
	}
}

func (f Format) failure(t *testing.T, at *endpoint.Endpoint) error {
	_, err := f.New(at).Generate(t.Context(), Ask(), &Watcher{})
	return err
}

func (f Format) testRefusals(t *testing.T) {
	said := f.Error("some_error", "no such model here")
	for _, c := range []struct {
		status int
		body   string
		class  provider.Class
		phrase string
	}{
		{400, said, provider.BadRequest, `answered 400 Bad Request: "no such model here"`},
		{401, said, provider.BadSetup, "the key was refused; check TEST_KEY"},
		{402, said, provider.BadSetup, "balance"},
		{403, said, provider.BadSetup, "TEST_KEY"},
		{404, said, provider.BadRequest, "check the model's name"},
		{404, "404 page not found", provider.BadSetup, `"404 page not found"; check TEST_URL`},
		{408, said, provider.Transient, "408"},
		{409, said, provider.Transient, "409"},
		{413, "", provider.BadRequest, "413"},
		{422, `{"detail":[{"msg":"field required"}]}`, provider.BadRequest, "field required"},
		{429, said, provider.Transient, "429"},
		{500, `{"error":"out of memory"}`, provider.Transient, `: "out of memory"`},
		{502, "<html>\n\x1b[2J\xff" + strings.Repeat("long ", 1<<16), provider.Transient, `"<html> \x1b[2J�long long`},
		{529, f.Error("overloaded_error", "Overloaded"), provider.Transient, `answered 529: "Overloaded"`},
	} {
		t.Run(strconv.Itoa(c.status), func(t *testing.T) {
			server := Serve(t, Reply(c.status, c.body))
			err := f.failure(t, server.Endpoint(t, ""))
			AssertFailure(t, err, c.class, c.phrase, server.URL)
			assert.Equal(t, c.status, provider.AsError(err).Status)
			assert.Less(t, len(err.Error()), 1000)
			assert.Len(t, server.Requests(), 1)
		})
	}
}

func (f Format) testFaultsInside200(t *testing.T) {
	content, finish, end := f.Stream(hello)
	after := func(pieces ...string) http.HandlerFunc {
		return Stream(slices.Concat(content, pieces, finish, end)...)
	}
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		class  provider.Class
		phrase string
	}{
		"a passing error":      {after(Events(f.Error("overloaded_error", "Overloaded"))...), provider.Transient, `reported an error: "Overloaded"`},
		"a lasting error":      {after(Events(f.Error("invalid_request_error", "too long"))...), provider.BadRequest, "too long"},
		"a refused key":        {after(Events(f.Error("authentication_error", "who?"))...), provider.BadSetup, "TEST_KEY"},
		"a status as a code":   {after(Events(`{"error":{"code":400,"message":"too long"}}`)...), provider.BadRequest, "too long"},
		"a bare error":         {after(Events(`{"object":"error","code":503,"message":"busy"}`)...), provider.Transient, `"busy"`},
		"an error of words":    {after("event: error\ndata: it broke\n\n"), provider.Transient, `"it broke"`},
		"an error in a field":  {after("error: {\"code\":400,\"message\":\"too long\"}\n\n"), provider.BadRequest, `"too long"`},
		"an error in no event": {Then(Stream(content...), Stream("{\n  \"error\": {\"code\": 503, \"message\": \"busy\"}\n}\n")), provider.Transient, `"busy"`},
		"a failed response":    {after(Events(`{"type":"response.failed","response":{"error":{"code":"server_error","message":"sorry"}}}`)...), provider.Transient, `"sorry"`},
		"only an error":        {Reply(http.StatusOK, f.Error("api_error", "sorry")), provider.Transient, "sorry"},
		"an event of garbage":  {after(Events(`{"half`)...), provider.Transient, "unreadable"},
		"an early end":         {Stream(content...), provider.Transient, "ended before the model had finished"},
		"an empty body":        {Stream(), provider.Transient, "ended before the model had finished"},
		"a broken connection":  {Then(Stream(content...), Break), provider.Transient, "broke in mid-answer"},
		"a web page":           {Reply(http.StatusOK, "<!DOCTYPE html><html></html>"), provider.BadSetup, "web page, not as a model's API; check TEST_URL"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := f.Generate(t, c.answer)
			AssertFailure(t, err, c.class, c.phrase)
		})
	}
}

func (f Format) testBounds(t *testing.T) {
	content, _, _ := f.Stream(hello)

	at := Serve(t, Hang).Endpoint(t, "")
	at.Bounds.HeaderTimeout = units.Duration(10 * time.Millisecond)
	AssertFailure(t, f.failure(t, at), provider.Transient, "did not answer within 10ms", "header_timeout")

	at = Serve(t, Then(Stream(content...), Hang)).Endpoint(t, "")
	at.Bounds.SilenceTimeout = units.Duration(10 * time.Millisecond)
	err := f.failure(t, at)
	AssertFailure(t, err, provider.Transient, "sent nothing for 10ms", "silence_timeout")
	assert.False(t, provider.AsError(err).Unbilled)

	for _, answer := range []http.HandlerFunc{Hang, Then(Stream(content...), Hang)} {
		at = Serve(t, answer).Endpoint(t, "")
		at.Bounds.CallTimeout = units.Duration(20 * time.Millisecond)
		AssertFailure(t, f.failure(t, at), provider.Transient, "did not finish within 20ms", "call_timeout")
	}

	// An error whose body never comes is still reported by its status.
	at = Serve(t, Then(Reply(http.StatusUnauthorized, ""), Then(Stream(""), Hang))).Endpoint(t, "")
	at.Bounds.SilenceTimeout = units.Duration(10 * time.Millisecond)
	AssertFailure(t, f.failure(t, at), provider.BadSetup, "401")

	at = Serve(t, Then(Stream("data: "+strings.Repeat("x", 1<<17)), Hang)).Endpoint(t, "")
	at.Bounds.ResponseLimit = 64 * units.KiB
	AssertFailure(t, f.failure(t, at), provider.BadRequest, "over the limit of 64 KiB (models.response_limit)")
}

func (f Format) testUnreachable(t *testing.T) {
	server := Serve(t, Break)
	AssertFailure(t, f.failure(t, server.Endpoint(t, "")), provider.Transient, "cannot reach "+server.URL, "TEST_URL")

	at := server.Endpoint(t, "")
	at.Base.Scheme = "https"
	AssertFailure(t, f.failure(t, at), provider.BadSetup, "HTTP response to HTTPS client", "TEST_URL")

	selfSigned := httptest.NewTLSServer(f.Says(hello))
	defer selfSigned.Close()
	at.Base.Host = selfSigned.Listener.Addr().String()
	err := f.failure(t, at)
	AssertFailure(t, err, provider.BadSetup, "certificate")
	assert.True(t, provider.AsError(err).Unbilled, "no connection was made")
}

func (f Format) testRedirects(t *testing.T) {
	elsewhere := Serve(t, f.Says(hello))
	_, err := f.Generate(t, Reply(http.StatusTemporaryRedirect, "", "Location", elsewhere.URL))
	AssertFailure(t, err, provider.BadSetup, elsewhere.URL, "correct TEST_URL")
	assert.Empty(t, elsewhere.Requests())
}

func (f Format) testKeyIsNeverQuoted(t *testing.T) {
	echo := "Bad key " + Key + "."
	for name, answer := range map[string]http.HandlerFunc{
		"in an error":             Reply(http.StatusUnauthorized, f.Error("authentication_error", echo)),
		"in unknown JSON":         Reply(http.StatusBadRequest, `{"detail":"`+strings.ReplaceAll(echo, "/", `\/`)+`"}`),
		"in a URL":                Reply(http.StatusBadGateway, "/login?key="+url.QueryEscape(Key)),
		"where the quote is cut":  Reply(http.StatusInternalServerError, strings.Repeat("x", 590)+Key),
		"in an error in a stream": Stream(Events(f.Error("api_error", echo))...),
		"in an unreadable event":  Stream(Events(echo)...),
		"in a redirect":           Reply(http.StatusFound, "", "Location", "/"+Key),
	} {
		t.Run(name, func(t *testing.T) {
			err := f.failure(t, Serve(t, answer).Endpoint(t, "?secret=sk-test"))
			require.ErrorContains(t, err, "[key]")
			assert.NotContains(t, err.Error(), "sk-test")
		})
	}
}
