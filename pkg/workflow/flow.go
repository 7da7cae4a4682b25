package workflow

import "time"

// Sequence runs a list of steps, and gives the last one's output.
type Sequence struct {
	Steps []Step `key:"sequence,always"`
}

// Parallel runs steps at the same time, and gives their outputs by id.
type Parallel struct {
	Steps []Step `key:"parallel,always"`
	// Strategy is "all", the default, "race" or "all_settled".
	Strategy string `key:"strategy"`
}

// Branch runs the first case that matches, and gives its output, or null.
type Branch struct {
	Cases []Case `key:"branch,always"`
}

// Case is one way through a [Branch].
type Case struct {
	// The case matches when When is true and Unless is false. With neither, it always does.
	When   Condition `key:"when"`
	Unless Condition
	Steps  []Step `key:"do,always"`
}

// Loop repeats steps, which can read `pass`, and gives {iterations, exit_reason, last, results}. It has
// one of While, Until and Times.
type Loop struct {
	// While is tested before each pass, and Until after it.
	While Condition `key:"loop.while"`
	Until Condition `key:"loop.until"`
	// Times is a number or an expression.
	Times any `key:"loop.times"`
	// Max is the most passes of While and Until, by default 10. Reaching it is no failure.
	Max int `key:"loop.max"`
	// Delay is the pause between passes.
	Delay time.Duration `key:"loop.delay"`
	Steps []Step        `key:"do,always"`
}

// Map runs steps for each item of a list, and gives their outputs in order. They can read `item` and `index`.
type Map struct {
	// Over is a list or an expression.
	Over any `key:"map,always"`
	// Concurrency is how many items run at once, by default 10.
	Concurrency int `key:"concurrency"`
	// Tolerate is how many may fail, each giving {error}.
	Tolerate int    `key:"tolerate"`
	Steps    []Step `key:"do,always"`
}
