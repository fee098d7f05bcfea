package cli

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/conductor/conductor/internal/catalog"
)

func (a *app) catalogCommands() []*cobra.Command {
	return []*cobra.Command{a.initCommand(), a.templatesCommand()}
}

func (a *app) initCommand() *cobra.Command {
	var id string
	command := &cobra.Command{
		Use:   "init NAME",
		Short: "Start a workflow from a template",
		Long: "Write a template's workflow, scripted replies that let it run without an account, its tests\n" +
			"and a schema for editors into the folder NAME. No file is overwritten.",
		Example: "  conductor init hello\n  conductor init my-review --template design-review",
		Args:    needs("NAME"), ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, args []string) error { return a.scaffold(args[0], id) },
	}
	command.Flags().StringVarP(&id, "template", "t", catalog.Default, "start from the template `ID`; \"conductor templates\" lists them")
	_ = command.RegisterFlagCompletionFunc("template", completeTemplates) // the flag was defined just above
	return command
}

func (a *app) scaffold(dir, id string) error {
	if strings.TrimSpace(dir) == "" {
		return usagef("NAME is empty; name the folder to write")
	}
	templates, _ := catalog.Open("")
	template, err := catalog.Find(templates, id)
	if err != nil {
		return err
	}
	files, err := template.Scaffold(dir, nil)
	if err != nil {
		return err
	}
	if dir = filepath.ToSlash(filepath.Clean(dir)); strings.HasPrefix(dir, "-") {
		dir = "./" + dir // or the commands below would read it as a flag
	}
	run, inputs := "conductor run "+quote(dir), ""
	for _, name := range slices.Sorted(maps.Keys(template.Inputs)) {
		inputs += " -i " + name + "=" + quote(template.Inputs[name])
	}
	a.printf("Wrote the template %q:\n  %s\n\n", id, strings.Join(files, "\n  "))
	a.printf("Run it now. The replies are scripted, so it needs no account:\n  %s --replies %s%s\n\n", run, quote(dir+"/"+catalog.RepliesFile), inputs)
	a.printf("Run it on a model: Copilot, or add -p claude, -p openai, or -p ollama --model NAME:\n  %s%s\n\n", run, inputs)
	a.printf("Make it yours, and check it after each edit:\n  conductor validate %s\n  conductor test %[1]s\n", quote(dir))
	return nil
}

func (a *app) templatesCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "templates", Short: "List the templates that init can start from",
		Args: needs(), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			templates, _ := catalog.Open("")
			if asJSON {
				return a.printJSON(templates)
			}
			rows := [][]string{{"TEMPLATE", "DESCRIPTION"}}
			for _, template := range templates {
				about := template.Description.String()
				if template.ID == catalog.Default {
					about += " (default)"
				}
				rows = append(rows, []string{template.ID, about})
			}
			a.printf("%s\nStart from one with: conductor init NAME --template TEMPLATE\n", table("", rows))
			return nil
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, with the text in every language")
	return command
}

func completeTemplates(*cobra.Command, []string, string) (ids []string, _ cobra.ShellCompDirective) {
	templates, _ := catalog.Open("") // completion has nowhere to report to
	for _, template := range templates {
		ids = append(ids, cobra.CompletionWithDesc(template.ID, template.Description.String()))
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}
