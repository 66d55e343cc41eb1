package manage

import (
	"context"
	"reflect"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/pabal-mq/pabal/internal/admin"
)

const completionTimeout = 2 * time.Second

// nameLists says which list has the names for each kind of argument.
var nameLists = map[string]*admin.Operation{
	"QUEUE": admin.ListQueues.Operation, "TARGET": admin.ListQueues.Operation, "TOPIC": admin.ListTopics.Operation,
	"EXCHANGE": admin.ListExchanges.Operation, "ALIAS": admin.ListAliases.Operation, "POLICY": admin.ListPolicies.Operation,
	"VHOST": admin.ListVHosts.Operation, "USER": admin.ListUsers.Operation, "ROLE": admin.ListRoles.Operation,
	"FACTORY": admin.ListFactories.Operation, "VIRTUAL-TOPIC": admin.ListVirtualTopics.Operation,
	"COMPOSITE": admin.ListComposites.Operation,
}

func completion(words []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(words) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		kind := strings.Trim(words[len(args)], "[].")
		if kind == "FILE" {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return Names(cmd, kind, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// Names returns the names of a kind, such as QUEUE, that start with a prefix; or none, if they cannot be had at once.
func Names(cmd *cobra.Command, kind, prefix string) (names []string) {
	op := nameLists[kind]
	if op == nil {
		return nil
	}
	cmd.SetIn(strings.NewReader("")) // it must not ask for a password
	remote, err := Connect(cmd)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), completionTimeout)
	defer cancel()
	request, page := reflect.New(op.Request).Elem(), reflect.New(op.Result)
	request.FieldByName("Match").SetString(prefix)
	request.FieldByName("Limit").SetInt(admin.MaxLimit)
	if (&Env{Command: cmd, Remote: remote}).Call(ctx, op, request.Interface(), page.Interface()) != nil {
		return nil
	}
	for _, item := range page.Elem().FieldByName("Items").Seq2() {
		if name := item.FieldByName("Name").String(); strings.HasPrefix(name, prefix) && !strings.ContainsFunc(name, unicode.IsControl) {
			names = append(names, name)
		}
	}
	return names
}
