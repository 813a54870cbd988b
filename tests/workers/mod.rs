//! Workers: headless, in tmux, adopted, and asked about their work.

mod adopting;
mod asking;
mod headless;
mod tmux;
