//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	restate "github.com/restatedev/sdk-go"
	"github.com/restatedev/sdk-go/server"

	"github.com/runmesh/runmesh/bench/internal/rig"
)

const restateService = "restate-service"

const restateConfig = `
bind-address = %q
log-filter = "warn"
[admin]
bind-address = %q
[ingress]
bind-address = %q
`

func startRestate(ctx context.Context) (system, error) {
	service, admin, ingress := rig.FreeAddress(), rig.FreeAddress(), rig.FreeAddress()
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}
	run := func(ctx context.Context, steps int) error {
		answer, err := post(ctx, web, "http://"+ingress+"/Steps/"+rand.Text()+"/run", strconv.Itoa(steps))
		if err == nil && answer != strconv.Itoa(steps) {
			err = fmt.Errorf("a run answered %q", answer)
		}
		return err
	}
	worker, err := rig.StartHelper(ctx, restateService, rig.Listens(service), service)
	if err != nil {
		return system{}, err
	}
	process := &rig.Process{
		Args:  []string{*restateProgram, "--config-file", "restate.toml", "--default-num-partitions", "1"},
		Files: map[string]string{"restate.toml": fmt.Sprintf(restateConfig, rig.FreeAddress(), admin, ingress)},
		Ready: func() bool {
			_, err := post(ctx, web, "http://"+admin+"/deployments", `{"uri": "http://`+service+`"}`)
			return err == nil && run(ctx, 1) == nil
		},
	}
	stop := func() {
		process.Remove()
		worker.Remove()
	}
	if err = process.Start(ctx); err != nil {
		stop()
	}
	return system{run: run, stop: stop}, err
}

func post(ctx context.Context, web *http.Client, url, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := web.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return strings.TrimSpace(string(answer)), err
}

func serveRestate(ctx context.Context, args []string) error {
	steps := restate.NewWorkflow("Steps").Handler("run", restate.NewWorkflowHandler(func(ctx restate.WorkflowContext, count int) (int, error) {
		for range count {
			if _, err := restate.Run(ctx, func(restate.RunContext) (int, error) { return 0, nil }); err != nil {
				return 0, err
			}
		}
		return count, nil
	}))
	return server.NewRestate().WithLogger(slog.DiscardHandler, true).Bind(steps).Start(ctx, args[0])
}
