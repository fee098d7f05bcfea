package effect

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/proc"
)

func (r *Runner) script(ctx context.Context, step string, script *engine.Script) engine.Result {
	// PYTHONUTF8 keeps a Python script on Windows from printing in the console's code page.
	env := append(slices.Clip(r.Environ), "PYTHONUTF8=1", "CONDUCTOR_RUN_ID="+r.RunID, "CONDUCTOR_STEP_KEY="+step)
	env = proc.WithVariables(env, script.Env)
	err := checkDir(script.Dir)
	var output proc.Output
	if err == nil {
		output, err = proc.Run(ctx, proc.Command{Name: script.Command, Args: script.Args, Env: env, Dir: script.Dir, Stdin: script.Stdin})
	}
	if err != nil {
		return engine.Result{Failure: engine.Failf(engine.ScriptError, "%v", err)}
	}
	return engine.Result{Script: &engine.ScriptResult{
		Stdout: r.Secrets.Redact(output.Stdout), Stderr: r.Secrets.Redact(output.Stderr),
		ExitCode: output.ExitCode, Truncated: output.Truncated,
	}}
}

func checkDir(dir string) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("the working directory %q does not exist", dir)
	}
	return nil
}
