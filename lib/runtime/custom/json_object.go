package custom

import (
	"cmp"
	"strings"

	"convoy/lib/record"
)

// A jsonObject is decoded one field at a time. CLIs use different types for the same field
// names, and one field of an unexpected type must not hide an error flag in another.
type jsonObject map[string]record.RawJSON

// getField returns the field name of object. It returns the zero value if the field is
// missing or is not a T.
func getField[T any](object jsonObject, name string) T {
	var value T
	if raw, ok := object[name]; ok {
		_ = record.Unmarshal(raw, &value)
	}
	return value
}

// getString returns the first of the named fields that is a non-empty string.
func (o jsonObject) getString(names ...string) string {
	for _, name := range names {
		if text := getField[string](o, name); text != "" {
			return text
		}
	}
	return ""
}

// hasErrorFlag reports whether o marks an error by any of the common conventions.
func (o jsonObject) hasErrorFlag() bool {
	objectType := strings.ToLower(o.getString("type"))
	status := strings.ToLower(o.getString("status"))
	return getField[bool](o, "is_error") || getField[bool](o, "isError") ||
		string(o["success"]) == "false" || string(o["ok"]) == "false" ||
		getField[bool](o, "error") || o.getString("error") != "" ||
		len(getField[jsonObject](o, "error")) > 0 || len(getField[[]record.RawJSON](o, "error")) > 0 ||
		objectType == "error" || strings.HasSuffix(objectType, ".failed") ||
		status == "error" || status == "failed" ||
		strings.HasPrefix(o.getString("subtype"), "error")
}

// getErrorMessage returns the error that the agent reports in o, or "" if there is none.
func (o jsonObject) getErrorMessage() string {
	if !o.hasErrorFlag() || !o.isFromAgent() {
		return ""
	}
	return cmp.Or(
		getField[jsonObject](o, "error").getString("message"),
		o.getString("error", "message", "result", "text"),
		strings.Join(getField[[]string](o, "errors"), "; "),
		strings.Join(getField[[]string](o, "error"), "; "),
		"its output reports an error",
	)
}

// isFromAgent reports whether the author of o is the agent, and not the user, the system or a tool.
func (o jsonObject) isFromAgent() bool {
	author := o.getString("role", "type")
	return author != "user" && author != "system" && !strings.HasPrefix(author, "tool")
}
