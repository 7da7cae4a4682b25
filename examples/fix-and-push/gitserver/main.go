// Gitserver serves one repository, whose test fails, as https://git.example.test/prices.git.
// Anyone may clone it, and a push needs the token in $GIT_TOKEN.
package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"embed"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const host = "git.example.test"

//go:embed project
var project embed.FS

func main() {
	address := flag.String("listen", "127.0.0.1:8443", "the address to serve on")
	flag.Parse()
	log.Fatal(serve(*address, "demo-out", os.Getenv("GIT_TOKEN")))
}

func serve(address, folder, token string) error {
	if token == "" {
		return errors.New("set GIT_TOKEN to the token that a push is to need")
	}
	git, err := exec.LookPath("git")
	if err != nil {
		return err
	}
	if folder, err = filepath.Abs(folder); err != nil {
		return err
	}
	if err := createRepository(filepath.Join(folder, "prices.git")); err != nil {
		return err
	}
	certificate, err := writeCertificate(filepath.Join(folder, "ca.pem"))
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return err
	}
	log.Printf("serving https://%s/prices.git on %s", host, listener.Addr())
	server := &http.Server{Handler: guard(git, folder, token), ReadHeaderTimeout: time.Minute}
	return server.Serve(listener)
}

// guard names a user to git only when the token is right, and git takes a push only from a user.
func guard(git, folder, token string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + folder, "GIT_HTTP_EXPORT_ALL=1"}}
		if _, password, _ := r.BasicAuth(); subtle.ConstantTimeCompare([]byte(password), []byte(token)) == 1 {
			backend.Env = append(backend.Env, "REMOTE_USER=runmesh")
		} else if strings.Contains(r.URL.RequestURI(), "git-receive-pack") {
			log.Print("refused a push that lacks the token")
			http.Error(w, "a push needs the token", http.StatusForbidden)
			return
		}
		// net/http/cgi refuses a chunked body, and git reads one of unknown length to its end.
		r.TransferEncoding = nil
		backend.ServeHTTP(w, r)
	}
}

// createRepository starts afresh, so that the example can be run again.
func createRepository(bare string) error {
	work, err := os.MkdirTemp("", "prices")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	files, _ := fs.Sub(project, "project")
	if err := errors.Join(os.RemoveAll(bare), os.CopyFS(work, files)); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"init", "--initial-branch=main"},
		{"add", "--all"},
		{"-c", "user.name=gitserver", "-c", "user.email=gitserver@example.test", "commit", "--no-gpg-sign", "--message=Add discounts"},
		{"clone", "--bare", ".", bare},
	} {
		command := exec.CommandContext(context.Background(), "git", args...)
		command.Dir = work
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, output)
		}
	}
	return nil
}

// writeCertificate makes one that signs itself, for the sandbox-broker to trust.
func writeCertificate(path string) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, DNSNames: []string{host}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644)
}
