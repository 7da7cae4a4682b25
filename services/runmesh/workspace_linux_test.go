package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

// syncer is a user with a server, and a project in the folder app.
type syncer struct {
	*user
	mesh *client.Client
	// grpc and rest are its addresses.
	grpc, rest string
}

func newSyncer(t *testing.T) syncer {
	u := newUser(t)
	u.configure("")
	args, mesh := dev(u)
	rest := reserve(t)
	u.start(append(args, "--http", rest)...).await("is ready")
	u.write("app/.gitignore", "node_modules/\n*.log\n")
	u.write("app/main.txt", "1\n2\n3\n4\n5\n")
	return syncer{u, mesh, args[2], rest}
}

// sync runs a script on the project, and returns the run's id too.
func (s syncer) sync(code int, script string, flags ...string) (result, string) {
	s.t.Helper()
	s.write("w.yaml", "name: w\nsteps: [{id: work, run: "+strconv.Quote(script)+"}]\noutput: ${{ steps.work.stdout }}\n")
	return s.follow(code, append([]string{"run", "w.yaml", "--workspace", "app"}, flags...)...)
}

func (s syncer) follow(code int, args ...string) (result, string) {
	s.t.Helper()
	ran := s.runmesh(code, args...)
	return ran, regexp.MustCompile(`run_\w+`).FindString(ran.stderr)
}

func TestAWorkspaceGoesInAndItsChangesComeBackOnRequest(t *testing.T) {
	s := newSyncer(t)
	for _, name := range []string{"old", "secret.log", "big/data", ".git/HEAD", "own/.gitignore"} {
		s.write("app/"+name, "*\n")
	}
	s.write("app/.git/info/exclude", "mine\n")
	ran, id := s.sync(0, `find . -type f | sort | xargs echo; rm old; echo 6 >> main.txt; printf '\0\1' > image
		mkdir -p .git big node_modules/x fresh/cache; echo cache > fresh/.gitignore; touch .git/hook big/new a.log mine own/new fresh/cache/x
		seq 2100 | (cd node_modules/x; xargs touch); ln -s main.txt zlink`, "--exclude", "big")
	assert.Equal(t, `"./.gitignore ./main.txt ./old\n"`+"\n", ran.stdout)
	assert.Contains(t, ran.stderr, "sent app: 3 files · 32 B · left out .git/, big/, own/.gitignore, secret.log\n")
	assert.Contains(t, ran.stderr, `workspace: 3 created · 1 changed · 1 deleted · left out .git/, a.log, big/, fresh/cache/, mine, node_modules/, and 1 more
  created  fresh/.gitignore  +1 -0
  created  image             binary, 2 B
  changed  main.txt          +1 -0
  deleted  old
  created  zlink             link to main.txt
To see the patch, and to apply it:
  runmesh runs patch `+id+`
  runmesh runs apply `+id+" app\n")
	assert.FileExists(t, filepath.Join(s.dir, "app/old"))
	assert.Regexp(t, `(?s)^diff --git a/main.txt b/main.txt\n.*\n 5\n\+6\n$`, s.runmesh(0, "runs", "patch", id, "--exclude", "*", "--include", "main.txt").stdout)
	assert.Contains(t, s.runmesh(0, "runs", "patch", id, "--summary", "--include", "node_modules").stdout, "2103 created")
	assert.Contains(t, s.runmesh(2, "runs", "patch", id, "--workspace-limit", "10").stderr, "12 B  main.txt")

	s.write("app/main.txt", "one\n2\n3\n4\n5\n")
	s.write("app/old", "still needed")
	assert.Contains(t, s.runmesh(1, "runs", "apply", id, "app").stderr, "old: the run deleted it, and it has been changed here")
	assert.NoFileExists(t, filepath.Join(s.dir, "app/image"))
	assert.Contains(t, s.runmesh(0, "runs", "apply", id, "app", "--exclude", "old").stdout, "applied 4 changes to app · 1 merged with your edits")
	assert.Equal(t, []string{"one\n2\n3\n4\n5\n6\n", "\x00\x01", "still needed"}, []string{s.read("app/zlink"), s.read("app/image"), s.read("app/old")})
}

func TestAWorkspaceLastsThroughFailuresRetriesForksAndDeletion(t *testing.T) {
	s := newSyncer(t)
	const steps = "name: w\nsteps:\n- {id: first, run: echo first > first}\n- {id: second, run: 'echo $WORD > second; test $WORD', env: {WORD: '${{ input.word }}'}}\n"
	s.write("w.yaml", steps)
	failed, id := s.follow(1, "run", "w.yaml", "--workspace", "app", "--input", `{"word": ""}`, "--apply", "--patch", "failed.patch")
	assert.Contains(t, failed.stderr, "Nothing was applied, because the run did not complete")
	assert.Regexp(t, `(?s)\[_workspace\].*\[first\]`, failed.stderr)
	assert.Empty(t, failed.stdout)
	assert.Contains(t, s.read("failed.patch"), "+++ b/second")
	assert.Equal(t, s.read("failed.patch"), s.runmesh(0, "runs", "patch", id).stdout)
	assert.NoFileExists(t, filepath.Join(s.dir, "app/first"))

	s.write("mended.yaml", "name: w\nsteps:\n- {id: first, run: echo first > first}\n- {id: second, run: cp main.txt third}\n")
	retried, _ := s.follow(0, "runs", "retry", id, "--workflow", "mended.yaml")
	assert.Regexp(t, `created  third +\+5 -0`, retried.stderr)
	assert.NotContains(t, retried.stdout, "_workspace")
	again, _ := s.follow(0, "runs", "fork", id, "--step", "_workspace", "--input", `{"word": "again"}`)
	assert.Contains(t, again.stderr, "workspace: 2 created\n")

	_, fork := s.follow(0, "runs", "fork", id, "--step", "second", "--input", `{"word": "forked"}`)
	s.runmesh(0, "runs", "delete", id)
	s.runmesh(3, "runs", "patch", id)
	s.runmesh(0, "runs", "apply", fork, "app")
	assert.Equal(t, "first\nforked\n", s.read("app/first")+s.read("app/second"))

	_, id = s.follow(0, "run", "w.yaml", "--workspace", "app", "--input", `{"word": "last"}`)
	s.runmesh(0, "runs", "record", id)
	assert.Contains(t, s.runmesh(0, "test", "--workflow", "w.yaml").stdout, "1 passed")
	for started, err := range s.mesh.Events(t.Context(), id, client.EventsOptions{}) {
		require.NoError(t, err)
		s.runmesh(0, "runs", "delete", id)
		_, err = s.mesh.Download(t.Context(), started.GetRunStarted().GetWorkspace().GetId(), io.Discard)
		assert.Equal(t, codes.NotFound, status.Code(err), "the archive goes with its run")
		break
	}
}

func TestAWorkspaceLiesOverASnapshot(t *testing.T) {
	s := newSyncer(t)
	s.write("env.yaml", "name: env\nsteps: [{id: install, run: 'mkdir node_modules; for f in node_modules/lib main.txt lock cache; do echo env > $f; done'}]\n")
	s.runmesh(0, "register", "--build", "env.yaml")
	s.write("w.yaml", `{name: w, sandbox: {from: env}, steps: [{id: work, run: "cat node_modules/lib main.txt > both; echo more | tee -a node_modules/lib lock; rm cache"}]}`)
	assert.Contains(t, s.runmesh(0, "run", "w.yaml", "--workspace", "app", "--apply").stderr, "workspace: 2 created · left out node_modules/\n")
	assert.Equal(t, []string{"env\n1\n2\n3\n4\n5\n", "env\nmore\n"}, []string{s.read("app/both"), s.read("app/lock")})
}

func TestAWorkspaceIsRefusedBeforeItsRun(t *testing.T) {
	s := newSyncer(t)
	s.write("w.yaml", "{name: w, sandbox: {checkpoints: false}, steps: [{id: work, run: cat main.txt > copy}]}")
	s.write("hosted.yaml", "{name: hosted, sandbox: {provider: docker}, steps: [{id: work, run: 'true'}]}")
	for why, args := range map[string][]string{
		"--apply needs a folder":     {"w.yaml", "--apply"},
		"--workspace needs a folder": {"w.yaml", "--workspace", ""},
		"not a directory":            {"w.yaml", "--workspace", "w.yaml"},
		"is not a pattern":           {"w.yaml", "--workspace", "app", "--exclude", "[a"},
		"20 B  .gitignore":           {"w.yaml", "--workspace", "app", "--workspace-limit", "8"},
		"w.yaml is there already":    {"w.yaml", "--workspace", "app", "--patch", "w.yaml"},
		"cannot be written":          {"w.yaml", "--workspace", "app", "--patch", "no/folder"},
		"a mesh's data folder":       {"w.yaml", "--workspace", s.data()},
		"has `checkpoints: false`":   {"w.yaml", "--workspace", "app", "--apply"},
		"docker takes none":          {"hosted.yaml", "--workspace", "app", "--patch", "p"},
	} {
		assert.Contains(t, s.runmesh(2, append([]string{"run"}, args...)...).stderr, why)
	}
	assert.NotContains(t, s.runmesh(0, "runs", "list").stdout, "run_")

	ran, id := s.follow(0, "run", "w.yaml", "--workspace", "app")
	assert.Contains(t, ran.stderr, "! the workspace's changes cannot come back")
	assert.Contains(t, s.runmesh(2, "runs", "patch", id).stderr, "have no checkpoint")
	_, id = s.follow(1, "run", "w.yaml")
	assert.Contains(t, s.runmesh(2, "runs", "patch", id).stderr, "was given no workspace")
}

func TestAnEmptyWorkspaceKeepsTheDataFolderToItself(t *testing.T) {
	u := newUser(t)
	u.write("runmesh.yaml", anyMachine)
	u.write("w.yaml", "{name: w, steps: [{id: work, run: 'ls -A; echo x >> made'}], output: '${{ steps.work.stdout }}'}")
	require.NoError(t, os.Mkdir(filepath.Join(u.dir, "app"), 0o755))
	for _, listed := range []string{`""`, `"made\n"`} {
		assert.Equal(t, listed+"\n", u.runmesh(0, "run", "w.yaml", "--workspace", "app", "--data", "app/data", "--apply").stdout)
	}
	assert.Equal(t, "x\nx\n", u.read("app/made"))
}

func TestOneFileOfACheckpointIsRead(t *testing.T) {
	s := newSyncer(t)
	_, id := s.sync(0, "seq 100000 > main.txt; touch void; ln -s void link; mkdir folder")
	whole := s.runmesh(0, "runs", "cat", id, "main.txt").stdout
	assert.Len(t, whole, 588895)
	assert.Empty(t, s.runmesh(0, "runs", "cat", id, "/workspace/void").stdout)
	assert.Contains(t, s.runmesh(3, "runs", "cat", id, "main.txt", "--seq", "1").stderr, "no file")
	assert.Contains(t, s.runmesh(2, "runs", "cat", id, "link").stderr, `is a link to "void"`)
	assert.Contains(t, s.runmesh(2, "runs", "cat", id, "folder").stderr, "is a folder")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+s.rest+"/v1/runs/"+id+"/state/files:download?path=main.txt", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+meshtest.Token)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	assert.Equal(t, whole, string(body))
	assert.Equal(t, "attachment; filename=main.txt", reply.Header.Get("Content-Disposition"))

	s.write("hidden.yaml", "{name: hidden, redact: {keys: [card]}, steps: [{id: work, run: touch new}]}")
	_, id = s.follow(0, "run", "hidden.yaml", "--workspace", "app")
	key, err := s.mesh.CreateKey(t.Context(), "developer", keyv1.Role_ROLE_DEVELOPER, client.KeyOptions{})
	require.NoError(t, err)
	s.env = append(s.env, "RUNMESH_ADDR="+s.grpc, "RUNMESH_TOKEN="+key.GetToken())
	for _, args := range [][]string{{"runs", "cat", id, "main.txt"}, {"runs", "patch", id}} {
		assert.Contains(t, s.runmesh(4, args...).stderr, "only an admin")
	}
}

func TestAnotherClientsWorkspaceComesBackAfterACancellation(t *testing.T) {
	s := newSyncer(t)
	archive, err := s.mesh.Upload(t.Context(), "any.tgz", strings.NewReader(s.exec(0, "tar", "-czf", "-", "-C", "app", ".").stdout))
	require.NoError(t, err)
	mustRegister(t, s.mesh, "{name: w, steps: [{id: work, run: rm main.txt; touch a.log}, {id: hold, wait: {event: never}}]}")
	run, err := s.mesh.Start(t.Context(), "w", client.StartOptions{Workspace: archive.GetId()})
	require.NoError(t, err)
	watch := s.start("runs", "watch", run.GetId())
	watch.await(`\[hold\]`)
	assert.Contains(t, s.runmesh(0, "runs", "patch", run.GetId()).stderr, "its changes so far")
	s.runmesh(0, "runs", "cancel", run.GetId())
	assert.Contains(t, watch.end(130), "workspace: 1 deleted · left out a.log\n")
	assert.Empty(t, s.runmesh(0, "runs", "patch", run.GetId(), "--seq", "1").stdout)
}
