package backlog

import (
	"fmt"
	"os"
)

const maxBufferedPromptBytes = 4 << 20

// A promptStore holds the prompts until the whole backlog is validated. It moves them to an
// unlinked temporary file when they exceed maxBufferedPromptBytes.
type promptStore struct {
	file     *os.File
	fileSize int64
	buffer   []byte // the bytes after fileSize
}

// A promptRange is the position of one prompt in a promptStore.
type promptRange struct{ offset, length int64 }

func (s *promptStore) addPrompt(prompt string) (promptRange, error) {
	if len(s.buffer) > maxBufferedPromptBytes {
		if err := s.flushBuffer(); err != nil {
			return promptRange{}, fmt.Errorf("cannot store the prompts in %s: %w", os.TempDir(), err)
		}
	}
	position := promptRange{s.fileSize + int64(len(s.buffer)), int64(len(prompt))}
	s.buffer = append(s.buffer, prompt...)
	return position, nil
}

func (s *promptStore) flushBuffer() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "convoy-import-"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	_, err = s.file.Write(s.buffer)
	s.fileSize += int64(len(s.buffer))
	s.buffer = s.buffer[:0]
	return err
}

func (s *promptStore) getPrompt(position promptRange) (string, error) {
	if position.offset >= s.fileSize {
		return string(s.buffer[position.offset-s.fileSize:][:position.length]), nil
	}
	prompt := make([]byte, position.length)
	_, err := s.file.ReadAt(prompt, position.offset)
	return string(prompt), err
}

func (s *promptStore) close() {
	if s.file != nil {
		_ = s.file.Close() // its content is no longer needed
	}
}
