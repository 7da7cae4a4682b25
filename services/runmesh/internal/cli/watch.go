package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/runmesh/runmesh/services/internal/config"
)

const (
	// settleTime lets an editor finish saving, which may take a write, a rename and a removal.
	settleTime = 150 * time.Millisecond
	// retryTime is for what no event will announce: the folder's return, or the server's.
	retryTime = 2 * time.Second
)

// folderWatch registers a folder's workflows whenever they change. It watches folders, not files,
// and reads everything again on any change, so it does not matter how an editor saves.
type folderWatch struct {
	console
	dir     string
	limits  config.Limits
	watcher *fsnotify.Watcher
	// registered has the source of each file that the server has, and reported what was last said
	// to be wrong, by path.
	registered, reported map[string]string
}

func (c console) watchFolder(dir string, limits config.Limits) (*folderWatch, error) {
	if info, err := os.Stat(dir); err != nil {
		return nil, badFile(err)
	} else if !info.IsDir() {
		return nil, usagef("%s is a file; --watch takes a folder", dir)
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watching %s: %w", dir, err)
	}
	return &folderWatch{console: c, dir: dir, limits: limits, watcher: watcher}, nil
}

// run lasts until ctx ends or the watcher is closed.
func (w *folderWatch) run(ctx context.Context, s server) error {
	for due := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case event, open := <-w.watcher.Events:
			if !open {
				return nil
			}
			// A log in the folder would otherwise put the next look off for ever.
			if hasWorkflowExtension(event.Name) || !event.Has(fsnotify.Write) && !event.Has(fsnotify.Chmod) {
				due.Reset(settleTime)
			}
		case err := <-w.watcher.Errors:
			if err != nil && !errors.Is(err, fsnotify.ErrEventOverflow) {
				w.report(fmt.Errorf("watching %s: %w", w.dir, err))
			}
			due.Reset(settleTime)
		case <-due.C:
			if !w.look(ctx, s) {
				due.Reset(retryTime)
			}
		}
	}
}

// look reports whether the folder is now watched, and the server has judged every file.
func (w *folderWatch) look(ctx context.Context, s server) (whole bool) {
	registered, reported := map[string]string{}, map[string]string{}
	complain := func(path string, err error) {
		if reported[path] = err.Error(); reported[path] != w.reported[path] && ctx.Err() == nil {
			w.report(err)
		}
	}
	whole = true
	files, _ := scanFolder(w.dir, w.limits, func(folder string) {
		if err := w.watcher.Add(folder); err != nil {
			whole = false
			complain(folder+"/", fmt.Errorf("watching %s: %w", folder, err))
		}
	})
	for _, file := range lendersFirst(files, w.limits) {
		if source, known := w.registered[file.path]; known && file.err == nil && source == file.source {
			registered[file.path] = source
		} else if _, err := w.registerAndSay(ctx, s, file); err == nil {
			registered[file.path] = file.source
		} else {
			complain(file.path, err)
			whole = whole && isFilesFault(err)
		}
	}
	w.registered, w.reported = registered, reported
	return whole
}
