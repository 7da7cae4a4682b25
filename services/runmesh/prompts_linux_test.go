package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACallAndItsResultAreDecidedAtATerminal(t *testing.T) {
	u := newUser(t)
	u.script(`
m:
  - calls: [{tool: pay, with: {amount: 9007199254740993, memo: "5\e[8m"}}]
  - {text: "${{ results[0] }}", calls: [{tool: pay, with: {amount: 1}}]}
  - text: ${{ results[0] }}
`)
	u.write("w.yaml", `
name: w
tools:
  pay: {description: Pays., input_schema: {type: object, properties: {amount: {type: integer}}}, run: cat}
agents:
  clerk: {model: s/m, tools: [pay], require_approval: [pay], after_tool: [{then: ask, reason: Check the receipt.}]}
steps: [{id: ask, agent: clerk, prompt: Go.}]
output: ${{ steps.ask.text }}
`)
	const prompt = `(?s:.*)\[y/c/n/l\]: `
	s := u.sit("run", "w.yaml")
	s.see(`ask wants to call pay(?s:.*)amount: 9007199254740993\s+▏ memo: "5\\u001b\[8m"` + prompt)
	s.press("c\n1.5\n\n")
	s.see(`amount: 1.5` + prompt)
	s.press("y\n")
	s.see(`✗ .*amount(?s:.*)amount: 9007199254740993` + prompt)
	s.press("c\nlots\n9007199254740995\n7\n")
	s.see(`that is not JSON(?s:.*)amount: 9007199254740995\s+▏ memo: "7"` + prompt)
	s.press("y\n")

	s.see(`has a result of pay(?s:.*)Check the receipt(?s:.*)amount: 9007199254740995\s+▏ memo: "7"` + prompt)
	s.press("change\n\nwithheld\n")
	s.see(`memo: "withheld"` + prompt)
	s.press("y\n")

	s.see(`wants to call pay(?s:.*)amount: 1\s` + prompt)
	s.press("n\nonce is enough\n")
	s.see(`turn 2.*\s+│ \{"amount":9007199254740995,"memo":"withheld"\}(?s:.*)"The call to pay failed: .*once is enough"`)
	assert.Equal(t, 0, s.wait())
}

func TestQuestionsAndReviewsAreAnsweredAtATerminal(t *testing.T) {
	u := newUser(t)
	u.script(`
m:
  - calls:
      - {tool: ask_user, with: {question: "How many?", type: integer}}
      - {tool: ask_user, with: {question: "Which?", choices: [red, green]}}
      - {tool: ask_user, with: {question: "Wrapped?", type: boolean, default: false}}
  - {text: "Got ${{ results.map(r, r.answer) }}", calls: [{tool: ask_user, with: {question: "Still there?", default: gone, timeout_seconds: 3}}]}
  - text: First draft, ${{ results[0].answer }}.
  - text: ${{ prompt.split("\n\n")[1] }} it is.
`)
	u.write("w.yaml", `
name: w
agents: {clerk: {model: s/m, tools: [ask_user]}}
steps: [{id: ask, agent: clerk, prompt: Go., review: true}]
output: ${{ steps.ask.text }}
`)
	const answer, review = `(?s:.*)for later: `, `(?s:.*)\[y/r/n/l\]: `
	s := u.sit("run", "w.yaml")
	s.see(`has a question.*\s+How many\?` + answer)
	s.press("\nmany\n")
	s.see(`✗ .*many` + answer)
	s.press("12\n")
	s.see(`1\) red\s+▏ 2\) green` + answer)
	s.press("2\n")
	s.see(`default: false` + answer)
	s.press("\n")
	s.see(`It timed out`)

	s.see(`needs a review(?s:.*)▏ First draft, gone\.` + review)
	s.press("r\n\nShorter\n")
	s.see(`▏ Shorter it is\.` + review)
	s.press("y\n")
	s.see(`Got \[12,"green",false\](?s:.*)revised by \S+: Shorter(?s:.*)"Shorter it is\."`)
	assert.Equal(t, 0, s.wait())
}
