//! One tool for each operation, named like its command. Whatever sets an agent to work counts as destructive,
//! since that may overwrite and delete files.

use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use serde_json::json;
use st_tasks::{
    CleanOptions, Error, MergeOptions, PickOptions, Placement, RunEvent, RunOptions, StartOptions,
    Text,
};

use super::arguments::{
    Diff, Follow, Merge, Message, Pick, Plan, Pull, Retry, Task, Wait, WaitFor, Work, Worker,
};
use super::arguments::{Edit, Import, Remove};
use super::results::{self, schema};
use super::{Context, Server};
use crate::{ui, view};

/// How much of an output or a patch a model gets at once.
const TEXT_BYTES: usize = 40_000;
const MAX_FILES: usize = 200;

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
    #[tool(annotations(read_only_hint = true), output_schema = schema(results::STATUS))]
    async fn status(&self, context: Context) -> CallToolResult {
        self.call(context, |project| Ok(json!(project.status()?)))
            .await
    }

    /// What became of each task, with what needs a look first: proof, files, commits, attempts, time, tokens and cost.
    #[tool(annotations(read_only_hint = true), output_schema = schema(results::RUN_REPORT))]
    async fn run_report(&self, context: Context) -> CallToolResult {
        self.call(context, |project| Ok(json!(project.report()?)))
            .await
    }

    /// Adds a task to the plan. Nothing starts before task_run or task_start.
    #[tool(annotations(destructive_hint = false), output_schema = schema(results::TASK_CREATE))]
    async fn task_create(
        &self,
        context: Context,
        Parameters(work): Parameters<Work>,
    ) -> CallToolResult {
        self.call(context, |project| {
            let work = work.check()?;
            Ok(json!(match &work.from {
                Some(from) => project.create_task_from(
                    from,
                    work.name,
                    &work.text,
                    &work.deps,
                    &work.options
                )?,
                None => project.create_task(work.name, &work.text, &work.deps, &work.options)?,
            }))
        })
        .await
    }

    /// Adds many tasks at once, in any order, with the gates and defaults of st.toml. It adds all or none, and leaves
    /// out those that the run has already.
    #[tool(annotations(destructive_hint = false), output_schema = schema(results::TASK_IMPORT))]
    async fn task_import(
        &self,
        context: Context,
        Parameters(import): Parameters<Import>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!(project.import_tasks(
                import.list.as_bytes(),
                "the list",
                &Default::default()
            )?))
        })
        .await
    }

    /// Changes a task's text, dependencies or priority. Only the user can change its gates.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::TASK_CREATE))]
    async fn task_edit(
        &self,
        context: Context,
        Parameters(edit): Parameters<Edit>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            let text = edit.text.map(|it| Text::new(it, "the task")).transpose()?;
            let deps = edit.deps.as_deref().map(crate::args::names).transpose()?;
            let mut options = st_tasks::WorkOptions::default();
            options.priority = edit.priority;
            Ok(json!(project.edit_task_and_deps(
                &edit.name,
                text.as_ref(),
                deps.as_deref(),
                &options
            )?))
        })
        .await
    }

    /// Takes tasks out of the plan, unless one is at work or another depends on it. Their work goes to the trash.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::TASK_RM))]
    async fn task_rm(
        &self,
        context: Context,
        Parameters(remove): Parameters<Remove>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!(project.remove_tasks(&remove.names, false)?))
        })
        .await
    }

    /// Starts tasks as they become ready, until all are done or nothing more can be. Only this call starts
    /// them, so repeat it while its outcome is still-running.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::TASK_RUN))]
    async fn task_run(
        &self,
        context: Context,
        Parameters(plan): Parameters<Plan>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            let (mut options, mut notes) = (RunOptions::default(), Vec::new());
            options.merge = plan.merge;
            options.merge_style = plan.merge_style.map(|it| it.parse()).transpose()?;
            options.jobs = plan.jobs;
            options.tasks = crate::args::names(&plan.names)?;
            options.budget = plan.budget.map(|it| it.parse()).transpose()?;
            options.timeout = plan.wait_seconds.limit();
            let pr = plan.pr.map(|it| it.parse()).transpose()?;
            let outcome = project.deliver_plan(&options, pr, |event| {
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
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::TASK_START))]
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
    #[tool(annotations(read_only_hint = true), output_schema = schema(results::TASK_WAIT))]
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
    #[tool(annotations(read_only_hint = true), output_schema = schema(results::TASK_SHOW))]
    async fn task_show(
        &self,
        context: Context,
        Parameters(task): Parameters<Task>,
    ) -> CallToolResult {
        self.call(context, move |project| Ok(json!(project.task(&task.name)?)))
            .await
    }

    /// Takes a failed or cancelled task back to ready. Its worktree first gets the latest of the user's branch.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::TASK_RETRY))]
    async fn task_retry(
        &self,
        context: Context,
        Parameters(retry): Parameters<Retry>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            let feedback = retry.feedback.map(|text| Text::new(text, "the feedback"));
            let feedback = feedback.transpose()?;
            match (retry.name, retry.failed) {
                (Some(name), false) => Ok(json!(project.retry_task(&name, feedback.as_ref())?)),
                (name, true) => Ok(json!({ "tasks": project.retry_tasks(name.as_slice(), true, feedback.as_ref())? })),
                (None, false) => Err(Error::Unusable { what: "this retry".to_owned(), why: "give `name` or `failed`".to_owned() }),
            }
        })
        .await
    }

    /// Cancels a task, or stops a worker or a fan. The files stay.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::TASK_CANCEL))]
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
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::WORKER_START))]
    async fn worker_start(
        &self,
        context: Context,
        Parameters(work): Parameters<Work>,
    ) -> CallToolResult {
        self.call(context, |project| {
            let work = work.check()?;
            if !work.deps.is_empty() || work.from.is_some() {
                let (what, why) = (
                    "deps or from".to_owned(),
                    "only task_create takes them".to_owned(),
                );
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
    #[tool(annotations(read_only_hint = true), output_schema = schema(results::WORKER_WAIT))]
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
    #[tool(annotations(read_only_hint = true), output_schema = schema(results::WORKER_READ))]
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

    /// Sends a worker a message. One that has finished goes on with it, and is verified again. To one that has
    /// asked a question, it is the answer.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::WORKER_SEND))]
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
    #[tool(annotations(read_only_hint = true), output_schema = schema(results::WORKER_DIFF))]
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
                "files": view::data::files(&review.files[..review.files.len().min(MAX_FILES)]),
                "diff": String::from_utf8_lossy(&buffer[..length]),
                "cut": is_full || review.files.len() > MAX_FILES,
            }))
        })
        .await
    }

    /// Merges a worker that has passed into the user's checkout, if the result passes its gates too.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::WORKER_MERGE))]
    async fn worker_merge(
        &self,
        context: Context,
        Parameters(merge): Parameters<Merge>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            let mut options = MergeOptions::default();
            options.commit = merge.commit;
            options.style = merge.merge_style.map(|it| it.parse()).transpose()?;
            options.fresh_gates = merge.fresh_gates;
            (merge.into.iter())
                .try_for_each(|branch| project.merge_into(Some(&merge.id), branch))?;
            options.tree = merge.tree.map(|tree| tree.parse()).transpose()?;
            Ok(json!(project.merge_worker(&merge.id, &options)?))
        })
        .await
    }

    /// Pushes a worker's passed work, and opens or updates its pull request. It opens a closed one again.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::WORKER_PR))]
    async fn worker_pr(
        &self,
        context: Context,
        Parameters(pull): Parameters<Pull>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!(project.open_pull_request(
                &pull.id,
                pull.wait_seconds.limit(),
                |_| {}
            )?))
        })
        .await
    }

    /// Sends the pull requests' review comments and failed checks to their workers, and pushes what passes, until all
    /// are merged or need a person. Only this call does so; repeat it while its outcome is still-running.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::RUN_FOLLOW))]
    async fn run_follow(
        &self,
        context: Context,
        Parameters(follow): Parameters<Follow>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            let mut options = st_tasks::FollowOptions::default();
            options.once = follow.once;
            options.timeout = follow.wait_seconds.limit();
            match project.follow_pull_requests(&options, |_| {}) {
                Err(Error::TimedOut) => Ok(
                    json!({ "outcome": "still-running", "attention": project.status()?.attention }),
                ),
                followed => Ok(json!(followed?)),
            }
        })
        .await
    }

    /// A fan's workers side by side: state, size of the change, verdicts, time, tokens and summary.
    #[tool(annotations(read_only_hint = true), output_schema = schema(results::WORKER_FAN))]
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

    /// After a conflict, or gates that fail on the result of a merge: begins that merge in the worker's worktree, and
    /// has its agent resolve it. Wait for the worker, then merge again.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::WORKER_RESOLVE))]
    async fn worker_resolve(
        &self,
        context: Context,
        Parameters(worker): Parameters<Worker>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!(project.resolve(&worker.id)?))
        })
        .await
    }

    /// Takes a task's merged work out of the branch again, if the result passes the project's gates. Only if the user
    /// asks for that. task_retry then starts it afresh.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::TASK_REVERT))]
    async fn task_revert(
        &self,
        context: Context,
        Parameters(task): Parameters<Task>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            Ok(json!(
                project
                    .revert_tasks(&[task.name], &Default::default())?
                    .pop()
            ))
        })
        .await
    }

    /// Merges one of a fan's workers, and puts the others in the trash. If `merge` is null, it is merged
    /// once a person has approved it.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::WORKER_PICK))]
    async fn worker_pick(
        &self,
        context: Context,
        Parameters(pick): Parameters<Pick>,
    ) -> CallToolResult {
        self.call(context, move |project| {
            if pick.best || pick.score.is_some() || pick.judge.is_some() {
                project
                    .wait_for_workers(std::slice::from_ref(&pick.id), pick.wait_seconds.limit())?;
            }
            let mut options = PickOptions::default();
            options.commit = pick.commit;
            options.keep = pick.keep;
            options.best = pick.best;
            options.score = pick.score;
            options.score_higher = pick.score_higher;
            options.judge = pick.judge;
            Ok(json!(project.pick(&pick.id, &options)?))
        })
        .await
    }

    /// Removes a worker's worktree and branch. It refuses one whose work is not merged.
    #[tool(annotations(destructive_hint = true), output_schema = schema(results::WORKER_CLEAN))]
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
