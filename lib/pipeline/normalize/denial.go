package normalize

// This file explains the failure of a run in which a request was denied for lack of an answer.

import (
	"cmp"
	"fmt"
	"slices"

	"convoy/lib/config/rule"
	"convoy/lib/record"
	"convoy/lib/runtime"
	"convoy/lib/runtime/adapter"
	"convoy/lib/textutil"
)

// maxRequestDescriptionLength limits the description of a request in a failure message.
const maxRequestDescriptionLength = 200

// checkUnansweredRequests returns a failure for the first request that was denied because
// it was not answered, or nil if there is none.
func checkUnansweredRequests(turn *adapter.Turn) *record.Failure {
	for _, denial := range turn.Denials {
		if denial.By != record.ByNobody && denial.By != record.ByTimeout {
			continue
		}
		request := turn.GetDeniedRequest(denial)
		flags := suggestFlags(turn.Start, request)
		return &record.Failure{
			Class:   record.ClassPermanent,
			Code:    record.CodeDenied,
			Message: fmt.Sprintf("no user answered the %s; %s would cover it", describeRequest(request), flags),
		}
	}
	return nil
}

func describeRequest(request record.Event) string {
	if request.Type == record.RequestQuestion {
		return fmt.Sprintf("question %q", textutil.FormatOneLine(request.Target, maxRequestDescriptionLength))
	}
	subject := cmp.Or(request.Action, request.ToolName, "a tool")
	if request.Action == record.ActionOther || request.Target == "" {
		subject = cmp.Or(request.ToolName, subject)
	}
	return "request for " + textutil.FormatOneLine(subject+" "+request.Target, maxRequestDescriptionLength)
}

// suggestFlags returns the least permissive flags with which request would not have failed its run.
func suggestFlags(start record.RunStart, request record.Event) string {
	if request.Type == record.RequestQuestion || start.Mode == record.ModeAuto {
		return "--ignore-denials"
	}
	protocol := runtime.FindByProtocol(cmp.Or(start.Protocol, start.Runtime, runtime.Default))
	capabilities := cmp.Or(protocol, &unknownRuntime).Capabilities
	allowFlags := rule.FormatAllowFlags(request)
	if allowFlags != "" && capabilities.Ask && (start.Mode != record.ModePlan || rule.IsReadOnly(request)) {
		return allowFlags
	}
	if slices.Contains(capabilities.Modes, record.ModeAuto) {
		return "--mode auto"
	}
	return "--ignore-denials"
}
