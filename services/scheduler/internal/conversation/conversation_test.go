package conversation

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

var chat = Name{"default", "w", "bot", "a.b *>\n"}

type rig struct {
	*Store
	t *testing.T
}

func newRig(t *testing.T) rig {
	t.Parallel()
	store, err := Open(t.Context(), meshtest.New(t).JetStream)
	require.NoError(t, err)
	return rig{store, t}
}

func history(version int64, text string) machine.History {
	return machine.History{Version: version, Messages: []*modelv1.Message{{Parts: []*modelv1.Part{{Content: &modelv1.Part_Text{Text: text}}}}}}
}

func (r rig) save(version int64, text string) {
	assert.NoError(r.t, r.Save(r.t.Context(), chat, history(version, text)))
}

// read returns the version and the text.
func (r rig) read(name Name) string {
	stored, err := r.Read(r.t.Context(), name)
	assert.NoError(r.t, err)
	text := fmt.Sprint(stored.Version, " ")
	for _, message := range stored.Messages {
		text += message.GetParts()[0].GetText()
	}
	return text
}

func (r rig) messages() int {
	subjects, err := r.subjects(r.t.Context(), ">")
	require.NoError(r.t, err)
	return len(subjects)
}

func TestOnlyTheNextVersionIsStored(t *testing.T) {
	r := newRig(t)
	r.save(2, "early")
	assert.Equal(t, "0 ", r.read(chat))
	r.save(1, "one")
	r.save(1, "repeated")
	assert.Equal(t, "1 one", r.read(chat))
	r.save(2, "two")
	r.save(1, "late")
	assert.Equal(t, "2 two", r.read(chat))

	require.NoError(t, r.Delete(t.Context(), chat))
	r.save(1, "revived")
	r.save(3, "from a step that read version 2")
	assert.Equal(t, "3 ", r.read(chat))
	assert.Equal(t, 1, r.messages(), "only the head")
}

func TestEachPartOfANameCounts(t *testing.T) {
	r := newRig(t)
	r.save(1, "one")
	for _, other := range []Name{
		{"other", "w", "bot", chat.Key}, {"default", "v", "bot", chat.Key}, {"default", "w", "bota", chat.Key[1:]}, {"default", "w", "bot", "a.b"},
	} {
		assert.Equal(t, "0 ", r.read(other))
	}
}

func TestWritersThatRaceLeaveOneWholeHistoryAndNothingElse(t *testing.T) {
	r := newRig(t)
	const size, parts = 3 << 20, 7
	for version := int64(1); version <= 3; version++ {
		var racers sync.WaitGroup
		for _, letter := range []string{"a", "a", "b"} {
			racers.Go(func() { r.save(version, strings.Repeat(letter, size)) })
			racers.Go(func() { r.read(chat) })
		}
		racers.Wait()
		got := r.read(chat)
		assert.Equal(t, fmt.Sprint(version, " "), got[:2])
		assert.Equal(t, size, strings.Count(got, got[2:3]))
		assert.Equal(t, 1+parts, r.messages())
	}
}

func TestWhatADeadWriterLeftGoesOnceItsVersionIsPassed(t *testing.T) {
	r := newRig(t)
	_, err := r.writeParts(t.Context(), chat, history(2, "never finished"))
	require.NoError(t, err)
	r.save(1, "one")
	assert.Equal(t, 3, r.messages(), "it may still be on its way in")
	r.save(2, "two")
	assert.Equal(t, 2, r.messages())
}

func TestADamagedConversationSaysSoAndCanBeDeleted(t *testing.T) {
	r := newRig(t)
	r.save(1, "one")
	require.NoError(t, r.stream.Purge(t.Context(), jetstream.WithPurgeSubject(chat.subject()+".>")))
	_, err := r.Read(t.Context(), chat)
	assert.Equal(t, codes.DataLoss, status.Code(err))
	require.NoError(t, r.Delete(t.Context(), chat))
	assert.Equal(t, "2 ", r.read(chat))
}
