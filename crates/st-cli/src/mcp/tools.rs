//! One tool for each operation, named like its command.

use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use serde_json::json;
use st_tasks::{
    CleanOptions, Error, MergeOptions, PickOptions, Placement, RunEvent, RunOptions, StartOptions,
    Text,
};

use super::arguments::{
    Diff, Merge, Message, Pick, Plan, Retry, Task, Wait, WaitFor, Work, Worker,
};
use super::{Context, Server};
use crate::{ui, view};

/// How much of an output or a patch a model gets at once.
const TEXT_BYTES: usize = 40_000;
const MOST_FILES: usize = 200;

#[tool_handler(
    name = "st",
    instructions = "st runs coding agents as workers on this project, checks their work with gates and merges it. \
        Create tasks with task_create, each with a gate, then call task_run until it is done. For several tries \
        at one task, give it a fan, compare with worker_fan and keep one with worker_pick. Human gates are for \
        the user to answer, with `st web` or `st attention`."
)]
impl ServerHandler for Server {}

#[tool_router]
impl Server {
    /// The run at one moment: its tasks, workers, refused writes, tokens and what needs a person.
    #[tool(annotations(read_only_hint = true))]
    async fn status(&self, context: Context) -> CallToolResult {
        self.call(context, |project| Ok(json!(project.status()?)))
            .await
    }

    /// Adds a task to the plan. Nothing starts before task_run or task_start.
    #[tool(annotations(destructive_hint = false))]
    async fn task_create(
        &self,
        context: Context,
        Parameters(work): Parameters<Work>,
    ) -> CallToolResult {
        self.call(context, |project| {
            let work = work.check()?;
            Ok(json!(project.create_task(
                work.name,
                &work.text,
                &work.deps,
                &work.options
            )?))
        })
        .await
    }

    /// Starts tasks as they become ready, until all are done or nothing more can be. Only this call starts
    /// them, so repeat it while its outcome is still-running.
    #[tool]
    async fn task_run(
        &self,
        context: Context,
        Parameters(plan): Parameters<Plan>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            let (mut options, mut notes) = (RunOptions::default(), Vec::new());
            options.merge = plan.merge;
            options.jobs = plan.jobs;
            options.timeout = plan.wait_seconds.limit();
            let outcome = project.run_plan(&options, |event| {
                if let RunEvent::Refused(error) = event {
                    notes.push(ui::plain(ui::explained(error)));
                }
            });
            let mut data = match outcome {
                // The model has to hear that it waits for a person, or it would wait all night.
                Err(Error::TimedOut) => {
                    json!({ "outcome": "still-running", "attention": project.status()?.attention })
                }
                outcome => json!(outcome?),
            };
            data["refused"] = json!(notes);
            Ok(data)
        })
        .await
    }

    /// Starts one task whose dependencies are done, and returns once its agent runs.
    #[tool(annotations(destructive_hint = false))]
    async fn task_start(
        &self,
        context: Context,
        Parameters(task): Parameters<Task>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!({ "workers": project.start_task(&task.name, &StartOptions::default())? }))
        })
        .await
    }

    /// Waits until a task can start, and names it. Other outcomes are done, held-back and blocked.
    #[tool(annotations(read_only_hint = true))]
    async fn task_wait(
        &self,
        context: Context,
        Parameters(wait): Parameters<Wait>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(view::data::next(
                &project.wait_for_task(wait.wait_seconds.limit())?,
            ))
        })
        .await
    }

    /// A task's text, attempts, verdicts with their evidence, and what it waits for.
    #[tool(annotations(read_only_hint = true))]
    async fn task_show(
        &self,
        context: Context,
        Parameters(task): Parameters<Task>,
    ) -> CallToolResult {
        self.call(context, move |project| Ok(json!(project.task(&task.name)?)))
            .await
    }

    /// Takes a failed or cancelled task back to ready.
    #[tool(annotations(destructive_hint = false))]
    async fn task_retry(
        &self,
        context: Context,
        Parameters(retry): Parameters<Retry>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            let feedback = retry.feedback.map(|text| Text::new(text, "the feedback"));
            Ok(json!(
                project.retry_task(&retry.name, feedback.transpose()?.as_ref())?
            ))
        })
        .await
    }

    /// Cancels a task, or stops a worker or a fan. The files stay.
    #[tool]
    async fn task_cancel(
        &self,
        context: Context,
        Parameters(task): Parameters<Task>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!(project.cancel_task(&task.name)?))
        })
        .await
    }

    /// Starts a worker, or a fan, at once and outside the plan.
    #[tool(annotations(destructive_hint = false))]
    async fn worker_start(
        &self,
        context: Context,
        Parameters(work): Parameters<Work>,
    ) -> CallToolResult {
        self.call(context, |project| {
            let work = work.check()?;
            if !work.deps.is_empty() {
                let (what, why) = ("deps".to_owned(), "only task_create takes them".to_owned());
                return Err(Error::Unusable { what, why });
            }
            let workers = project.start_worker(
                Some(work.name),
                &work.text,
                &work.options,
                Placement::Automatic,
            )?;
            Ok(json!({ "workers": workers }))
        })
        .await
    }

    /// Waits until each of these workers has passed, failed or gone.
    #[tool(annotations(read_only_hint = true))]
    async fn worker_wait(
        &self,
        context: Context,
        Parameters(wait): Parameters<WaitFor>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!({ "workers": project.wait_for_workers(&wait.ids, wait.wait_seconds.limit())? }))
        })
        .await
    }

    /// The end of what a worker has printed.
    #[tool(annotations(read_only_hint = true))]
    async fn worker_read(
        &self,
        context: Context,
        Parameters(worker): Parameters<Worker>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!({ "output": ui::plain(project.output_tail(&worker.id, TEXT_BYTES as u64)?) }))
        })
        .await
    }

    /// Sends a worker a message. One that has finished goes on with it, and is verified again.
    #[tool(annotations(destructive_hint = false))]
    async fn worker_send(
        &self,
        context: Context,
        Parameters(message): Parameters<Message>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!(project.send(
                &message.id,
                &Text::new(message.text, "the message")?
            )?))
        })
        .await
    }

    /// What a worker changed in its worktree, committed or not. If `cut` is true, ask for fewer paths.
    #[tool(annotations(read_only_hint = true))]
    async fn worker_diff(
        &self,
        context: Context,
        Parameters(diff): Parameters<Diff>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            let (review, mut buffer) = (project.review(&diff.id)?, vec![0; TEXT_BYTES]);
            let mut room = buffer.as_mut_slice();
            let written =
                project.patch(&diff.id, &review.base, &review.tree, &diff.paths, &mut room);
            let length = TEXT_BYTES - room.len();
            let is_full = length == TEXT_BYTES;
            written.or_else(|error| if is_full { Ok(()) } else { Err(error) })?;
            Ok(json!({
                "tree": review.tree,
                "files": view::data::files(&review.files[..review.files.len().min(MOST_FILES)]),
                "diff": String::from_utf8_lossy(&buffer[..length]),
                "cut": is_full || review.files.len() > MOST_FILES,
            }))
        })
        .await
    }

    /// Merges a worker that has passed into the user's checkout, if the result passes its gates too.
    #[tool]
    async fn worker_merge(
        &self,
        context: Context,
        Parameters(merge): Parameters<Merge>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            let mut options = MergeOptions::default();
            options.commit = merge.commit;
            options.tree = merge.tree.map(|tree| tree.parse()).transpose()?;
            Ok(json!(project.merge_worker(&merge.id, &options)?))
        })
        .await
    }

    /// A fan's workers side by side: state, size of the change, verdicts, time, tokens and summary.
    #[tool(annotations(read_only_hint = true))]
    async fn worker_fan(
        &self,
        context: Context,
        Parameters(fan): Parameters<Worker>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!({ "workers": project.fan(Some(&fan.id))? }))
        })
        .await
    }

    /// Merges one of a fan's workers, and puts the others in the trash. If `merge` is null, it is merged
    /// once a person has approved it.
    #[tool]
    async fn worker_pick(
        &self,
        context: Context,
        Parameters(pick): Parameters<Pick>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            if pick.best {
                project
                    .wait_for_workers(std::slice::from_ref(&pick.id), pick.wait_seconds.limit())?;
            }
            let mut options = PickOptions::default();
            options.commit = pick.commit;
            options.keep = pick.keep;
            options.best = pick.best;
            Ok(json!(project.pick(&pick.id, &options)?))
        })
        .await
    }

    /// Removes a worker's worktree and branch. It refuses one whose work is not merged.
    #[tool]
    async fn worker_clean(
        &self,
        context: Context,
        Parameters(worker): Parameters<Worker>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!({ "cleaned": project.clean(&worker.id, &CleanOptions::default())? }))
        })
        .await
    }
}
