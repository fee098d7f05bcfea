package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/conductor/conductor/internal/config"
	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/server"
	"github.com/conductor/conductor/internal/service"
	"github.com/conductor/conductor/internal/store"
	"github.com/conductor/conductor/internal/terminal"
)

type serveFlags struct{ listen, provider, model, cert, key string }

func (a *app) serveCommands() []*cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve workflows to a team: schedules, events and approvals",
		Long: "Serve workflows to a team, with schedules, events and approvals.\n\n" +
			service.TokenVariable + " is the administrator's token. If it is unset, one is made and shown once.\nMore settings are in config.yaml, in the state folder.",
		Example: `  conductor serve -p mock
  conductor serve --listen :8443 --tls-cert cert.pem --tls-key key.pem`,
		Args: needs(),
		RunE: func(command *cobra.Command, _ []string) error {
			if (f.cert == "") != (f.key == "") {
				return usagef("give both --tls-cert and --tls-key, or neither")
			}
			if _, _, err := net.SplitHostPort(f.listen); err != nil {
				return usagef("--listen takes HOST:PORT, such as 127.0.0.1:8080, not %q", f.listen)
			}
			return withStore(func(s *store.Store) error { return a.serve(command.Context(), s, f) })
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8080", "listen on `HOST:PORT`")
	flags.StringVar(&f.cert, "tls-cert", "", "serve HTTPS with the certificate in `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "the `FILE` with that certificate's key")
	flags.StringVarP(&f.provider, "provider", "p", "", "run every agent on the backend `NAME`")
	flags.StringVar(&f.model, "model", "", "run every agent on the model `NAME`")
	a.sourceFlag(command)
	return []*cobra.Command{command, a.usersCommand()}
}

func (a *app) serve(ctx context.Context, s *store.Store, f serveFlags) error {
	options, err := a.serviceOptions(s, f)
	if err != nil {
		return err
	}
	listener, address, err := a.listen(f)
	if err != nil {
		return err
	}
	defer listener.Close()
	svc := service.New(options)
	made, err := svc.EnsureAdmin(os.Getenv(service.TokenVariable))
	if err != nil {
		return err
	} else if made != "" {
		a.sayf("The administrator's token is shown only this once:\n  %s", made)
	}
	mux := http.NewServeMux()
	mux.Handle("/", server.New(svc, options.Log))
	mountConsole(mux, svc, options.Log)
	a.notef("Serving on %s", address)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	scheduler := make(chan error, 1)
	go func() {
		scheduler <- svc.Serve(ctx)
		stop()
	}()
	err = serveHTTP(ctx, listener, mux, options.Log)
	stop()
	if err = errors.Join(err, <-scheduler); err == nil {
		a.notef("Stopped. Unfinished runs are saved, and go on at the next start.")
	}
	return err
}

func (a *app) serviceOptions(s *store.Store, f serveFlags) (options service.Options, err error) {
	level := map[terminal.Level]slog.Level{terminal.Silent: slog.LevelError, terminal.Quiet: slog.LevelWarn}[a.level()]
	options = service.Options{Store: s, Environ: os.Environ(), Log: slog.New(slog.NewTextHandler(a.errOut, &slog.HandlerOptions{Level: level}))}
	if options.Config, err = config.Load(s.Dir(), os.LookupEnv); err != nil {
		return options, err
	}
	settings := &options.Config.Server
	settings.Provider = cmp.Or(f.provider, os.Getenv("CONDUCTOR_PROVIDER"), settings.Provider)
	settings.Model = cmp.Or(f.model, os.Getenv("CONDUCTOR_MODEL"), settings.Model)
	if _, known := provider.Lookup(settings.Provider); settings.Provider != "" && !known {
		return options, fmt.Errorf("unknown provider %q; %s", settings.Provider, diag.Suggestion(settings.Provider, provider.Names()))
	}
	settings.WorkingDir = cmp.Or(settings.WorkingDir, a.dir)
	disk := library.Disk(a.dir)
	if a.source == "" {
		options.Library = library.Find(disk, settings.WorkingDir)
		return options, nil
	}
	for _, dir := range []string{filepath.Join(a.source, library.Folder), a.source} {
		if library.Is(disk, dir) {
			options.Library = filepath.Clean(disk.Abs(dir))
			return options, nil
		}
	}
	return options, fmt.Errorf("there is no library in %q; --source names a %s folder, or the folder that holds one", a.source, library.Folder)
}

// listen also returns the address for people to open.
func (a *app) listen(f serveFlags) (listener net.Listener, address string, err error) {
	var pair tls.Certificate
	if f.cert != "" {
		if pair, err = tls.LoadX509KeyPair(f.cert, f.key); err != nil {
			return nil, "", fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
		}
	}
	if listener, err = net.Listen("tcp", f.listen); err != nil {
		return nil, "", fmt.Errorf("%w; name another address with --listen", err)
	}
	if f.cert != "" {
		return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}), "https://" + listener.Addr().String(), nil
	}
	if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		a.warnf("other machines can reach this server, and their tokens travel unencrypted; give --tls-cert, or put a TLS proxy in front")
	}
	return listener, "http://" + listener.Addr().String(), nil
}

// serveHTTP serves until ctx ends. That ends the streams of events; other requests may finish.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	web := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if web.Shutdown(patience) != nil {
		return web.Close()
	}
	return nil
}
