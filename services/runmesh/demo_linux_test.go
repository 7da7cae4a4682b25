package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// forbidNamespaces puts the user's commands on a machine that forbids user namespaces. The limit is
// set in a namespace of each command's own, so the host keeps its own.
func (u *user) forbidNamespaces() {
	u.confine = func(command *exec.Cmd) {
		command.Path = "/bin/sh"
		command.Args = append([]string{"sh", "-c", `echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"`, "sh"}, command.Args...)
		// An ordinary user, since a root with only one id has no sandboxes for another reason.
		command.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: 1, HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: 1, HostID: os.Getegid(), Size: 1}},
			AmbientCaps: []uintptr{unix.CAP_SYS_RESOURCE},
		}
	}
	if output, err := u.command("true").CombinedOutput(); err != nil {
		require.Empty(u.t, os.Getenv("CI"), "CI must be able to set limits in a user namespace: %v: %s", err, output)
		u.t.Skipf("this machine cannot set user.max_user_namespaces in a user namespace: %v: %s", err, output)
	}
}

func TestWithoutNamespacesTheScriptedDemoRunsLocallyAndSaysSo(t *testing.T) {
	u := newUser(t)
	u.forbidNamespaces()
	ran := u.demo(0)
	assert.Contains(t, ran.stderr, "through the local driver: on this machine, with no isolation")
	assert.Contains(t, ran.stderr, "config: "+demoFile(t, "unisolated.yaml"))
	assert.Contains(t, answerOf(t, ran), "crates: from 15 to 51, mean 31.83, total 382")
}

func TestWithoutNamespacesTheDemoRefusesARealModel(t *testing.T) {
	u := newUser(t)
	u.forbidNamespaces()
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		t.Error("the model was asked")
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer provider.Close()
	refused := u.demo(1, "MODEL=ollama/any", "OLLAMA_HOST="+provider.URL)
	assert.Regexp(t, `user.max_user_namespaces is 0(?s:.*)fix: .*max_user_namespaces(?s:.*)only in the native sandbox`, refused.stderr)
	assert.Empty(t, refused.stdout)
}
