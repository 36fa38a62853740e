package cmd_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestGoldenRecordSchema(t *testing.T) {
	assertGoldenLines(t, "record-schema.txt", flattenSchema("", readSchemaFile(t, "schema/records.json")))
}

func TestGoldenOpenAPI(t *testing.T) {
	assertGoldenLines(t, "openapi.txt", flattenSchema("", readSchemaFile(t, "schema/openapi.json")))
}

func readSchemaFile(t *testing.T, path string) (document map[string]any) {
	t.Helper()
	if err := json.Unmarshal(readSourceFile(t, path), &document); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return document
}

// flattenSchema returns a "PATH = VALUE" line for each leaf of node, except prose.
// No line has an array index, because the arrays of these schemas are sets.
func flattenSchema(path string, node any) (lines []string) {
	switch node := node.(type) {
	case map[string]any:
		for key, value := range node {
			// A property that is named like one of these keywords has an object as its value.
			if _, isText := value.(string); !isText || !slices.Contains([]string{"description", "summary", "title", "$comment"}, key) {
				lines = append(lines, flattenSchema(strings.TrimPrefix(path+"."+key, "."), value)...)
			}
		}
	case []any:
		for _, item := range node {
			itemLines := flattenSchema("", item)
			slices.Sort(itemLines)
			lines = append(lines, path+"[] "+strings.TrimSpace(strings.Join(itemLines, ", ")))
		}
	default:
		return []string{fmt.Sprintf("%s = %#v", path, node)}
	}
	if len(lines) == 0 {
		return []string{path + " = empty"}
	}
	return lines
}

// TestGoldenPrintedRecords pins the keys, types and enum values that the commands print for one scenario.
func TestGoldenPrintedRecords(t *testing.T) {
	t.Parallel()
	session := newShellSession(t, t.TempDir())
	var lines []string
	collectShapes := func(source, script string) {
		t.Helper()
		records := session.readRecords(script)
		if len(records) == 0 {
			t.Fatalf("%s: expected records, actual output is empty", script)
		}
		for _, record := range records {
			if record["kind"] == "heartbeat" || record["kind"] == "lease" { // only a slow run has these
				continue
			}
			prefix := fmt.Sprint(source, " ", record["kind"])
			if record["checking"] == true {
				prefix += "(check)"
			}
			lines = append(lines, describeRecordFields(prefix+" ", record)...)
		}
	}
	collectListings := func(listings ...string) {
		t.Helper()
		for _, listing := range listings {
			collectShapes("ls-"+listing, "convoy-ls "+listing)
		}
	}

	session.requireSuccess(`git init --quiet repo
		git -C repo -c user.name=Test -c user.email=test@example.invalid commit --quiet --allow-empty --message initial`)
	collectShapes("schedule", `convoy-schedule add yearly --cron '0 0 1 1 *' --timezone UTC --queue unserved -r shell true`)
	// The first turn waits for an approval. Its check fails, and prints the script of the fix turn.
	// The step lasts at least 1 ms, because a durationMs of 0 is omitted.
	collectShapes("send", `convoy-send -t feature -C repo --worktree --setup 'echo setup' \
			--check 'test -e fixed || { printf "[%s]\n" "[touch fixed]"; exit 1; }' '[[used 0.5 3600; call_tool make; ask make]]'
		convoy-send -t dependent -r shell --needs feature 'convoy-step name -- sh -c "sleep 0.01; echo output"; convoy-await --hook token'
		convoy-send -t failing -r shell --needs feature 'echo error >&2; exit 9'
		convoy-send -t delayed -r shell --at 2200-01-01 true`)
	collectListings("threads", "messages", "schedules")
	collectShapes("ls-health", `convoy-ls health || test $? -eq 1`) // no worker is a problem

	session.startProcess(`convoy-claim | tee orders | convoy-spawn | tee spawned | convoy-normalize | tee normalized | convoy-append >appended || true; touch exited`)
	session.waitForSuccess(`convoy-ls approvals | grep -q .`)
	collectListings("approvals", "workers", "threads", "messages")
	collectShapes("answer", `convoy-answer "$(convoy-ls approvals | jq -r .approvalId)" allow`)
	session.waitForSuccess(`test -e exited`)

	collectShapes("claim", `cat orders`)
	collectShapes("spawn", `cat spawned`)
	collectShapes("normalize", `cat normalized`)
	collectShapes("append", `cat appended`)
	collectShapes("tail", `convoy-tail --all`)
	collectListings("threads", "messages", "runs", "steps", "runtimes")
	assertGoldenLines(t, "printed-records.txt", lines)
}

// printedEnumPattern matches the keys whose values are pinned.
var printedEnumPattern = regexp.MustCompile(`^(action|billing|by|class|code|decision|mode|outcome|phase|reason|runtime|state|status|stream|type)$`)

// describeRecordFields returns a line for each field of object, with its enum value or else its type.
func describeRecordFields(prefix string, object map[string]any) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		values, isArray := object[key].([]any)
		path := prefix + key
		if isArray {
			path += "[]"
		} else {
			values = []any{object[key]}
		}
		for _, value := range values {
			switch value := value.(type) {
			case map[string]any:
				lines = append(lines, describeRecordFields(path+".", value)...)
			case string:
				if printedEnumPattern.MatchString(key) || key == "why" && (object["kind"] == "run-end" || object["kind"] == "cancel") {
					lines = append(lines, fmt.Sprintf("%s = %q", path, value))
				} else {
					lines = append(lines, path+" string")
				}
			case float64:
				lines = append(lines, path+" number")
			default:
				lines = append(lines, fmt.Sprintf("%s = %v", path, value))
			}
		}
	}
	return lines
}
