package console

import (
	"strings"

	"github.com/pabal-mq/pabal/internal/admin"
	"github.com/pabal-mq/pabal/internal/auth"
	"github.com/pabal-mq/pabal/internal/phrase"
)

func listUsers(v *visit) data {
	return data{"List": ask(v, admin.ListUsers, v.paging()), "Roles": ask(v, admin.ListRoles, v.whole().Paging).Items}
}

func newUser(v *visit) data {
	u := admin.User{Access: auth.NoAccess}
	if ask(v, admin.ListUsers, admin.Paging{Limit: 1}).Total == 0 {
		u.Access = auth.Admin // the first has to be one
	}
	return data{"User": u, "Roles": ""}
}

func editUser(v *visit) data {
	u := ask(v, admin.GetUser, admin.Global{Name: v.named().Name})
	return data{"User": u, "Roles": strings.Join(u.Roles, ", ")}
}

func (v *visit) userChange(name string) admin.UserChange {
	change := admin.UserChange{Name: name, Access: auth.Access(v.field("access")), Roles: &[]string{}}
	for role := range strings.SplitSeq(v.field("roles"), ",") {
		if role = strings.TrimSpace(role); role != "" {
			*change.Roles = append(*change.Roles, role)
		}
	}
	if password := v.Field("password"); password != "" {
		change.Password = &password
	}
	return change
}

func createUser(v *visit) string {
	change := v.userChange(v.field("name"))
	if pattern := v.field("pattern"); pattern != "" {
		change.Permissions = &[]auth.Permission{{VHost: v.VHost, Pattern: pattern, Allow: []string{"send", "consume", "create"}}}
	}
	ask(v, admin.CreateUser, change)
	v.flash(v.Say("The changes are in force."))
	return v.At("users")
}

func changeUser(v *visit) string {
	change := v.userChange(v.named().Name)
	if ask(v, admin.GetUser, admin.Global{Name: change.Name}).Access == change.Access {
		change.Access = "" // it may come from a role, and must not outlast that
	}
	ask(v, admin.ChangeUser, change)
	v.flash(v.Say("The changes are in force."))
	return v.At("users")
}

func askDeleteUser(v *visit) question {
	u := ask(v, admin.GetUser, admin.Global{Name: v.named().Name})
	return question{
		Title: v.Say("Delete {0}?", phrase.Quoted(u.Name)), Button: v.Say("Delete"), Back: v.At("users"),
		Text: v.Say("The user's connections are closed at once.") + " " + v.Say("This cannot be undone."),
	}
}

func deleteUser(v *visit) string {
	ask(v, admin.DeleteUser, admin.Global{Name: v.named().Name})
	v.flash(v.Say("{0} has been deleted.", phrase.Quoted(v.named().Name)))
	return v.At("users")
}
