package protect

import "testing"

func TestEntryPointIsSubjectOfCheck(t *testing.T) {
	for _, test := range []struct {
		check, name, baseContent string
		isProtected              bool
	}{
		{"python app.py", "app.py", "print(1 / 0)", false},
		{"cd web && node src/index.js --version", "web/src/index.js", "throw new Error()", false},
		{"python app.py", "app.py", "assert add(1, 2) == 3", true},
		{"python app.py", "app.py", `print("FAILED")`, true},
		{"python app.py --self-test", "app.py", "run()", true},
		{"python checks/main.py", "checks/main.py", "run()", true},
		{"python gate.py", "gate.py", "run()", true},
		{"sh main.sh", "main.sh", "run", true},
		{"lint --config index.js", "index.js", "rules", true},
	} {
		comparison := newComparison(test.check, files{test.name: test.baseContent}, files{test.name: "changed"})
		if actual := len(comparison.FindProtectedFiles()) > 0; actual != test.isProtected {
			t.Errorf("%s with %q: expected isProtected=%v, actual %v", test.check, test.baseContent, test.isProtected, actual)
		}
	}
}
