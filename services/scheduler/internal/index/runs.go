package index

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
)

// pageBytes is the size past which a page takes no more.
const pageBytes = 1 << 20

// Query selects one page of a tenant's runs. Its zero fields select all.
type Query struct {
	Tenant, Workflow, Parent, Source string
	Status                           runv1.RunStatus
	// From and Until bound the time of a run's start. Until is outside the range.
	From, Until *time.Time
	// Metadata has the KEY=VALUE pairs that a run must all have.
	Metadata []string
	Size     int
	After    Key
}

// latest is what the table lacks of one run.
type latest struct {
	tenant string
	run    *runv1.Run
	// metadata is nil while it has not changed.
	metadata         *corev1.Json
	opening, closing []byte
}

func (l *latest) take(commit *journal.Commit, opening, closing []byte) {
	l.tenant, l.run, l.closing = commit.GetTenant(), commit.GetRun(), closing
	if opening != nil {
		l.opening = opening
	}
	if l.run.GetMetadata() != nil {
		// A search by a hidden value would confirm a guess at it.
		l.run = proto.CloneOf(l.run)
		l.metadata, l.run.Metadata = redact.New(l.run.GetRedaction()).Metadata(l.run.GetMetadata()), nil
	}
}

func (l *latest) changes(origin uint64) ([]statement, error) {
	summary, err := proto.Marshal(l.run)
	if err != nil {
		return nil, err
	}
	created := l.run.GetCreateTime().AsTime().UnixNano()
	ended := sql.Null[int64]{V: l.run.GetEndTime().AsTime().UnixNano(), Valid: l.run.GetEndTime() != nil}
	changes := []statement{change(`INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, ''), nullif(?, ''), ?, ?, ?)
		ON CONFLICT DO UPDATE SET status = excluded.status, ended = excluded.ended, run = excluded.run, closing = excluded.closing`,
		origin, l.tenant, l.run.GetId(), l.run.GetWorkflow(), int32(l.run.GetStatus()), created, ended, l.run.GetParentRunId(), l.run.GetSource().GetRunId(),
		summary, l.opening, l.closing)}
	if l.metadata == nil {
		return changes, nil
	}
	changes = append(changes,
		change(`REPLACE INTO metadata VALUES (?, ?)`, origin, l.metadata.GetText()),
		change(`DELETE FROM pairs WHERE origin = ?`, origin))
	for _, pair := range pairsOf(l.metadata.GetText()) {
		changes = append(changes, change(`REPLACE INTO pairs VALUES (?, ?, ?)`, origin, pairDigest(l.tenant, pair), created))
	}
	return changes, nil
}

// pairsOf writes each member of an object as KEY=VALUE, with any value but a string as JSON text.
func pairsOf(object string) []string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal([]byte(object), &members)
	pairs := make([]string, 0, len(members))
	for key, value := range members {
		text := string(value)
		_ = json.Unmarshal(value, &text)
		pairs = append(pairs, key+"="+text)
	}
	return pairs
}

func pairDigest(tenant, pair string) []byte {
	digest := sha256.Sum256([]byte(tenant + "." + pair))
	return digest[:16]
}

// List returns runs, newest first, and the key of the next page. It reflects every commit made
// before the call.
func (x *Index) List(ctx context.Context, query Query) (page []*runv1.Run, next Key, err error) {
	if err := x.catchUp(ctx); err != nil {
		return nil, Key{}, err
	}
	text, args := query.sql()
	rows, err := x.table.db.QueryContext(ctx, text, args...)
	if err != nil {
		return nil, Key{}, err
	}
	defer rows.Close()
	var last Key
	for size := 0; rows.Next(); {
		if len(page) == query.Size || size >= pageBytes {
			return page, last, nil
		}
		var summary []byte
		var metadata sql.NullString
		run := &runv1.Run{}
		if err := errors.Join(rows.Scan(&last.major, &last.minor, &summary, &metadata), proto.Unmarshal(summary, run)); err != nil {
			return nil, Key{}, err
		}
		if metadata.Valid {
			run.Metadata = &corev1.Json{Text: metadata.String}
		}
		page, size = append(page, run), size+len(summary)+len(metadata.String)
	}
	return page, Key{}, rows.Err()
}

func (q Query) sql() (string, []any) {
	where := conditions{}
	where.add(`runs.tenant = ?`, q.Tenant)
	// The listing walks one index in order and tests the other filters on each of its runs.
	from, walked, pairs := `runs`, `runs`, q.Metadata
	switch {
	case q.Parent != "":
		from = `runs INDEXED BY by_parent`
		where.add(`parent = ?`, q.Parent)
	case q.Source != "":
		from = `runs INDEXED BY by_source`
	case len(pairs) > 0:
		from, walked, pairs = `pairs INDEXED BY by_pair CROSS JOIN runs ON runs.origin = pairs.origin`, `pairs`, pairs[1:]
		where.add(`pairs.digest = ?`, pairDigest(q.Tenant, q.Metadata[0]))
	}
	for _, pair := range pairs {
		where.add(`EXISTS (SELECT 1 FROM pairs AS other WHERE other.origin = runs.origin AND other.digest = ?)`, pairDigest(q.Tenant, pair))
	}
	if q.Source != "" {
		where.add(`source = ?`, q.Source)
	}
	if q.Workflow != "" {
		where.add(`workflow = ?`, q.Workflow)
	}
	if q.Status != runv1.RunStatus_RUN_STATUS_UNSPECIFIED {
		where.add(`status = ?`, int32(q.Status))
	}
	created, origin := walked+`.created`, walked+`.origin`
	if q.From != nil {
		where.add(created+` >= ?`, nanoseconds(*q.From))
	}
	// One upper bound, so that the walk starts at the nearer of the two.
	before := Key{math.MaxInt64, 0}
	if q.Until != nil {
		before.major = nanoseconds(*q.Until)
	}
	if q.After != (Key{}) && q.After.major < before.major {
		before = q.After
	}
	where.add(`(`+created+`, `+origin+`) < (?, ?)`, before.major, before.minor)
	return `SELECT runs.created, runs.origin, run, object FROM ` + from + ` LEFT JOIN metadata ON metadata.origin = runs.origin
		WHERE ` + where.String() + ` ORDER BY ` + created + ` DESC, ` + origin + ` DESC LIMIT ?`, append(where.args, q.Size+1)
}

// nanoseconds is UnixNano, but saturates for a time that is centuries away.
func nanoseconds(at time.Time) int64 {
	return int64(at.Sub(time.Unix(0, 0)))
}

// conditions is a WHERE clause.
type conditions struct {
	terms []string
	args  []any
}

func (c *conditions) add(term string, args ...any) {
	c.terms, c.args = append(c.terms, term), append(c.args, args...)
}

func (c *conditions) String() string {
	return strings.Join(c.terms, " AND ")
}
