package console

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/conductor/conductor/internal/catalog"
	"github.com/conductor/conductor/internal/service"
)

func refusedWith(err error, code string) bool {
	refusal, is := errors.AsType[*service.Error](err)
	return is && refusal.Code == code
}

// designerPublish replies with where to go next, or with the version that somebody else published meanwhile.
func (v *visit) designerPublish() error {
	var d design
	if err := v.readJSON(&d); err != nil {
		return err
	}
	w, err := v.service.Publish(v.user, service.Publication{Slug: d.Slug, Source: d.Source, Name: d.Name, Enable: d.Enable, BasedOn: &d.BasedOn, Origin: d.Origin})
	if refusedWith(err, "version_conflict") {
		newest, err := v.service.Workflow(v.user, d.Slug, 0)
		if refusedWith(err, "not_found") {
			return v.json(map[string]any{"newest": 0, "message": v.t("designer.publish.deleted")})
		} else if err != nil {
			return err
		}
		message := v.t("designer.publish.overtaken", "author", newest.Version.Author, "version", newest.Version.Number)
		return v.json(map[string]any{"newest": newest.Version.Number, "message": message})
	} else if err != nil {
		return err
	}
	v.setCookie(flashCookie, "designer.published", 60)
	return v.json(map[string]string{"location": Root + "/workflows/" + w.Slug})
}

// designerSlots returns the fields of the form that saves a source as a template.
func (v *visit) designerSlots() error {
	var d design
	if err := v.readJSON(&d); err != nil {
		return err
	}
	if d.BasedOn == 0 { // the slug is only a template's suggestion so far
		d.Slug = ""
	}
	t, err := service.InferTemplate(d.Source, d.Slug)
	if err != nil {
		return err
	}
	type slotField struct{ Name, Kind, Label string }
	form := struct {
		ID, Name, Description, UseCase string
		Slots                          []slotField
	}{ID: t.ID, Name: cmp.Or(d.Name, t.Name.String()), Description: t.Description.String(), UseCase: t.UseCase.In(string(v.language))}
	for kind, slot := range t.Slots.All() {
		form.Slots = append(form.Slots, slotField{kind.Name(slot.Key), kind.Singular(), slot.Label.String()})
	}
	html, err := v.execute("designer", "template-fields", form)
	if err != nil {
		return err
	}
	return v.json(map[string]string{"html": html})
}

// designerTemplate saves a source as a template. It asks before it adds a version to one of the user's own.
func (v *visit) designerTemplate() error {
	var request struct {
		Source  string            `json:"source"`
		Fields  map[string]string `json:"fields"`
		Replace bool              `json:"replace"`
	}
	if err := v.readJSON(&request); err != nil {
		return err
	}
	t, err := service.InferTemplate(request.Source, "")
	if err != nil {
		return err
	}
	reword := func(text *catalog.Text, field string) {
		if given := strings.TrimSpace(request.Fields[field]); given != "" && given != text.In(string(v.language)) {
			*text = catalog.Text{"en": given}
		}
	}
	t.ID, t.DefaultSlug = request.Fields["id"], request.Fields["id"]
	reword(&t.Name, "name")
	reword(&t.Description, "description")
	reword(&t.UseCase, "useCase")
	for kind, slots := range t.Slots {
		for i := range slots {
			reword(&slots[i].Label, kind.Name(slots[i].Key))
		}
	}
	save := v.service.CreateTemplate
	if request.Replace {
		save = v.service.UpdateTemplate
	}
	if _, err = save(v.user, t); refusedWith(err, "template_id_exists") {
		if old, err := v.service.Template(v.user, t.ID, 0); err == nil && old.Editable {
			return v.json(map[string]bool{"yours": true})
		}
		return &service.Error{Status: http.StatusConflict, Code: "taken", Field: "id", Message: v.t("designer.template.taken")}
	} else if err != nil {
		return err
	}
	return v.json(map[string]bool{"saved": true})
}
