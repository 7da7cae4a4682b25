package machine_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the transcripts in testdata with what the machine does now")

// TestTranscripts plays each file of testdata: a workflow, a line of dashes, and then commands,
// each followed by the events that it causes and the effects that are then pending.
//
//	> start INPUT [attachment's name]…
//	> say CALL TEXT                 the model answers
//	> call CALL TOOL=ARGUMENTS…     the model asks for tools
//	> exit CALL CODE "OUT" "ERR"    a command ends
//	> fail CALL lasting|passing|engine|cancelled|budget|after=DURATION|limit=DURATION MESSAGE
//	> crash CALL                    the attempt is gone
//	> return CALL JSON              a tool or a child run answers
//	> tell CALL LINE                a program or a runtime says something; replies are printed
//	> end CALL JSON                 it exits with that result
//	> child CALL                    prints the run that its child retries
//	> assign CALL                   a worker takes it
//	> signal EVENT PAYLOAD [KEY]
//	> approve|reject|revise ID|- WHO [COMMENT] [data=JSON]
//	> steer AGENT|- TEXT
//	> cancel [force], pause, resume
//	> grant [TICKET]                a slot is free
//	> recall                        a conversation is read
//	> release                       it is stored and printed, and its slot given back
//	> wait DURATION
//	> pace DURATION                 so long passes before each later command
//	> show CALL                     prints the request
//	> payer CALL                    prints who pays for it, and a model call's options
//	> spend IN OUT DOLLARS          the next result consumed this, and has a record if a model's
//	> attach NAME…                  the next result has these files
//	> finish LENGTH|REFUSAL         the next answer ends so
//	> fork STEP [JSON]              goes on in a fork; the object has fields of machine.Fork, Input or Model
//	> retry                         goes on in a retry
//	> record                        prints why the run that has ended does not replay, if it does not
//	> edit "OLD" "NEW"              the next fork or retry has the workflow so changed
//	> limits RESULT OUTPUT DEPTH    the next run has these
//
// Without an id or a ticket, a command is for the first that is pending.
// CALL is ID#ATTEMPT, or ID for the first. With >> the events are left out. After every command
// the state must equal the one folded from the journal.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			require.NoError(t, err)
			source, script, _ := strings.Cut(string(want), "----\n")

			p := newPlayer(t, source)
			p.out.WriteString(source + "----\n")
			for line := range strings.Lines(script) {
				if strings.HasPrefix(line, "#") || strings.HasPrefix(line, ">") || line == "\n" {
					p.out.WriteString(line)
				}
				if prompt, command, _ := strings.Cut(strings.TrimSpace(line), " "); prompt == ">" || prompt == ">>" {
					p.quiet = prompt == ">>"
					p.play(command)
				}
			}
			if *rewrite {
				require.NoError(t, os.WriteFile(file, []byte(p.out.String()), 0o644))
				return
			}
			assert.Equal(t, string(want), p.out.String(), "run with -rewrite, and review the diff")
		})
	}
}
