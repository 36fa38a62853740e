// Command man maintains the manual. Run it from the repository root.
//
//	man OUTPUT_DIRECTORY   converts each man/NAME.N.md to roff, as OUTPUT_DIRECTORY/manN/NAME.N
//	man -update BIN        rewrites the OPTIONS section of each man/convoy-*.1.md from the command in BIN
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

func main() {
	log.SetFlags(0)
	switch arguments := os.Args[1:]; {
	case len(arguments) == 2 && arguments[0] == "-update":
		// The pattern excludes convoy(1): the dispatcher has no grammar.
		processPages("man/convoy-*.1.md", func(path string) error { return updateOptions(path, arguments[1]) })
	case len(arguments) == 1 && !strings.HasPrefix(arguments[0], "-"):
		processPages("man/*.[1-8].md", func(path string) error { return convertPage(path, arguments[0]) })
	default:
		log.Fatal("usage: man OUTPUT_DIRECTORY\n       man -update BIN")
	}
}

// processPages calls process for each file that matches pattern, and exits at the first error.
func processPages(pattern string, process func(path string) error) {
	paths, _ := filepath.Glob(pattern) // the only possible error is a malformed pattern
	if len(paths) == 0 {
		log.Fatalf("no file matches %s: run this command from the repository root", pattern)
	}
	for _, path := range paths {
		if err := process(path); err != nil {
			log.Fatalf("%s: %v", path, err)
		}
	}
}

// convertPage converts the Markdown page at path to roff, and writes it under outputDirectory.
func convertPage(path, outputDirectory string) error {
	fileName := strings.TrimSuffix(filepath.Base(path), ".md")
	name, section := fileName[:len(fileName)-2], fileName[len(fileName)-1:]
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	body, hasTitle := strings.CutPrefix(string(source), "# "+name+" "+section+"\n")
	if !hasTitle {
		return fmt.Errorf("the first line must be: # %s %s", name, section)
	}
	sectionDirectory := filepath.Join(outputDirectory, "man"+section)
	if err := os.MkdirAll(sectionDirectory, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(sectionDirectory, fileName), renderRoff(name, section, body), 0o644)
}

// optionsHeader starts the OPTIONS section. The comment is visible only in the Markdown source.
const optionsHeader = "\n## OPTIONS\n\n<!-- Generated from the command's flags by `make manual-options`. Do not edit. -->\n\n"

// optionsSection matches from the OPTIONS heading to the start of the next heading.
var optionsSection = regexp.MustCompile(`(?s)\n## OPTIONS\n.*?\n## `)

// updateOptions replaces the OPTIONS section of the page at path with the output of
// "COMMAND --manual", where COMMAND is the page's command in binDirectory.
func updateOptions(path, binDirectory string) error {
	source, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !optionsSection.Match(source) {
		return fmt.Errorf("missing heading %q: add it after the DESCRIPTION section", "## OPTIONS")
	}
	executable, err := filepath.Abs(filepath.Join(binDirectory, strings.TrimSuffix(filepath.Base(path), ".1.md")))
	if err != nil {
		return err
	}
	options, err := exec.Command(executable, "--manual").Output()
	if err != nil {
		return fmt.Errorf("running %s --manual: %w", executable, err)
	}
	section := optionsHeader + strings.TrimSpace(string(options)) + "\n\n## "
	return os.WriteFile(path, optionsSection.ReplaceAllLiteral(source, []byte(section)), 0o644)
}
