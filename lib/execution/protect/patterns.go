package protect

// This file lists the files that are protected by default.

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// testDirectories are the names of directories all of whose files are tests or test data.
var testDirectories = []string{
	"test", "tests", "Test", "Tests", "*.Tests", "*.Test", "spec", "e2e", "t", "testdata", "testsuite", "androidTest",
	"__tests__", "__mocks__", "__snapshots__", "__fixtures__", "cypress", "{unit,integration}[_-]test{,s}",
}

// testFiles are patterns for the names of tests, in any directory.
var testFiles = []string{
	"*[_.-]{test,tests,spec,unittest}.*", "test[_-]*", "{test,tests}.*", "conftest.py", "*.{bats,feature,snap,golden,t}",
	"*{Test,Tests,Spec,IT}.{java,kt,scala,groovy,cs,fs,swift,php,m,hs,cpp}", "Test[A-Z]*.java", "*_SUITE.erl",
}

// runnerFiles are patterns for the names of build entry files and of test runners' settings.
var runnerFiles = []string{
	"{GNUmakefile,makefile,Makefile}", "*.mk", "{justfile,Justfile,.justfile}", "[Tt]askfile{,.dist}.{yml,yaml}",
	"Rakefile", "magefile.go", "{gradlew,mvnw}", "{Gruntfile,gulpfile}.*", ".bazelrc",
	"{check,verify,ci,runtests,run[_-]tests}.{sh,bash}",
	"{conftest,noxfile,sitecustomize,usercustomize,pytest,unittest,runtests}.py", "{,.}pytest.{ini,toml}", "tox.{ini,toml}", ".coveragerc",
	"{jest,vitest,playwright,cypress,ava}.{config,setup,workspace}.*", "karma.conf.*", ".{mocharc,nycrc,c8rc,taprc}{,.*}",
	".rspec", "phpunit{,.dist}.xml{,.dist}", "nextest.toml", "*.runsettings",
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}

func isTestFile(name string) bool {
	for directory := range strings.SplitSeq(path.Dir(name), "/") {
		if matchesAny(testDirectories, directory) {
			return true
		}
	}
	return matchesAny(testFiles, path.Base(name))
}

func isRunnerFile(name string) bool {
	return matchesAny(runnerFiles, path.Base(name)) || matchesAny([]string{"**/.cargo/config{,.toml}"}, name)
}

// matchesUserPattern reports whether a --protect pattern matches name or one of its directories.
// A pattern without a slash applies at any depth. Any other applies from the repository's root
// and from the check's directory.
func (c *Comparison) matchesUserPattern(name string) bool {
	relativeName := strings.TrimPrefix(name, c.Directory+"/")
	return slices.ContainsFunc(c.Patterns, func(pattern string) bool {
		if !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			pattern = "**/" + pattern
		}
		pattern = strings.TrimPrefix(path.Clean(pattern), "/")
		patterns := []string{pattern, pattern + "/**"}
		return matchesAny(patterns, name) || matchesAny(patterns, relativeName)
	})
}
