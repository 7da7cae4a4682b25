package main

import (
	"archive/tar"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

const (
	fixAndPush  = "../../examples/fix-and-push"
	npmRegistry = "registry.npmjs.org"
	gitToken    = "token-that-no-sandbox-holds"
)

// startCodingMesh serves the example's folder, with its git server, and has its set-up workflow install each agent.
func startCodingMesh(t *testing.T) (m *runtimeMesh, git *background) {
	packages := os.Getenv("RUNTIME_PACKAGES")
	if packages == "" {
		t.Skip("`make test-runtimes` fetches Claude Code and Codex, and runs this")
	}
	u := newUser(t)
	require.NoError(t, os.CopyFS(u.dir, os.DirFS(fixAndPush)))
	gitServer := user{t: t, dir: u.dir, self: filepath.Join(t.TempDir(), "gitserver"), env: append(os.Environ(), "GIT_TOKEN="+gitToken)}
	meshtest.Build(t, fixAndPush+"/gitserver", gitServer.self)
	git = gitServer.start("-listen", freePort)
	gitAddress := git.await(`serving .* on (\S+)`)

	registry, certificate := serveRegistry(t, packages)
	script, err := filepath.Abs("testdata/runtimes/script.yaml")
	require.NoError(t, err)
	u.write("demo-out/ca.pem", u.read("demo-out/ca.pem")+certificate)
	u.write("runmesh.yaml", strings.NewReplacer(
		`"127.0.0.1:8443"`, fmt.Sprintf(`%q, "%s:443": %q`, gitAddress, npmRegistry, registry),
		"providers:\n", fmt.Sprintf("providers:\n    s: {kind: script, file: %q}\n", script),
	).Replace(u.read("runmesh.yaml")))
	m = startRuntimeMesh(u)

	setup := u.read("setup.yaml")
	codex := regexp.MustCompile(`@openai/codex@[\d.]+\d`).FindString(setup)
	u.write("codex.yaml", regexp.MustCompile(`@anthropic-ai/claude-code@[\d.]+`).ReplaceAllString(strings.ReplaceAll(setup, "coding-agent", "codex-agent"), codex))
	u.runmesh(0, "register", "--build", "setup.yaml", "codex.yaml")
	return m, git
}

// serveRegistry offers a folder's packages to npm, and returns its address and its certificate.
func serveRegistry(t *testing.T, folder string) (address, certificate string) {
	archives, err := filepath.Glob(filepath.Join(folder, "*.tgz"))
	require.NoError(t, err)
	versions := map[string]map[string]any{}
	for _, archive := range archives {
		manifest := manifestOf(t, archive)
		manifest["dist"] = map[string]string{"tarball": "https://" + npmRegistry + "/-/" + filepath.Base(archive)}
		name := fmt.Sprint(manifest["name"])
		if versions[name] == nil {
			versions[name] = map[string]any{}
		}
		versions[name][fmt.Sprint(manifest["version"])] = manifest
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name := r.URL.Path[1:]; versions[name] != nil {
			w.Header().Set("Content-Type", "application/json")
			assert.NoError(t, json.NewEncoder(w).Encode(map[string]any{"name": name, "versions": versions[name]}))
		} else {
			http.ServeFile(w, r, filepath.Join(folder, path.Base(name)))
		}
	}))
	public, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{npmRegistry}, NotAfter: time.Now().Add(time.Hour)}
	template.Subject.CommonName = npmRegistry
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	require.NoError(t, err)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func manifestOf(t *testing.T, archive string) (manifest map[string]any) {
	file, err := os.Open(archive)
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	for entries := tar.NewReader(unzipped); ; {
		entry, err := entries.Next()
		require.NoError(t, err)
		if entry.Name == "package/package.json" {
			require.NoError(t, json.NewDecoder(entries).Decode(&manifest))
			return manifest
		}
	}
}

func runFixAndPush(t *testing.T, m *runtimeMesh, git *background) {
	u := *m.u
	u.t = t
	inRepository := func(args ...string) string {
		return u.exec(0, "git", append([]string{"-C", "demo-out/prices.git"}, args...)...).stdout
	}
	_, err := m.PutSecret(t.Context(), "GIT_TOKEN", gitToken, client.SecretOptions{Hosts: []string{"git.example.test"}})
	require.NoError(t, err)
	// The one change: a search of the sandbox that pushes, and of its processes, which finds nothing.
	u.write("push.yaml", strings.Replace(u.read("push.yaml"), "      git rev-parse HEAD\n",
		"      git rev-parse HEAD\n      ! grep -rqs -D skip 'token-that-no-[s]andbox' /workspace ~ /tmp /run /etc /proc/[0-9]*/environ\n", 1))
	require.Contains(t, u.read("push.yaml"), "! grep")
	u.runmesh(0, "register", "push.yaml")

	run := u.start("run", "workflow.yaml")
	id := run.await(`run (\S+) of fix-and-push started`)
	run.await(`a push needs the token`)
	git.await("refused a push")
	run.await(`Push this to the branch fix\?`)
	run.await(`\+exports.discounted = .*Math.round`)
	approval := run.await(`runmesh approvals approve (\S+)`)
	assert.Equal(t, "* main\n", inRepository("branch"))

	u.runmesh(0, "approvals", "approve", approval)
	output := run.end(0)
	assert.Contains(t, output, `"commit": "`+strings.TrimSpace(inRepository("rev-parse", "fix")))
	assert.Equal(t, "1\t1\tprice.js\n", inRepository("diff", "--numstat", "main", "fix"))
	assert.Contains(t, inRepository("show", "fix:price.js"), "Math.round")
	assert.NotContains(t, u.runmesh(0, "runs", "events", id, "--json").stdout, gitToken)

	latin := u.runmesh(1, "run", "workflow.yaml", "--input", `{"test": "printf 'caf\\351' > menu"}`)
	assert.Contains(t, latin.stderr, "exited with code 1: the change has text that is not UTF-8")
}
