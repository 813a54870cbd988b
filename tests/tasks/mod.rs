//! Tasks and runs: their states, their order and their scheduling.

mod accepting;
mod editing_attempts;
mod lifecycle;
mod random_plans;
mod real_agents;
mod removing_runs;
mod runs;
