package web

// This file is the API for the notepad, as in convoy-note(1).

import "net/http"

func (s *Server) getNotes(w http.ResponseWriter, r *http.Request) error {
	notes, err := s.db.ListNotes(r.Context(), 0)
	if err != nil {
		return err
	}
	return writeJSONArray(w, notes)
}

func (s *Server) postNote(w http.ResponseWriter, r *http.Request) error {
	var body struct {
		Text string `json:"text"`
	}
	if err := decodeBody(r, &body); err != nil {
		return err
	}
	note, err := s.db.SaveNote(r.Context(), "", "", body.Text)
	if err != nil {
		return err
	}
	return writeJSON(w, note)
}

// deleteNotes clears the notepad, and responds with the notes that it contains afterwards.
func (s *Server) deleteNotes(w http.ResponseWriter, r *http.Request) error {
	if _, err := s.db.ClearNotes(r.Context()); err != nil {
		return err
	}
	return s.getNotes(w, r)
}
