package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"

	"google.golang.org/protobuf/proto"
	_ "modernc.org/sqlite" // The driver of database/sql.

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
)

// layout is part of a table's identity, so changing the schema only takes changing this.
const layout = "1"

const schema = `
CREATE TABLE IF NOT EXISTS checkpoint (identity TEXT PRIMARY KEY, position INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS runs (
	origin   INTEGER PRIMARY KEY, -- the stream sequence of the run's first commit
	tenant   TEXT NOT NULL,
	workflow TEXT NOT NULL,
	status   INTEGER NOT NULL,
	run      BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS by_tenant ON runs (tenant, origin);
CREATE INDEX IF NOT EXISTS by_workflow ON runs (tenant, workflow, origin);
CREATE INDEX IF NOT EXISTS by_status ON runs (tenant, status, origin);`

// table is the SQLite file.
type table struct {
	db       *sql.DB
	identity string
}

// openTable returns the table and the journal position up to which it is filled. A file that is
// damaged, or that was made from another journal, is replaced by an empty one.
func openTable(ctx context.Context, path, journalID string, journalEnd uint64) (*table, uint64, error) {
	t := &table{identity: layout + "/" + journalID}
	if position, err := t.open(ctx, path); err == nil && position > 0 && position <= journalEnd {
		return t, position, nil
	}
	if t.db != nil {
		_ = t.db.Close()
	}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, 0, err
		}
	}
	if _, err := t.open(ctx, path); err != nil {
		return nil, 0, fmt.Errorf("creating the index %s: %w", path, err)
	}
	return t, 0, nil
}

func (t *table) open(ctx context.Context, path string) (position uint64, err error) {
	source := url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: "_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=busy_timeout(5000)"}
	if t.db, err = sql.Open("sqlite", source.String()); err != nil {
		return 0, err
	}
	t.db.SetMaxOpenConns(4)
	if _, err := t.db.ExecContext(ctx, schema); err != nil {
		return 0, err
	}
	err = t.db.QueryRowContext(ctx, `SELECT coalesce(max(position), 0) FROM checkpoint WHERE identity = ?`, t.identity).Scan(&position)
	return position, err
}

// write stores the runs of these commits together with the position that they bring the table to.
func (t *table) write(ctx context.Context, commits map[uint64]*journal.Commit, position uint64) error {
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for origin, commit := range commits {
		run, err := proto.Marshal(commit.GetRun())
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `REPLACE INTO runs VALUES (?, ?, ?, ?, ?)`,
			origin, commit.GetTenant(), commit.GetRun().GetWorkflow(), int32(commit.GetRun().GetStatus()), run); err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, `REPLACE INTO checkpoint VALUES (?, ?)`, t.identity, position); err != nil {
		return err
	}
	return tx.Commit()
}

func (t *table) page(ctx context.Context, query Query) (Page, error) {
	where, args := `tenant = ? AND origin < ?`, []any{query.Tenant, int64(math.MaxInt64)}
	if query.Before > 0 {
		args[1] = query.Before
	}
	if query.Workflow != "" {
		where, args = where+` AND workflow = ?`, append(args, query.Workflow)
	}
	if query.Status != runv1.RunStatus_RUN_STATUS_UNSPECIFIED {
		where, args = where+` AND status = ?`, append(args, int32(query.Status))
	}
	rows, err := t.db.QueryContext(ctx, `SELECT origin, run FROM runs WHERE `+where+` ORDER BY origin DESC LIMIT ?`, append(args, query.Size+1)...)
	if err != nil {
		return Page{}, err
	}
	defer rows.Close()

	var page Page
	var origin int64
	for rows.Next() {
		if len(page.Runs) == query.Size {
			page.Next = origin
			break
		}
		var data []byte
		run := &runv1.Run{}
		if err := errors.Join(rows.Scan(&origin, &data), proto.Unmarshal(data, run)); err != nil {
			return Page{}, err
		}
		page.Runs = append(page.Runs, run)
	}
	return page, rows.Err()
}
