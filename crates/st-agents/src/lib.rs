//! Starts coding agents, headless or in tmux, and reports what they do.
