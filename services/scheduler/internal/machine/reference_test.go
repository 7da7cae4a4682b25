package machine_test

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// The reference evaluator says what a workflow means by plain recursion. Each call takes a time, and
// fails or not, by its path and when it starts, so "the first to end" needs no scheduling.

func fortune(path string, start time.Duration) (duration time.Duration, fails bool) {
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, path, int64(start), "fortune")
	return 1 + time.Duration(hash.Sum64()>>8)%time.Minute, hash.Sum64()>>56%8 == 0
}

// echo is the result of the tool: short, and different for different arguments.
func echo(arguments string) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(arguments))
	return strconv.Itoa(int(hash.Sum32()))
}

type failure struct {
	Kind    string `json:"kind"`
	Code    string `json:"code"`
	Message string `json:"message"`
	Step    string `json:"step"`
}

type verdict struct {
	value   string
	err     *failure
	end     time.Duration
	skipped bool
}

func fails(code, message, path string, end time.Duration) verdict {
	return verdict{err: &failure{"workflow", code, message, path}, end: end}
}

// scope has the value of each expression that a step may use.
type scope map[string]string

func (s scope) with(name, value string) scope {
	more := scope{name: value}
	for key, known := range s {
		if key != name {
			more[key] = known
		}
	}
	return more
}

func (s scope) holds(condition string) bool {
	if counter, ok := strings.CutSuffix(condition, " % 2 == 0"); ok {
		n, _ := strconv.Atoi(s[counter])
		return n%2 == 0
	}
	return condition != "false"
}

func object(pairs ...string) string {
	var members []jsontext.Member
	for pair := range slices.Chunk(pairs, 2) {
		members = append(members, jsontext.Member{Key: pair[0], Value: pair[1]})
	}
	return jsontext.Object(members...)
}

func (n *node) evaluate(prefix string, in scope, start time.Duration) verdict {
	if !in.holds(n.condition) {
		return verdict{value: "null", end: start, skipped: true}
	}
	v := verdict{end: start}
	for range n.attempts {
		began := v.end
		if v = n.attempt(prefix+n.id, in, began); n.timeout > 0 && v.end >= began+n.timeout {
			v = fails("timeout", "the step did not end within its timeout of "+n.timeout.String(), prefix+n.id, began+n.timeout)
		}
		if v.err == nil || v.err.Code == "rejected" {
			break
		}
	}
	if v.err != nil && n.continues {
		return verdict{value: object("error", object("code", jsontext.Of(v.err.Code), "message", jsontext.Of(v.err.Message))), end: v.end}
	}
	v.skipped = false
	return v
}

func (n *node) attempt(path string, in scope, start time.Duration) verdict {
	duration, unlucky := fortune(path, start)
	switch n.kind {
	case "set":
		return verdict{value: in[n.reads], end: start}
	case "sleep":
		return verdict{value: "null", end: start + n.delay}
	case "tool":
		if unlucky {
			return fails("tool_failed", "unlucky", path, start+duration)
		}
		return verdict{value: echo(object("v", in[n.reads])), end: start + duration}
	case "approval":
		if unlucky {
			return fails("rejected", "rejected by me", path, start+duration)
		}
		return verdict{value: object("approved", "true", "approver", `"me"`, "comment", `""`, "data", "null"), end: start + duration}
	case "sequence":
		return evaluateList(n.lists[0], path+".", in, start)
	case "parallel":
		return n.parallel(path, in, start)
	case "branch":
		if i := slices.IndexFunc(n.cases, in.holds); i >= 0 {
			return evaluateList(n.lists[i], path+".", in, start)
		}
		return verdict{value: "null", end: start}
	case "loop":
		return n.loop(path, in, start)
	default:
		return n.each(path, in, start)
	}
}

// first returns the earliest of the verdicts that pass a test, or nil.
func first(verdicts []verdict, test func(verdict) bool) *verdict {
	var found *verdict
	for i, v := range verdicts {
		if test(v) && (found == nil || v.end < found.end) {
			found = &verdicts[i]
		}
	}
	return found
}

func isFailure(v verdict) bool { return v.err != nil }

func latest(start time.Duration, verdicts []verdict) time.Duration {
	for _, v := range verdicts {
		start = max(start, v.end)
	}
	return start
}

func evaluateList(nodes []*node, prefix string, in scope, start time.Duration) verdict {
	const never = 1000 * time.Hour
	verdicts := make([]verdict, len(nodes))
	for i, n := range nodes {
		ready := start
		for _, needed := range n.needs {
			if ready = max(ready, verdicts[needed].end); isFailure(verdicts[needed]) {
				ready = never
			}
		}
		if verdicts[i] = (verdict{end: never}); ready < never {
			verdicts[i] = n.evaluate(prefix, in, ready)
			in = in.with("steps."+n.id, verdicts[i].value)
		}
	}
	if failed := first(verdicts, isFailure); failed != nil {
		return *failed
	}
	return verdict{value: verdicts[len(nodes)-1].value, end: latest(start, verdicts)}
}

func (n *node) parallel(path string, in scope, start time.Duration) verdict {
	var verdicts []verdict
	var pairs []string
	for _, child := range n.lists[0] {
		v := child.evaluate(path+".", in, start)
		switch {
		case n.strategy == "race":
			v.value = object(child.id, v.value)
		case n.strategy == "all":
			pairs = append(pairs, child.id, v.value)
		case v.err != nil:
			pairs = append(pairs, child.id, object("status", `"failed"`, "error", jsontext.Of(v.err)))
		default:
			pairs = append(pairs, child.id, object("status", `"completed"`, "output", v.value))
		}
		verdicts = append(verdicts, v)
	}
	decides := map[string]func(verdict) bool{"all": isFailure, "race": func(v verdict) bool { return !v.skipped }}[n.strategy]
	if decides != nil && first(verdicts, decides) != nil {
		return *first(verdicts, decides)
	}
	return verdict{value: object(pairs...), end: latest(start, verdicts)}
}

func (n *node) loop(path string, in scope, start time.Duration) verdict {
	passes, reason := n.count, n.strategy
	if reason == "until" {
		passes++
	}
	if reason != "times" && passes > mostPasses {
		passes, reason = mostPasses, "max"
	}
	results, last := []string{}, verdict{value: "null", end: start}
	for index := range passes {
		if index > 0 {
			last.end += n.delay
		}
		pass := in.with("pass.index", strconv.Itoa(index)).with("pass.previous", last.value)
		if last = evaluateList(n.lists[0], fmt.Sprintf("%s[%d].", path, index), pass, last.end); last.err != nil {
			return last
		}
		results = append(results, last.value)
	}
	value := object("iterations", strconv.Itoa(passes), "exit_reason", jsontext.Of(reason), "last", last.value, "results", jsontext.Array(results...))
	return verdict{value: value, end: last.end}
}

func (n *node) each(path string, in scope, start time.Duration) verdict {
	lanes := slices.Repeat([]time.Duration{start}, n.concurrency)
	var verdicts []verdict
	var values []string
	for index := range n.count {
		lane := slices.Index(lanes, slices.Min(lanes))
		item := in.with("item", strconv.Itoa(10*index)).with("index", strconv.Itoa(index))
		v := evaluateList(n.lists[0], fmt.Sprintf("%s[%d].", path, index), item, lanes[lane])
		if v.err != nil {
			v.value = object("error", jsontext.Of(v.err))
		}
		lanes[lane], verdicts, values = v.end, append(verdicts, v), append(values, v.value)
	}
	end := latest(start, verdicts)
	failures := slices.DeleteFunc(verdicts, func(v verdict) bool { return v.err == nil })
	if slices.SortFunc(failures, func(a, b verdict) int { return int(a.end - b.end) }); len(failures) > n.tolerate {
		return failures[n.tolerate]
	}
	return verdict{value: jsontext.Array(values...), end: end}
}
