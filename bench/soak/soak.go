//go:build linux

package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"
)

//go:embed workflows
var files embed.FS

var workflows = []string{"steps", "people", "groups", "patterns", "worktrees"}

type options struct {
	binary, dir, only       string
	seed                    uint64
	kills, processes, fills int

	// tamper runs between the processes of a disturbed run. Tests use it to show that the checks can fail.
	tamper func(*trial)
}

type soak struct {
	options
	*tally
	url      string
	trials   sync.Map // by id, for the model
	receipts atomic.Int64
	expected map[string]outcome // by workflow
}

// outcome is what a run came to.
type outcome struct {
	result string
	busy   time.Duration // how long its processes ran
}

// A fault strikes a process at a random moment.
type fault struct {
	name   string
	left   atomic.Int64
	strike func(*os.Process) (undo func())
	// stopped reports whether it was the fault that ended a process.
	stopped func(ending) bool
}

func soakAll(ctx context.Context, o options) (*tally, error) {
	s := &soak{options: o, tally: &tally{counts: map[string]int{}}, expected: map[string]outcome{}}
	if err := os.CopyFS(o.dir, files); err != nil {
		return s.tally, err
	}
	server := httptest.NewServer(s.handler())
	defer server.Close()
	s.url = server.URL

	names := workflows
	if o.only != "" {
		names = []string{o.only}
	}
	for _, name := range names {
		got, err := s.newTrial("calm-"+name, name, filepath.Join(o.dir, "calm"), nil, nil).run(ctx)
		if err != nil {
			return s.tally, fmt.Errorf("the undisturbed run of %q: %w", name, err)
		}
		s.expected[name] = got
	}
	if s.problemCount() > 0 {
		return s.tally, nil
	}

	kill := &fault{
		name:    "kill",
		strike:  func(p *os.Process) func() { _ = p.Kill(); return func() {} }, // it may have ended
		stopped: func(e ending) bool { return e.killed },
	}
	s.disturb(ctx, names, filepath.Join(o.dir, "shared"), kill, o.kills, o.processes)

	if o.fills > 0 {
		disk := filepath.Join(o.dir, "disk")
		if unmount, err := mountSmallDisk(disk); err != nil {
			s.skipped = fmt.Sprintf("the full disk was skipped, since no tmpfs can be mounted: %v", err)
		} else {
			defer unmount()
			s.disturb(ctx, names, filepath.Join(disk, "home"), fullDisk(disk), o.fills, 1)
		}
	}
	return s.tally, ctx.Err()
}

// disturb starts runs on one store until the fault has stopped count processes, and each workflow has had a run.
func (s *soak) disturb(ctx context.Context, names []string, home string, f *fault, count, processes int) {
	const mostProblems = 20
	f.left.Store(int64(count))
	var started atomic.Int64
	var workers sync.WaitGroup
	for range processes {
		workers.Go(func() {
			for ctx.Err() == nil && s.problemCount() < mostProblems {
				n := int(started.Add(1)) - 1
				if f.left.Load() <= 0 && n >= len(names) {
					return
				}
				name := names[n%len(names)]
				t := s.newTrial(fmt.Sprintf("%s-%d-%s", f.name, n, name), name, home, f, rand.New(rand.NewPCG(s.seed, uint64(n))))
				got, err := t.run(ctx)
				switch want := s.expected[name].result; {
				case errors.Is(err, ctx.Err()) && err != nil:
				case err != nil:
					s.problem(lost, t.id, "%v", err)
				case got.result != want:
					s.problem(changed, t.id, "\n%s\nin place of\n%s", got.result, want)
				default:
					s.add(f.name + ": runs that came to the undisturbed result")
				}
			}
		})
	}
	workers.Wait()
	if err := checkIntegrity(home); err != nil {
		s.problem(lost, home, "%v", err)
	}
}
