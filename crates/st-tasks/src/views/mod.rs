//! What people and scripts get to see. These types are also the JSON of the command line, so keys may be
//! added and never removed.

mod change;
mod fan;
mod gates;
mod output;
mod preview;
mod pulls;
mod report;
mod review;
mod rounds;
mod space;
mod spending;
mod summaries;
mod task;
mod trees;
mod warnings;

pub(crate) use self::change::WorkerChange;
pub use self::fan::FanWorker;
pub(crate) use self::fan::compare_workers;
pub use self::gates::{GateCheck, GateReport};
pub(crate) use self::output::{output_tail, read_output};
pub use self::preview::{FileStatus, Preview, PreviewFile, Whereabouts};
pub(crate) use self::preview::{preview, since_review};
pub use self::pulls::{PullRequest, PullRequests};
pub use self::report::Span;
pub(crate) use self::report::brief_report;
pub(crate) use self::report::run_report;
pub use self::report::{
    ReportedAttempt, ReportedCommit, ReportedFile, ReportedTask, RunReport, TimeSpent,
};
pub use self::review::Review;
pub(crate) use self::review::read_work_file;
pub(crate) use self::review::{repository, review};
pub use self::rounds::ReportedRound;
pub use self::space::SpaceUsed;
pub(crate) use self::space::space_used;
pub use self::spending::Spending;
pub use self::summaries::{RunSummary, Status, TaskSummary, WorkerSummary};
pub(crate) use self::summaries::{lost_summaries, run_summaries, task_summaries, worker_summaries};
pub use self::task::{AttemptReport, TaskReport};
pub use self::trees::{Trashed, TreeSummary};
pub(crate) use self::warnings::with_warnings;
