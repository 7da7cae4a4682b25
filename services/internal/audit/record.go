// Package audit writes a run's record as a file, and checks one with nothing but the mesh's public key.
//
// Two signatures hold it together. The seal was made when the run ended, and covers the hash chain of
// all that happened. Each line is also signed when it is exported, which covers what redaction left
// of an event, and lets a check name the very line that was changed.
package audit

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// format names the layout of a line. A reader refuses any other.
const format = "runmesh.record.v1"

// line is one commit of a record.
type line struct {
	// Commit is signed as compact text, so it is read in two stages.
	Commit    json.RawMessage `json:"commit"`
	Signature []byte          `json:"signature"`
}

// UnmarshalJSON takes no other members, and neither of the two twice or in another case. They are
// outside the signature, and another reader might pick one that this one had passed over.
func (l *line) UnmarshalJSON(text []byte) error {
	members, err := jsontext.Members(string(text))
	if err != nil {
		return err
	}
	slices.SortFunc(members, func(a, b jsontext.Member) int { return strings.Compare(a.Key, b.Key) })
	if len(members) != 2 || members[0].Key != "commit" || members[1].Key != "signature" {
		return errors.New(`it must have the members "commit" and "signature", once each, and no other`)
	}
	l.Commit = json.RawMessage(members[0].Value)
	return json.Unmarshal([]byte(members[1].Value), &l.Signature)
}

type commit struct {
	Format string `json:"format"`
	// Mesh is the DID of the signer, which a reader is not to take on trust.
	Mesh   string `json:"mesh"`
	Tenant string `json:"tenant"`
	Run    string `json:"run"`
	// Number counts from 1, and Last is set in the file's last line.
	Number int  `json:"number"`
	Last   bool `json:"last"`

	JournalFormat uint32  `json:"journalFormat"`
	FirstSeq      int64   `json:"firstSeq"`
	Previous      digest  `json:"previous"`
	Summary       digest  `json:"summary"`
	Events        []entry `json:"events"`
	Hash          digest  `json:"hash"`
	// Seal is in the last commit of a run that has ended.
	Seal []byte `json:"seal,omitempty"`
}

// entry is one event.
type entry struct {
	// Event is as the REST API shows it.
	Event json.RawMessage `json:"event"`
	// Salt and Bytes give its digest. A redacted event has the Digest alone.
	Salt   digest `json:"salt,omitempty"`
	Bytes  []byte `json:"bytes,omitempty"`
	Digest digest `json:"digest,omitempty"`
	// Lineage comes with an agent.spawned.
	Lineage string `json:"lineage,omitempty"`
}

// digest is written in hex.
type digest []byte

func (d digest) MarshalText() ([]byte, error) {
	return hex.AppendEncode(nil, d), nil
}

func (d *digest) UnmarshalText(text []byte) (err error) {
	*d, err = hex.AppendDecode(nil, text)
	return err
}
