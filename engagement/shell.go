package engagement

// A ShellRequest asks for a terminal in a VM that stays. The caller's latest
// shell there with the same arguments is entered again; without one, one is started.
type ShellRequest struct {
	Argv     []string          `json:"argv,omitempty" doc:"bash --login by default."`
	Terminal Terminal          `json:"terminal"`
	Env      map[string]string `json:"env,omitempty" doc:"For a new shell."`
	Reason   string            `json:"reason,omitempty" maxLength:"2000" doc:"Why the caller wants a new shell, for the record."`
	New      bool              `json:"new,omitempty" doc:"Start one, though there is one to enter."`
	Run      string            `json:"run,omitempty" maxLength:"64" doc:"Enter this shell, and start none."`
}

// A Shell is a run on a terminal that lasts as long as its VM. Its screen is
// the run's output, its keys are the run's input, and cancelling the run ends it.
type Shell struct {
	Run     Run  `json:"run"`
	Resumed bool `json:"resumed" doc:"It was there already."`
	After   int  `json:"after" doc:"Read its output after this chunk, to show what it last wrote."`
}
