package console

import (
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/service"
)

func (c *Console) peopleRoutes() {
	c.manage("GET /people", func(v *visit) error { return v.peoplePage(v.peopleForms()) })
	c.manage("POST /people/users", (*visit).addUser)
	c.manage("POST /people/users/{name}", (*visit).changeUser)
	c.manage("POST /people/roles", (*visit).addRole)
	c.manage("POST /people/roles/{key}", (*visit).changeRole)
}

const peoplePath = Root + "/people"

type peopleData struct {
	Users            []service.User
	Roles            []roleForm
	NewRole          roleForm
	Name, Key, Label field
	Token, TokenOf   string // a token that was just made, and whose it is
}

type roleForm struct {
	service.Role
	Candidates []candidate
}

type candidate struct {
	Name  string
	Holds bool
}

func (v *visit) peopleForms() peopleData {
	return peopleData{
		Name:    field{Name: "name", Label: v.t("people.name"), Help: v.t("people.name_help"), Value: strings.TrimSpace(v.form("name")), Required: true},
		Key:     field{Name: "key", Label: v.t("people.key"), Help: v.t("people.key_help"), Value: strings.TrimSpace(v.form("key")), Required: true},
		Label:   field{Name: "label", Label: v.t("people.label"), Value: strings.TrimSpace(v.form("label"))},
		NewRole: roleForm{Role: service.Role{Holders: v.r.PostForm["holders"]}},
	}
}

func (v *visit) peoplePage(data peopleData) (err error) {
	if data.Users, err = v.service.Users(v.user); err != nil {
		return err
	}
	formOf := func(role service.Role) roleForm {
		form := roleForm{Role: role}
		for _, user := range data.Users {
			if holds := slices.Contains(role.Holders, user.Name); holds || !user.Revoked {
				form.Candidates = append(form.Candidates, candidate{user.Name, holds})
			}
		}
		return form
	}
	roles, err := v.service.Roles(v.user)
	if err != nil {
		return err
	}
	for _, role := range roles {
		data.Roles = append(data.Roles, formOf(role))
	}
	data.NewRole = formOf(data.NewRole.Role)
	return v.render("people", data)
}

// nameProblem words what is wrong with the name of a new user or role.
func (v *visit) nameProblem(err error) (string, error) {
	if refusal, is := refused(err); is && refusal.Code == "invalid_input" && (refusal.Field == "name" || refusal.Field == "key") {
		return v.t("people.name_wrong"), nil
	}
	return v.problem(err)
}

func (v *visit) addUser() error {
	data := v.peopleForms()
	token, err := v.service.AddUser(v.user, data.Name.Value, v.form("admin") != "")
	if err == nil {
		data.Token, data.TokenOf, data.Name.Value = token, data.Name.Value, ""
	} else if data.Name.Error, err = v.nameProblem(err); err != nil {
		return err
	}
	return v.peoplePage(data)
}

func (v *visit) changeUser() (err error) {
	name := v.r.PathValue("name")
	switch change := v.form("change"); change {
	case "token":
		data := v.peopleForms()
		if data.Token, err = v.service.RotateToken(v.user, name); err != nil {
			return err
		}
		data.TokenOf = name
		return v.peoplePage(data)
	case "revoke":
		err = v.service.RevokeUser(v.user, name)
	case "promote", "demote":
		err = v.service.SetAdmin(v.user, name, change == "promote")
	default:
		err = errNotFound
	}
	if err != nil {
		return err
	}
	return v.done(peoplePath, "people.saved")
}

func (v *visit) addRole() error {
	data := v.peopleForms()
	roles, err := v.service.Roles(v.user)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(roles, func(role service.Role) bool { return role.Key == data.Key.Value }) {
		data.Key.Error = v.t("people.key_taken")
	} else if _, err = v.service.PutRole(v.user, service.Role{Key: data.Key.Value, Label: data.Label.Value, Holders: data.NewRole.Holders}); err == nil {
		return v.done(peoplePath, "people.saved")
	} else if data.Key.Error, err = v.nameProblem(err); err != nil {
		return err
	}
	return v.peoplePage(data)
}

func (v *visit) changeRole() (err error) {
	if key := v.r.PathValue("key"); v.form("change") == "delete" {
		err = v.service.DeleteRole(v.user, key)
	} else {
		_, err = v.service.PutRole(v.user, service.Role{Key: key, Label: strings.TrimSpace(v.form("label")), Holders: v.r.PostForm["holders"]})
	}
	if err != nil {
		return err
	}
	return v.done(peoplePath, "people.saved")
}
