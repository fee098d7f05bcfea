package console

// The designer is at GET /conductor/designer, for a new workflow or ?workflow=SLUG.
//
// "Open in designer" on a template's form resolves the template, puts these fields in v.r.Form and
// calls openInDesigner: source, slug, name, enable ("on" or empty), template and template_version.
// Nothing is stored until the designer publishes.

func (c *Console) designerRoutes() {}

func (v *visit) openInDesigner() error { return errNotFound }
