package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
)

const someTask = "{task: The task.}"

func TestPatterns(t *testing.T) {
	tr := newTroupe(t)
	for name, test := range map[string]func(*testing.T){
		"sequence": tr.sequence, "parallel": tr.parallel, "router": tr.router, "reflection": tr.reflection,
		"debate": tr.debate, "map-reduce": tr.mapReduce, "vote": tr.vote, "hand-off": tr.handOff, "lending": tr.lending,
	} {
		t.Run(name, test)
	}
}

func (tr *troupe) sequence(t *testing.T) {
	p := tr.play(t, "sequence", "{task: {id: 9007199254740993}}", says("z", "${{ 1 }}"), says("a", `{"ok": true}`))
	p.gives(`{"json": {"ok": true}, "answers": [{"agent": "z", "text": "${{ 1 }}", "json": null}, {"agent": "a", "text": "{\"ok\": true}", "json": {"ok": true}}]}`)
	assert.Equal(t, []string{"Acme z\n{\"id\":9007199254740993}"}, p.prompts["z"], "a lent agent's system prompt reads its lender's input")
	assert.Contains(t, p.prompts["a"][0], "<work agent=\"z\">\n${{ 1 }}\n</work>")

	tr.play(t, "sequence", "{taks: x}", says("a", "")).fails("task")
}

func (tr *troupe) parallel(t *testing.T) {
	p := tr.play(t, "parallel", someTask, says("b", "one"), says("merger", "both"), says("a", "two"))
	p.gives(`{"text": "both"}`)
	assert.Contains(t, p.prompts["merger"][0], "<answer agent=\"b\">\none\n</answer>\n\n<answer agent=\"a\">\ntwo\n</answer>")

	tr.play(t, "parallel", someTask, says("merger", "")).fails("has only a merger")
}

func (tr *troupe) router(t *testing.T) {
	route := func(input string, replies ...string) play {
		return tr.play(t, "router", input, says("classifier", replies...), says("billing", "paid"), says("tech", "fixed"), says("tech_support", "helped"))
	}
	for reply, want := range map[string]string{
		"**Billing**.":      "billing",
		"Tech Support":      "tech_support",
		`{"route": "tech"}`: "tech",
		"This is for billing, as they did not pay.":           "billing",
		"It is not billing, I'd say tech.":                    "tech",
		"Either billing or tech could do it.\n\nAgent: tech":  "tech",
		"<think>\ntech\n</think>\nA technical billing matter": "billing",
	} {
		p := route(someTask, reply)
		p.gives(fmt.Sprintf(`{"route": %q, "fell_back": false}`, want), reply)
		assert.Len(t, p.prompts["classifier"], 1, reply)
	}

	p := route(someTask, "billing or tech", "tech")
	p.gives(`{"route": "tech", "text": "fixed"}`)
	assert.Contains(t, p.prompts["classifier"][0], "agents:\n- billing: Knows billing.\n")
	assert.Empty(t, p.prompts["billing"])

	route("{task: x, fallback: tech}", "Not billing.").gives(`{"route": "tech", "fell_back": true}`)
	route(someTask, "Sorry!").fails(`chose none of billing, tech, tech_support; describe the agents, or give a ` + "`fallback`" + `. It said "Sorry!"`)
	route("{task: x, fallback: sales}", "tech").fails(`the fallback "sales" is none of the routes`)
}

func (tr *troupe) reflection(t *testing.T) {
	p := tr.play(t, "reflection", someTask, says("writer", "first", "second"), says("critic", "Too long.\nVERDICT: revise", "**Verdict:** Approved.\n\nWell done!"))
	p.gives(`{"text": "second", "approved": true, "rounds": 2}`)
	assert.Contains(t, p.prompts["writer"][1], "<draft>\nfirst\n</draft>\n\n<critique>\nToo long.")

	for verdict, approved := range map[string]bool{
		"APPROVED": true, `{"approved": true}`: true, `{"verdict": "approve", "why": "fine"}`: true, "Good. VERDICT: approve": true,
		"VERDICT: not approved": false, "VERDICT: approve once it is shorter": false, "I cannot approve": false, `{"approved": false}`: false,
	} {
		tr.play(t, "reflection", "{task: x, rounds: 1}", says("writer", "draft"), says("critic", verdict)).
			gives(fmt.Sprintf(`{"approved": %t, "rounds": 1}`, approved), verdict)
	}
}

func (tr *troupe) debate(t *testing.T) {
	p := tr.play(t, "debate", someTask, says("pro", "p1", "p2"), says("con", "c1", "c2"), says("judge", "Pro wins."))
	p.gives(`{"text": "Pro wins.", "statements": [{"round": 1, "agent": "pro", "text": "p1"}, {"round": 1, "agent": "con", "text": "c1"},
		{"round": 2, "agent": "pro", "text": "p2"}, {"round": 2, "agent": "con", "text": "c2"}]}`)
	assert.NotContains(t, p.prompts["con"][0], "p1")
	assert.Contains(t, p.prompts["con"][1], "<statement agent=\"pro\" round=\"1\">\np1")
	assert.Regexp(t, `(?s)p1.*c1.*p2.*c2`, p.prompts["judge"][0])

	tr.play(t, "debate", someTask, says("pro", ""), says("judge", "")).fails("needs two debaters")
}

func (tr *troupe) mapReduce(t *testing.T) {
	p := tr.play(t, "map-reduce", "{task: Add., items: [1, b, {c: 3}, 4, 5], batch: 3}", says("mapper", "part"), says("reducer", "some", "some", "all"))
	p.gives(`{"text": "all"}`)
	assert.Len(t, p.prompts["mapper"], 5)
	assert.Contains(t, strings.Join(p.prompts["mapper"], ""), "item 3 of 5 alone. The results will be combined later.\n\n<item>\n{\"c\":3}\n")
	require.Len(t, p.prompts["reducer"], 3)
	assert.Equal(t, 5, strings.Count(p.prompts["reducer"][0]+p.prompts["reducer"][1], "<result>\npart\n"))
	assert.Contains(t, p.prompts["reducer"][2], "final answer.\n\n<result>\nsome\n</result>\n\n<result>\nsome\n</result>")

	tr.play(t, "map-reduce", "{task: x, items: [1]}", says("mapper", "part"), says("reducer", "all")).
		gives(`{"text": "all", "results": [{"text": "part", "json": null}]}`)
}

func (tr *troupe) vote(t *testing.T) {
	vote := func(input string, replies ...string) play {
		var voters []part
		for i, reply := range replies {
			voters = append(voters, says(fmt.Sprint("v", i), reply))
		}
		return tr.play(t, "vote", input, voters...)
	}
	vote(someTask, "ANSWER: -5", "It is Paris.\n**Answer:** Paris.\nI hope that helps!", "paris", "ANSWER:\n```\n\"PARIS\"\n```", `{"answer": 5}`, "").
		gives(`{"text": "Paris", "majority": false, "tie": false,
			"tally": [{"answer": "Paris", "votes": 3}, {"answer": "-5", "votes": 1}, {"answer": "5", "votes": 1}]}`)
	vote("{task: x, samples: 2}", "z", "a").gives(`{"text": "z", "tie": true, "majority": false}`)
	vote("{task: x, choices: [A, C, C++, 'a.b']}", "ANSWER: c++", "ANSWER: (C++)", "ANSWER: C++ - a fast one", "Not C but rather, C++.", "ANSWER: C", "axb", "A or C").
		gives(`{"text": "C++", "majority": true, "tally": [{"answer": "C++", "votes": 4}, {"answer": "C", "votes": 1}]}`)
	vote("{task: x, choices: [yes, no]}", "I would not say yes.").fails("no agent gave an answer that is one of yes, no")
}

func (tr *troupe) handOff(t *testing.T) {
	p := tr.play(t, "hand-off", someTask, says("front", "A refund.\n**Hand-off to:** the Billing agent"), says("tech", ""),
		says("tech_support", "Fixed.\nHANDOFF: none"), says("billing", "It is a bug. HANDOFF: tech support"))
	p.gives(`{"text": "Fixed.", "agent": "tech_support", "path": ["front", "billing", "tech_support"], "answered": true}`)
	assert.Regexp(t, `(?s)<note>\nA refund.\n</note>.*<note>\nIt is a bug.\n</note>.*better:\n- tech: Knows tech.\nTo`, p.prompts["tech_support"][0])

	p = tr.play(t, "hand-off", someTask, says("a", `{"handoff": "b"}`), says("b", "HANDOFF: a", "Mine, then."))
	p.gives(`{"text": "Mine, then.", "path": ["a", "b"], "answered": true}`)
	assert.Contains(t, p.prompts["b"][1], "Your hand-off is not possible.")

	tr.play(t, "hand-off", someTask, says("a", "HANDOFF:\nb"), says("b", "Not mine.\nHANDOFF: a")).gives(`{"text": "Not mine.", "agent": "b", "answered": false}`)
	tr.play(t, "hand-off", "{task: x, max_handoffs: 0}", says("a", "HANDOFF: b", "Done."), says("b", "")).gives(`{"text": "Done.", "path": ["a"]}`)
}

// lending passes an agent from `uses` through a child that has a role, and on to a pattern.
func (tr *troupe) lending(t *testing.T) {
	tr.mu.Lock()
	tr.lines["lent"], tr.lines["own"] = []string{"lent"}, []string{"own"}
	tr.mu.Unlock()
	mustRegister(t, tr.client, "name: staff\nagents: {expert: {model: troupe/lent}}")
	mustRegister(t, tr.client, `
name: middle
roles: [first]
agents: {second: {model: troupe/own}, third: {model: troupe/own}}
steps: [{id: all, workflow: pattern-sequence, with: {task: x}, agents: {a: first, b: second, c: third}}]
output: ${{ steps.all.answers.map(a, a.text) + run.agents.map(a, a.name) }}`)
	mustRegister(t, tr.client, "name: top\nuses: [staff]\nsteps: [{id: a, workflow: middle, agents: {second: expert, first: expert}}]")
	assert.Equal(t, `{"a":["lent","lent","own","second","first"]}`, runToEnd(t, tr.client, "top").GetOutput().GetText())

	mustRegister(t, tr.client, "name: stingy\nsteps: [{id: a, workflow: middle}]")
	assert.Contains(t, runToEnd(t, tr.client, "stingy").GetError().GetMessage(), `middle must be lent an agent as "first"`)
	_, err := tr.client.Start(t.Context(), "pattern-router", client.StartOptions{})
	assert.ErrorContains(t, err, `pattern-router must be lent an agent as "classifier"`)
}
