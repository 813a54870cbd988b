//! Turning a mission's steps into the declarations of tasks, and refusing those that could not run. It reads folders
//! and may ask machines, so it comes before the transaction that stores them.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use st_gates::{Stage, Variables};
use st_worktree::Checkout;

use super::plan::{Folder, Planned, PlannedLoop};
use crate::config::{self, Config};
use crate::model::{
    CheckRules, Condition, Declaration, Error, GateSpec, IoContext, Machines, MissionRecord, Name,
    Part, Result, Role, Spec, fill_in,
};
use crate::ownership::Anchor;
use crate::remote::MachineFinder;
use crate::services::Services;
use crate::store::{Run, facts};
use crate::sys::existing_folder;
use crate::{agent, workspace};

pub(super) struct Declarer<'a> {
    services: &'a Services,
    config: &'a Config,
    record: &'a MissionRecord,
    /// What a step gets that says nothing: the folder, and the project's gates and setup.
    template: Spec,
    anchor: Anchor,
    variables: Variables,
}

impl<'a> Declarer<'a> {
    pub(super) fn new(
        services: &'a Services,
        config: &'a Config,
        template: Spec,
        run: &Name,
        record: &'a MissionRecord,
    ) -> Result<Self> {
        Ok(Self {
            services,
            config,
            record,
            anchor: Anchor::new(&template.dir)?,
            template,
            variables: agent::mission_variables(run, Some(record)),
        })
    }

    /// `work` are the steps that the mission's own gates and `finally` follow.
    pub(super) fn declare(&self, planned: Planned, work: &[Name]) -> Result<Declaration> {
        let Planned { name, mut step, .. } = planned;
        let variables = self.variables.clone().with("ST_STEP", name.as_str());
        let mut needs = Vec::from_iter(planned.needs.iter().map(|it| it.0.clone()));
        if step.role != Role::Work {
            needs.extend(work.iter().filter(|it| **it != name).cloned());
            needs.sort();
            needs.dedup();
        }
        step.ends = planned.needs.into_iter().collect();
        // The usual condition goes without saying, so that a step with thousands of them stays quick to load.
        let is_work = step.role == Role::Work;
        (step.ends).retain(|_, condition| !is_work || *condition != Condition::Completed);
        for seat in &mut step.seats {
            let own = seat
                .subject
                .rsplit('/')
                .next()
                .filter(|it| self.config.knows_agent(it));
            seat.agent =
                (seat.agent.take().or(own.map(String::from))).or(self.record.agent.clone());
            seat.subject = fill_in(&seat.subject, &variables);
            for setting in [&mut seat.model, &mut seat.effort].into_iter().flatten() {
                *setting = fill_in(setting, &variables);
            }
        }
        let mut text = match &step.brief {
            Some(brief) => brief.prose("", &variables),
            None if step.completes => "What the mission needs to be complete.".to_owned(),
            None => format!("The products and gates of the mission {}.", self.record.id),
        };

        let is_command = !step.commands.is_empty();
        let has_agent = !step.agentless && !is_command && planned.rounds.is_none();
        let mut spec = self.template.clone();
        spec.gates.retain(|_| has_agent);
        if has_agent {
            let is_free = step.seats.is_empty();
            spec.agent = self.record.agent.clone().filter(|_| is_free);
            self.config.defaults.give_to(&mut spec, is_free);
        } else if is_command {
            spec.agent = Some("sh".to_owned());
            spec.worktree = self.config.defaults.worktree == Some(true);
        }
        spec.machine = planned
            .machine
            .map(|it| fill_in(&it, &variables).parse())
            .transpose()?;
        spec.worktree = planned.worktree.unwrap_or(spec.worktree)
            || spec.machine.as_ref().is_some_and(|it| !it.is_local())
            || !(step.agentless || spec.branches.is_unset());
        if let Some(folder) = &planned.folder {
            self.move_to(&mut spec, folder)?;
            step.branch = folder.branch.as_ref().map(|it| fill_in(it, &variables));
        }
        spec.gates.extend(
            planned
                .after_run
                .map(|it| self.after_run_gate(&it))
                .transpose()?,
        );
        spec.gates
            .extend(planned.gates.into_iter().map(GateSpec::Kdl));

        let here = variables.with("ST_WORKSPACE", ".");
        let patterns = |globs: &[String]| match globs {
            [] => Ok::<_, Error>(Vec::new()),
            _ => Ok((self.anchor)
                .patterns(&st_owns::join(globs.iter().map(|it| fill_in(it, &here))).parse()?)),
        };
        let own = planned.checks;
        let mut spec = Spec {
            checks: CheckRules {
                patterns: patterns(&own.patterns)?,
                must_pass: own.must_pass.iter().map(|it| fill_in(it, &here)).collect(),
                may_edit: own.may_edit || spec.checks.may_edit,
                fresh: own.fresh || spec.checks.fresh,
                known_failures: own.known_failures || spec.checks.known_failures,
                retries: if own.retries > 0 {
                    own.retries
                } else {
                    spec.checks.retries
                },
                ..spec.checks
            },
            fan: planned.fan,
            attempts: planned.attempts.unwrap_or(spec.attempts),
            timeout: planned.timeout.or(spec.timeout),
            budget: planned.budget.or(spec.budget),
            stall: planned.stall.or(spec.stall),
            priority: planned.priority,
            optional: planned.optional,
            owns: patterns(&planned.owns)?,
            score: planned.score,
            step: Some(step),
            ..spec
        };
        if let Some(rounds) = planned.rounds {
            self.make_loop(&mut spec, *rounds, &mut text)?;
        }
        Ok(Declaration {
            name,
            spec,
            text,
            needs,
        })
    }

    /// Has a step work in its seat's folder.
    fn move_to(&self, spec: &mut Spec, folder: &Folder) -> Result<()> {
        let variables =
            (self.variables.clone()).with("ST_WORKSPACE", self.template.dir.to_string_lossy());
        let dir = self.template.dir.join(fill_in(&folder.path, &variables));
        if folder.is_made_if_missing {
            std::fs::create_dir_all(&dir).at("make", &dir)?;
        }
        spec.dir = existing_folder(&dir)?;
        if folder.base.is_none() && folder.branch.is_none() {
            return Ok(());
        }
        let options = workspace::BranchOptions {
            base: folder.base.as_ref().map(|it| fill_in(it, &variables)),
            into: folder.branch.as_ref().map(|it| fill_in(it, &variables)),
        };
        // Only to check both. The branch shows the result, and is not where that is merged.
        workspace::BranchPlan::new(&spec.dir, &options)?;
        if let Some((checkout, base)) = Checkout::discover(&spec.dir)?.zip(options.base) {
            spec.branches.base = checkout.find_commit(&base)?;
        }
        Ok(())
    }

    fn after_run_gate(&self, template: &str) -> Result<GateSpec> {
        let named = fill_in(template, &self.variables);
        let run: Name = named
            .strip_prefix(facts::RUN_PREFIX)
            .unwrap_or(&named)
            .parse()?;
        if self.variables.get("ST_MISSION_RUN") == Some(run.as_str()) {
            return Err(Error::unusable(
                &format!("after-run {named:?}"),
                "the run would wait for itself",
            ));
        }
        self.services.store.read(|view| Run::named(view, &run))?;
        Ok(GateSpec::Kdl(format!(
            "gate \"the run {run} is complete\" {{ field \"status\" \"{}{run}\" is \"completed\" }}",
            facts::RUN_PREFIX
        )))
    }

    /// Gives a loop its parts. For its merge it gets what its rounds' steps have: their place, their agent, and the
    /// commands of the last ones.
    fn make_loop(&self, spec: &mut Spec, planned: PlannedLoop, text: &mut String) -> Result<()> {
        let mut rules = planned.rules;
        for (part, steps) in planned.parts {
            let declared = steps.into_iter().map(|it| self.declare(it, &[]));
            rules.parts.insert(part, declared.collect::<Result<_>>()?);
        }
        let all = rules.parts.values().flatten();
        let mut seats = Vec::from_iter(all.flat_map(|it| it.spec.seats()).cloned());
        seats.dedup();
        spec.step
            .iter_mut()
            .for_each(|it| it.seats.clone_from(&seats));

        let round = rules.parts.entry(Part::Round).or_default();
        spec.worktree |= round.iter().any(|it| it.spec.worktree);
        for step in round.iter_mut().filter(|it| !it.spec.is_agentless()) {
            step.spec.worktree = spec.worktree;
        }
        let workers = Vec::from_iter(round.iter().filter(|it| !it.spec.is_agentless()));
        let first = workers
            .iter()
            .find(|it| it.spec.agent.as_deref() != Some("sh"));
        spec.agent = Some("sh".to_owned());
        if let Some(Declaration {
            spec: first,
            text: goal,
            ..
        }) = first.or(workers.first())
        {
            spec.agent = first
                .agent
                .clone()
                .or_else(|| first.seats().first()?.agent.clone());
            (spec.dir, spec.machine) = (first.dir.clone(), first.machine.clone());
            (spec.checks, spec.branches) = (first.checks.clone(), first.branches.clone());
            spec.checks.must_pass.clear();
            if text.is_empty() && !goal.contains("${") {
                text.clone_from(goal);
            }
        }
        spec.checks.may_edit = workers.iter().any(|it| it.spec.checks.may_edit);
        if workers
            .iter()
            .all(|it| !it.spec.owns.is_empty() && it.spec.dir == spec.dir)
        {
            spec.owns = workers.iter().flat_map(|it| it.spec.owns.clone()).collect();
        }
        let followed = HashSet::<_>::from_iter(workers.iter().flat_map(|it| &it.needs));
        for step in round
            .iter()
            .filter(|it| spec.worktree && !followed.contains(&it.name) && !it.spec.may_fail())
        {
            for gate in &step.spec.gates {
                let is_command = match gate {
                    GateSpec::Kdl(text) => {
                        config::restore_gate(&self.services.registry, text)?.stage()
                            == Stage::Command
                    }
                    GateSpec::Default(_) | GateSpec::Command(_) => true,
                };
                spec.gates
                    .extend((is_command && !spec.gates.contains(gate)).then(|| gate.clone()));
            }
        }
        for (part, steps) in &mut rules.parts {
            let judges = steps
                .iter_mut()
                .filter(|_| matches!(part, Part::Until | Part::Measure | Part::Review));
            judges.for_each(|it| it.spec.checks.may_edit |= spec.checks.may_edit);
        }
        spec.rounds = Some(Box::new(rules));
        Ok(())
    }

    /// Refuses a machine, an agent or a folder that a step needs and cannot have, before any work is done.
    pub(super) fn require_means(&self, declared: &[Declaration]) -> Result<()> {
        let parts = declared.iter().filter_map(|it| it.spec.rounds.as_ref());
        let inner = parts.flat_map(|it| it.parts.values().flatten());
        let (mut machines, mut agents, mut folders) =
            (BTreeSet::new(), HashSet::new(), HashSet::<&Path>::new());
        let mut hosted = Spec {
            gates: Vec::new(),
            ..self.template.clone()
        };
        for Declaration { spec, .. } in declared
            .iter()
            .filter(|it| it.spec.rounds.is_none())
            .chain(inner)
        {
            if let Some(wanted) = spec
                .machine
                .as_ref()
                .filter(|it| it.names().len() == 1 || spec.fan.is_some())
            {
                machines.extend(wanted.names().iter().cloned());
            }
            let seated = spec.seats().iter().map(|it| (it.agent.as_deref(), None));
            let own = (spec.seats().is_empty() && !spec.is_agentless())
                .then_some((spec.agent.as_deref(), spec.fan));
            agents.extend(seated.chain(own).map(|it| (it, spec.machine.as_ref())));
            if spec.worktree && folders.insert(&spec.dir) {
                // The branch that the run merges into may be still to be made.
                let unfixed = Spec {
                    branches: Default::default(),
                    ..spec.clone()
                };
                workspace::require_checkout(&self.services.home, &unfixed)?;
            }
            let names_host =
                |it: &&GateSpec| matches!(it, GateSpec::Kdl(text) if text.contains("host"));
            hosted
                .gates
                .extend(spec.gates.iter().filter(names_host).cloned());
        }
        let wanted = HashSet::<&Machines>::from_iter(agents.iter().filter_map(|it| it.1));
        (wanted.into_iter()).try_for_each(|it| self.config.machines.require(it))?;
        let hosts = config::gate_hosts(&self.services.registry, &hosted, &self.variables)?;
        machines.extend(hosts.into_iter().filter(|host| !host.contains('$')));
        MachineFinder::new(self.services, self.config).require(machines)?;
        if let Some(default) = &self.record.agent {
            let elsewhere = agents.iter().find_map(|it| it.1);
            self.config.reaching(elsewhere).agents(Some(default))?;
        }
        (agents.into_iter()).try_for_each(|((agent, fan), machine)| {
            self.config.reaching(machine).require_agents(agent, fan)
        })
    }
}

/// The steps that the mission's own gates and `finally` follow.
pub(super) fn work_of(steps: &[Planned]) -> Vec<Name> {
    let work = steps.iter().filter(|it| it.step.role != Role::Finally);
    work.map(|it| it.name.clone()).collect()
}
