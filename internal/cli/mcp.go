package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/local"
	"github.com/conductor/conductor/internal/mcpserver"
	"github.com/conductor/conductor/internal/store"
)

func (a *app) mcpCommands() []*cobra.Command {
	patience := 20 * time.Second
	command := &cobra.Command{
		Use: "mcp", Short: "Serve this project's workflows to a coding CLI, over MCP on stdin and stdout", Args: needs(),
		Long: "Serve this project's workflows to a coding CLI, over MCP on stdin and stdout.\n\n" +
			`The CLI starts this itself, once "conductor compile" or "conductor setup" has registered it.`,
		RunE: func(command *cobra.Command, _ []string) error {
			var o runOptions
			var spec local.Spec
			o.fromEnvironment()
			if err := o.apply(command, &spec); err != nil {
				return err
			}
			options := mcpserver.Options{
				Project: a.project(), Environ: os.Environ(), Version: version(), Patience: patience, Choices: spec.Choices, Ready: a.checkBackends,
			}
			if a.source != "" {
				if options.Library = a.findLibrary(a.source); options.Library == "" {
					return fmt.Errorf("found no library in %q; start the coding CLI in the project's top folder", a.source)
				}
			}
			return withStore(func(s *store.Store) error {
				options.Store = s
				return mcpserver.Serve(command.Context(), &mcp.IOTransport{Reader: io.NopCloser(a.in), Writer: keptOpen{a.out}}, options)
			})
		},
	}
	command.Flags().Var(duration{length: &patience}, "wait", "the longest `TIME` that a call waits for a run at work; keep it below the client's timeout")
	a.sourceFlag(command)
	return []*cobra.Command{command}
}

// project returns the folder that holds the nearest library, or else the working directory. A
// library in the home folder does not make all of that one project.
func (a *app) project() string {
	user, _ := os.UserHomeDir()
	if found := library.Find(library.Disk(a.dir), a.dir); a.source == "" && found != "" && !sameFolder(filepath.Dir(found), user) {
		return filepath.Dir(found)
	}
	return a.dir
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }
