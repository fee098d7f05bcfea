package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/conductor/conductor/internal/console"
	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/local"
	"github.com/conductor/conductor/internal/service"
)

// withPage shows a run on a page of its own while begin carries it. Call done after the result is
// printed: at a terminal the page stays until Ctrl-C, and otherwise just long enough to show the end.
func (a *app) withPage(ctx context.Context, job local.Job, begin continuation) (shown continuation, done func(), err error) {
	if job.Store == nil {
		return nil, nil, usagef("--web shows the runs of this machine, so it does not go with --temporal")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, fmt.Errorf("--web cannot open a port: %w", err)
	}
	token, log := service.NewToken(), a.logger(slog.LevelError)
	svc := service.New(service.Options{Store: job.Store, Environ: job.Environ, Log: log, AnswerOnly: true, Token: token})
	page, link := console.ForRun(svc, log, token, job.Spec.RunID)

	var visited, attended atomic.Bool
	var serving sync.WaitGroup
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	serving.Go(func() {
		handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			visited.Store(true)
			page.ServeHTTP(w, r)
		})
		if err := serveHTTP(life, listener, handler, log); err != nil {
			log.Error("the run's page has stopped", "error", err)
		}
	})
	shown = func(ctx context.Context, job local.Job) (local.Ending, error) {
		terminal, hub := job.Observe, svc.Observer(job.Spec.RunID)
		announce := sync.OnceFunc(func() { // with the first event, when there is a run to show
			attended.Store(job.Person.Interactive())
			a.sayf("Follow the run at this link, which works once:\n  http://%s%s", listener.Addr(), link)
		})
		job.Observe = func(at time.Time, event engine.Event) {
			announce()
			hub(at, event)
			terminal(at, event)
		}
		job.Person = attendant{job.Person}
		return begin(ctx, job)
	}
	return shown, func() {
		if attended.Load() && ctx.Err() == nil {
			a.sayf("The page stays up until you press Ctrl-C.")
			<-ctx.Done()
		} else if visited.Load() {
			time.Sleep(time.Second) // for its stream to send the last update
		}
		stop()
		serving.Wait()
	}, nil
}

// attendant keeps a run attached when nobody answers at the terminal, since the page may.
type attendant struct{ local.Person }

func (p attendant) Ask(ctx context.Context, question engine.Question) (engine.Answer, error) {
	answer, err := p.Person.Ask(ctx, question)
	if errors.Is(err, local.ErrNobody) && question.Kind != engine.LimitQuestion {
		<-ctx.Done()
		return answer, ctx.Err()
	}
	return answer, err
}
