completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = cli/completion/plait.bash
