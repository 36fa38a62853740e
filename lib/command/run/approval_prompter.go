package run

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"convoy/lib/cli"
	"convoy/lib/cli/output"
	"convoy/lib/exitcode"
	"convoy/lib/record"
	"convoy/lib/store"
	"convoy/lib/textutil"
)

// decisionAliases maps the short answers that the prompt offers to decisions.
var decisionAliases = map[string]string{
	"y":   record.DecisionAllow,
	"yes": record.DecisionAllow,
	"a":   record.DecisionAlways,
	"n":   record.DecisionDeny,
	"no":  record.DecisionDeny,
}

// An approvalPrompter asks the user at the terminal to answer a thread's requests, one at a time.
// Another client, such as convoy-answer, may answer a request first.
type approvalPrompter struct {
	db               *store.DB
	thread           string
	transcriptHidden bool // the transcript is not on the terminal, so the prompt must include a plan's text
	startReader      sync.Once

	mu          sync.Mutex
	request     *store.Approval // the request that the user was last prompted for, or nil
	answers     []string        // the answers so far, if request has several questions
	stdinClosed bool
}

// promptForOpenRequest prompts for the oldest open request, unless it has already done so.
// It first flushes printer, so that the prompt follows the transcript.
func (p *approvalPrompter) promptForOpenRequest(ctx context.Context, printer *output.EventPrinter) error {
	if !cli.IsTerminal(os.Stdin) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	requests, err := p.db.ListApprovals(ctx, store.Filter{Thread: p.thread})
	if len(requests) == 0 {
		p.request = nil
		return err
	}
	if p.request != nil && p.request.ApprovalID == requests[0].ApprovalID {
		return nil
	}
	p.request = requests[0]
	p.answers = nil
	err = printer.Close()
	if p.stdinClosed {
		p.reportStdinClosed()
		return err
	}
	cli.DiscardPendingInput(os.Stdin) // Input that was typed before the prompt must not answer it.
	p.printPrompt()
	p.startReader.Do(func() { go p.readInput(ctx) })
	return err
}

// readInput handles each line of stdin, until EOF.
func (p *approvalPrompter) readInput(ctx context.Context) {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		p.handleLine(ctx, strings.TrimSpace(lines.Text()))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stdinClosed = true
	if p.request != nil {
		fmt.Fprintln(os.Stderr)
		p.reportStdinClosed()
	}
}

func (p *approvalPrompter) reportStdinClosed() {
	cli.PrintDiagnostic("stdin has ended, so answer with convoy-answer %s, or cancel with Ctrl-C", p.request.ApprovalID)
}

func (p *approvalPrompter) printPrompt() {
	fmt.Fprint(os.Stderr, textutil.StripControlCharacters(p.formatPrompt()), " ")
}

func (p *approvalPrompter) formatPrompt() string {
	const planPrompt = "Go ahead with this plan? [y]es, or [n]o and what to change?"
	request := p.request
	switch request.Type {
	case record.RequestPlan:
		if request.Durable { // The text is that of convoy-await --approve, and not a plan.
			return request.Text + "\n[y]es, or [n]o and a reason?"
		}
		if p.transcriptHidden {
			return textutil.JoinNonEmpty("\n", request.Text, planPrompt)
		}
		return planPrompt
	case record.RequestChanges:
		return request.DescribeRequest() + "\n[y]es, or [n]o and a reason?"
	case record.RequestQuestion:
		question := record.Question{Question: request.Question, Options: request.Options}
		if len(request.Questions) > len(p.answers) {
			question = request.Questions[len(p.answers)]
		}
		lines := append([]string{question.Question}, question.Options...)
		return textutil.JoinNonEmpty("\n  ", lines...) + "\nYour answer:"
	}
	return request.DescribeRequest() + "\n[y]es, [a]lways, or [n]o and a reason?"
}

// handleLine stores the answer that line completes. It prompts again if the answer is incomplete or invalid.
func (p *approvalPrompter) handleLine(ctx context.Context, line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.request == nil {
		return
	}
	words := p.parseAnswer(line)
	if words == nil {
		p.printPrompt()
		return
	}
	if _, err := p.db.AnswerRequest(ctx, p.request.ApprovalID, words); err != nil {
		cli.PrintError(err)
		if cli.GetExitStatus(err) == exitcode.Usage {
			p.printPrompt()
		}
	}
}

// parseAnswer returns the answer as the arguments of convoy-answer, or nil if more input is needed.
func (p *approvalPrompter) parseAnswer(line string) []string {
	switch {
	case line == "":
		return nil
	case p.request.Type != record.RequestQuestion:
		return parseDecision(line)
	case strings.EqualFold(line, record.DecisionDeny):
		p.answers = nil
		return []string{line}
	}
	p.answers = append(p.answers, line)
	if len(p.answers) < len(p.request.Questions) {
		return nil
	}
	answers := p.answers
	p.answers = nil
	return answers
}

// parseDecision returns the words of line with the first one replaced by its decision. It returns nil if
// more words follow anything but a denial: "a smaller change, please" and "yes, but not there" are not
// approvals, and the agent would never receive the extra words.
func parseDecision(line string) []string {
	words := strings.Fields(line)
	firstWord := strings.ToLower(strings.TrimRight(words[0], ",.:;!"))
	words[0] = cmp.Or(decisionAliases[firstWord], firstWord)
	if words[0] != record.DecisionDeny && len(words) > 1 {
		cli.PrintDiagnostic("only \"no\" can be followed by a reason")
		return nil
	}
	return words
}
