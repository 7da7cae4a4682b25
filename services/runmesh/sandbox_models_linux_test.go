package main

import (
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

const sandboxModelsConfig = `
models:
  providers: {demo: {kind: script, file: script.yaml}}
  aliases: {default: [demo/echo]}
  prices: {demo/echo: {input: 1000, output: 2000}}
`

// sandboxClient is an HTTP client in bash, so that the test needs no other program.
const sandboxClient = `
post() {
	local rest=${1#http://}; local address=${rest%%/*}
	local body='{"model": "'$3'", "max_tokens": 50, "messages": [{"role": "user", "content": "ping"}]}'
	exec 3<> "/dev/tcp/${address%:*}/${address#*:}" || return
	printf 'POST /%s HTTP/1.0\r\n%s\r\nContent-Length: %d\r\n\r\n%s' "${rest#*/}" "$2" ${#body} "$body" >&3
	cat <&3
}
chat() { post "$OPENAI_BASE_URL/chat/completions" "Authorization: Bearer $OPENAI_API_KEY" "$1"; }
message() { post "$ANTHROPIC_BASE_URL/v1/messages" "X-Api-Key: $ANTHROPIC_API_KEY" "$1"; }
`

const callsModels = `
name: calls
sandbox: {models: [default], env: {CLIENT: %q}}
budget: {tokens: 1000}
steps:
  - {id: openai, shell: bash, run: 'eval "$CLIENT"; chat default; echo $OPENAI_API_KEY > key'}
  - {id: anthropic, shell: bash, run: 'eval "$CLIENT"; message default'}
  - {id: unlisted, shell: bash, run: 'eval "$CLIENT"; chat demo/other'}
  - {id: stale, shell: bash, run: 'eval "$CLIENT"; OPENAI_API_KEY=$(cat key) chat default'}
  - {id: spend, shell: bash, run: 'eval "$CLIENT"; for _ in {1..200}; do reply=$(chat default); echo "$reply"; [[ $reply = *"200 OK"* ]] || break; done'}
output:
  openai: ${{ steps.openai.stdout }}
  anthropic: ${{ steps.anthropic.stdout }}
  unlisted: ${{ steps.unlisted.stdout }}
  stale: ${{ steps.stale.stdout }}
  spend: ${{ steps.spend.stdout }}
`

func TestCommandsCallModelsAsTheirRun(t *testing.T) {
	u := newUser(t)
	u.write("script.yaml", "echo: [{text: 'Heard ${{ prompt }}, and answered at such length that a budget is soon used up.'}]\nother: [{text: Never.}]\n")
	c, err := client.Dial(startProcesses(u, sandboxModelsConfig).addresses[mesh.APIGateway], meshtest.Token)
	require.NoError(t, err)
	defer c.Close()

	mustRegister(t, c, callsModels, sandboxClient)
	var replies map[string]string
	run, err := c.StartAndWait(t.Context(), "calls", client.StartOptions{}, &replies)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)200 OK.*"content":"Heard ping,`, replies["openai"])
	assert.Regexp(t, `(?s)200 OK.*"text":"Heard ping,`, replies["anthropic"])
	assert.Regexp(t, `(?s)403 Forbidden.*model_not_allowed`, replies["unlisted"])
	assert.Contains(t, replies["stale"], "401 Unauthorized")
	assert.Regexp(t, `(?s)200 OK.*402 Payment Required.*budget_exceeded`, replies["spend"])

	all := replies["openai"] + replies["anthropic"] + replies["spend"]
	input, output := sumOf(t, all, "prompt_tokens|input_tokens"), sumOf(t, all, "completion_tokens|output_tokens")
	assert.Equal(t, input, run.GetUsage().GetInputTokens())
	assert.Equal(t, output, run.GetUsage().GetOutputTokens())
	assert.InDelta(t, float64(input+2*output)/1000, run.GetUsage().GetCostUsd(), 1e-9)
	assert.LessOrEqual(t, input+output, int64(1000))

	mustRegister(t, c, "name: closed\nsteps: [{id: look, run: env}]\noutput: ${{ steps.look.stdout }}")
	var env string
	_, err = c.StartAndWait(t.Context(), "closed", client.StartOptions{}, &env)
	require.NoError(t, err)
	assert.NotRegexp(t, "OPENAI|ANTHROPIC", env)
}

// sumOf adds up the numbers that some keys have in JSON texts.
func sumOf(t *testing.T, texts, keys string) (sum int64) {
	for _, match := range regexp.MustCompile(`"(?:`+keys+`)":(\d+)`).FindAllStringSubmatch(texts, -1) {
		number, err := strconv.ParseInt(match[1], 10, 64)
		require.NoError(t, err)
		sum += number
	}
	require.Positive(t, sum)
	return sum
}
