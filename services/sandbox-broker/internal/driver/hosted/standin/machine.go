package standin

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Machine is what a vendor knows of a sandbox.
type Machine struct {
	// ID is E2B's id or Vercel's name.
	ID, Image string
	Tags      map[string]string
	// Network is the policy as it was last sent.
	Network  json.RawMessage
	CPUs     int
	Deadline time.Time
	Running  bool

	files driver.ID
	box   driver.Sandbox
	// keep says whether its files outlast its deadline.
	keep bool
	// session is new at each boot.
	session   string
	booted    time.Time
	processes map[string]*process
	// lifetime and current are how long Vercel would start it for, and from what.
	lifetime time.Duration
	current  *snapshot
}

type snapshot struct {
	id, machine, method string
	deleted             bool
	archive             []byte
}

func newID() string {
	return strings.ToLower(rand.Text())
}

// Machines returns the sandboxes that exist.
func (s *Server) Machines() []Machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []Machine
	for _, m := range s.machines {
		all = append(all, *m)
	}
	return all
}

// Snapshots counts those that exist.
func (s *Server) Snapshots() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.snapshots), func(each *snapshot) bool { return each.deleted }))
}

// Expire acts as if every deadline had passed.
func (s *Server) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range slices.Clone(s.machines) {
		if m.stop(); !m.keep {
			s.delete(m)
		}
	}
}

func (s *Server) machine(id string) *Machine {
	for _, m := range s.machines {
		if m.ID == id {
			return m
		}
	}
	return nil
}

func (s *Server) snapshot(id string) *snapshot {
	for _, each := range s.snapshots {
		if each.id == id && !each.deleted {
			return each
		}
	}
	return nil
}

// create starts a machine with a snapshot's files, unless that is nil.
func (s *Server) create(m *Machine, from *snapshot, lifetime time.Duration) {
	m.files = driver.ID{Tenant: "vendor", Name: newID()}
	s.machines = append(s.machines, m)
	s.boot(m, s.native.Create, lifetime)
	if s.Image != "" {
		s.run(m, s.Image, nil, io.Discard)
	}
	if from != nil {
		s.run(m, "tar -C / -xpf -", bytes.NewReader(from.archive), io.Discard)
	}
}

func (s *Server) boot(m *Machine, start func(context.Context, driver.ID, driver.Spec) (driver.Sandbox, error), lifetime time.Duration) {
	box, err := start(context.Background(), m.files, driver.Spec{})
	if !assert.NoError(s.t, err) {
		panic(http.ErrAbortHandler)
	}
	m.box, m.Running, m.session, m.processes = box, true, newID(), map[string]*process{}
	m.booted = time.Now()
	m.Deadline = m.booted.Add(lifetime)
}

func (m *Machine) stop() {
	if m.Running {
		m.box.Stop()
		m.Running = false
	}
}

func (s *Server) delete(m *Machine) {
	m.stop()
	assert.NoError(s.t, s.native.Destroy(context.Background(), m.files))
	s.machines = slices.DeleteFunc(s.machines, func(each *Machine) bool { return each == m })
}

// save copies the folders that a native sandbox may write.
func (s *Server) save(m *Machine) *snapshot {
	var archive bytes.Buffer
	s.run(m, "tar -C / -cf - workspace home tmp var", nil, &archive)
	saved := &snapshot{id: newID(), machine: m.ID, method: "manual", archive: archive.Bytes()}
	s.snapshots = append(s.snapshots, saved)
	return saved
}

func (s *Server) run(m *Machine, script string, stdin io.Reader, stdout io.Writer) {
	var stderr strings.Builder
	exit, err := m.box.Exec(context.Background(), driver.Command{Interpreter: []string{"sh"}, Script: script, Dir: "/", Stdin: stdin, Stdout: stdout, Stderr: &stderr})
	assert.NoError(s.t, err)
	assert.Zero(s.t, exit.Code, stderr.String())
}
