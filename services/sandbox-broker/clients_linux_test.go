package sandboxbroker

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi" //nolint:gosec // Only the old Go versions that it warns of pass on a Proxy header.
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// clientJob is what a user does with one program at api.example.com, which wants a login.
type clientJob struct {
	programs []string
	site     func(*testing.T) http.Handler
	script   string
	// want ends the script's output.
	want string
}

var clientJobs = map[string]clientJob{
	"curl": {[]string{"curl"}, fileSite, `
		seq 300000 > sent
		curl -fsSv -T sent https://api.example.com/file
		curl -fsSv -L -o got https://api.example.com/moved
		cmp sent got
		echo same`, "same\n"},
	"git": {[]string{"git"}, gitSite, `
		export GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 GIT_TRACE_CURL_NO_DATA=1
		git clone https://api.example.com/repo.git first
		cd first
		head -c 2M /dev/urandom > large
		git add large
		git -c user.name=Sandbox -c user.email=sandbox@example.com commit -m Second
		git push
		cd ..
		git clone https://api.example.com/repo.git second
		cmp first/large second/large
		git -C second log --format=%s`, "Second\nFirst\n"},
	"pip": {[]string{"pip3", "python3"}, pythonIndex, `
		pip3 install -vv --disable-pip-version-check --retries 0 --target site --index-url https://api.example.com/simple greeting
		PYTHONPATH=site python3 -c 'import greeting; print(greeting.text)'`, "from a wheel\n"},
	"npm": {[]string{"npm", "node"}, npmRegistry, `
		echo {} > package.json
		npm install --loglevel silly --no-audit --no-update-notifier --fetch-retries 0 --registry https://api.example.com/ greeting
		node -p 'require("greeting")'`, "from a package\n"},
	"fetch": {[]string{"node"}, fileSite, `
		node --input-type=module -e '
			const body = "line\n".repeat(400000)
			await fetch("https://api.example.com/file", {method: "PUT", body})
			const reply = await fetch("https://api.example.com/moved")
			console.log(reply.headers)
			console.log(reply.status, await reply.text() === body)'`, "200 true\n"},
}

func TestEgressClientsDoTheirWholeJobs(t *testing.T) {
	pair := base64.StdEncoding.EncodeToString([]byte("me:" + siteKey))
	for name, job := range clientJobs {
		for way, before := range map[string]string{"proxy variables": "", "name server": withoutProxyVariables} {
			t.Run(name+" by the "+way, func(t *testing.T) {
				s := newInternet(t, withHeader("basic:me:$KEY"), job.programs...)
				site := job.site(t)
				s.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Host != "api.example.com" || r.Header.Get("Authorization") == "Basic "+pair {
						site.ServeHTTP(w, r)
					} else {
						http.Error(w, "wrong login", http.StatusUnauthorized)
					}
				}))
				reply, err := s.send(s.request(before + job.script))
				require.NoError(t, err)
				exit := reply.GetExit()
				require.True(t, exit != nil && exit.GetCode() == 0, "%v", reply)
				assert.True(t, bytes.HasSuffix(exit.GetStdout(), []byte(job.want)), "%s", exit.GetStdout())
				assert.Empty(t, reply.GetRefusals())

				// Each reply echoes the login in a header, which a client may log or keep in its cache.
				kept := s.sh(`env; find . ~ /tmp -type f -size -1000k -exec cat {} +`)
				for _, secret := range []string{siteKey, strings.TrimRight(pair, "=")} {
					assert.NotContains(t, string(exit.GetStdout())+string(exit.GetStderr()), secret)
					assert.NotContains(t, kept, secret)
				}
			})
		}
	}
}

// fileSite keeps one file, and redirects from the host that wants a login to the one that must get none.
func fileSite(t *testing.T) http.Handler {
	path, site := filepath.Join(t.TempDir(), "file"), http.NewServeMux()
	site.HandleFunc("PUT api.example.com/file", func(_ http.ResponseWriter, r *http.Request) {
		content, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		assert.NoError(t, os.WriteFile(path, content, 0o600))
	})
	site.Handle("api.example.com/moved", http.RedirectHandler("https://open.example.com/file", http.StatusFound))
	site.HandleFunc("open.example.com/file", func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		http.ServeFile(w, r, path)
	})
	return site
}

func gitSite(t *testing.T) http.Handler {
	root := t.TempDir()
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	env := []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me", "PATH=" + os.Getenv("PATH")}
	create := exec.CommandContext(t.Context(), "sh", "-ec", `
		git init work
		git -C work -c user.name=Host -c user.email=host@example.com commit --allow-empty -m First
		git clone --bare work repo.git`)
	create.Dir, create.Env = root, env
	output, err := create.CombinedOutput()
	require.NoError(t, err, "%s", output)
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: env, Stderr: t.Output()}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// git sends a large push in chunks, which CGI cannot take.
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	})
}

func textFiles(texts map[string]string) fstest.MapFS {
	all := fstest.MapFS{}
	for name, text := range texts {
		all[name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
	}
	return all
}

func pythonIndex(t *testing.T) http.Handler {
	const name, info = "greeting-1.0-py3-none-any.whl", "greeting-1.0.dist-info/"
	var wheel bytes.Buffer
	writer := zip.NewWriter(&wheel)
	require.NoError(t, writer.AddFS(textFiles(map[string]string{
		"greeting.py":     "text = 'from a wheel'\n",
		info + "METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   "greeting.py,,\n",
	})))
	require.NoError(t, writer.Close())
	return http.FileServerFS(textFiles(map[string]string{
		"simple/greeting/index.html": fmt.Sprintf(`<!DOCTYPE html><a href="/%s#sha256=%x">%[1]s</a>`, name, sha256.Sum256(wheel.Bytes())),
		name:                         wheel.String(),
	}))
}

func npmRegistry(t *testing.T) http.Handler {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	writer := tar.NewWriter(zipped)
	require.NoError(t, writer.AddFS(textFiles(map[string]string{
		"package/package.json": `{"name": "greeting", "version": "1.0.0"}`,
		"package/index.js":     `module.exports = "from a package"`,
	})))
	require.NoError(t, writer.Close())
	require.NoError(t, zipped.Close())
	sum := sha512.Sum512(packed.Bytes())
	return http.FileServerFS(textFiles(map[string]string{
		"greeting": `{"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "greeting", "version": "1.0.0", "dist": {
			"tarball": "https://api.example.com/greeting-1.0.0.tgz", "integrity": "sha512-` + base64.StdEncoding.EncodeToString(sum[:]) + `"}}}}`,
		"greeting-1.0.0.tgz": packed.String(),
	}))
}
