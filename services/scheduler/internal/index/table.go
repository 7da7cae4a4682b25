package index

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"

	_ "modernc.org/sqlite" // The driver of database/sql.
)

// layout is part of a table's identity, so changing the schema only takes changing this.
const layout = "5"

// A run's origin is the stream sequence of its first commit, and times are in nanoseconds. Every
// index ends in the rowid, so each gives its runs in the order of a listing.
const schema = `
CREATE TABLE IF NOT EXISTS checkpoint (identity TEXT PRIMARY KEY, position INTEGER NOT NULL);

CREATE TABLE IF NOT EXISTS runs (
	origin   INTEGER PRIMARY KEY,
	tenant   TEXT NOT NULL,
	id       TEXT NOT NULL,
	workflow TEXT NOT NULL,
	status   INTEGER NOT NULL,
	created  INTEGER NOT NULL,
	ended    INTEGER,
	parent   TEXT,
	source   TEXT,
	run      BLOB NOT NULL,
	opening  BLOB,
	closing  BLOB
);
CREATE INDEX IF NOT EXISTS by_id ON runs (id) WHERE closing IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_tenant ON runs (tenant, created);
CREATE INDEX IF NOT EXISTS by_workflow ON runs (tenant, workflow, created);
CREATE INDEX IF NOT EXISTS by_status ON runs (tenant, status, created);
CREATE INDEX IF NOT EXISTS by_workflow_status ON runs (tenant, workflow, status, created);
CREATE INDEX IF NOT EXISTS by_parent ON runs (tenant, parent, created) WHERE parent IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_source ON runs (tenant, source, created) WHERE source IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_end ON runs (ended) WHERE ended IS NOT NULL AND parent IS NULL;

CREATE TABLE IF NOT EXISTS metadata (origin INTEGER PRIMARY KEY, object TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS pairs (
	origin  INTEGER NOT NULL,
	digest  BLOB NOT NULL, -- of the tenant, a key of the metadata and its value
	created INTEGER NOT NULL,
	PRIMARY KEY (origin, digest)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_pair ON pairs (digest, created, origin);

-- Only where each pending approval is in the journal, because its payload can be large.
CREATE TABLE IF NOT EXISTS approvals (
	origin   INTEGER NOT NULL,
	id       TEXT NOT NULL,
	tenant   TEXT NOT NULL,
	run      TEXT NOT NULL,
	root     TEXT NOT NULL, -- the run itself, when it is at the top
	sequence INTEGER NOT NULL,
	seq      INTEGER NOT NULL,
	PRIMARY KEY (origin, id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS approvals_by_tenant ON approvals (tenant, sequence, seq);
CREATE INDEX IF NOT EXISTS approvals_by_root ON approvals (tenant, root, sequence, seq);

CREATE TABLE IF NOT EXISTS files (origin INTEGER NOT NULL, id TEXT NOT NULL, PRIMARY KEY (origin, id)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_file ON files (id);

CREATE TABLE IF NOT EXISTS tombstones (
	origin   INTEGER PRIMARY KEY,
	tenant   TEXT NOT NULL,
	run      TEXT NOT NULL,
	sequence INTEGER NOT NULL,
	erased   INTEGER
);
CREATE INDEX IF NOT EXISTS by_erasure ON tombstones (erased);`

// tables are those that hold anything of runs.
var tables = []string{"runs", "metadata", "pairs", "approvals", "files", "tombstones"}

// table is the SQLite file.
type table struct {
	db       *sql.DB
	identity string
}

// statement is one change to the table.
type statement struct {
	sql  string
	args []any
}

func change(sql string, args ...any) statement {
	return statement{sql, args}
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

// write makes the changes together with the position that they bring the table to.
func (t *table) write(ctx context.Context, changes []statement, position uint64) error {
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	prepared := map[string]*sql.Stmt{}
	for _, s := range append(changes, change(`REPLACE INTO checkpoint VALUES (?, ?)`, t.identity, position)) {
		if prepared[s.sql] == nil {
			if prepared[s.sql], err = tx.PrepareContext(ctx, s.sql); err != nil {
				return err
			}
		}
		if _, err := prepared[s.sql].ExecContext(ctx, s.args...); err != nil {
			return err
		}
	}
	return tx.Commit()
}
