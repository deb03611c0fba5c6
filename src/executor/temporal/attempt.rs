//! One order on a host: the same stages as in a local run, between a fetch and a push.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::messages::{
    Checked, Delivery, EVIDENCE, Order, Transport, delivery_ref, fingerprint, log_in, logs_of,
    order_ref,
};
use super::queue::{Heartbeat, PULSE, Ticket, VERSION};
use crate::agent;
use crate::executor::{Error, HostConfig, Result};
use crate::git::worktree::files;
use crate::model::text::one_line;
use crate::model::{AgentSpec, Cancel, CommitId, Failure};
use crate::stages::{self, StageSettings, WorkEnding, Worked};
use crate::workspace::{Logs, Workspace};

pub struct Attempt<'a> {
    pub config: &'a HostConfig,
    pub post: &'a Transport,
    pub beat: &'a Mutex<Heartbeat>,
    pub cancel: Cancel,
}

/// Why the ticket goes back to the queue. It costs the unit nothing.
pub enum Fault {
    Passing(Error),
    /// Only this host's operator can fix it.
    Unfit(Error),
}

/// How long a host waits for the remote, before it lets a ticket go.
const TIME_LIMIT: Duration = Duration::from_mins(10);
const SAME_PLAN: &str = "give this host the coordinator's plan, and start `fanout worker` again";

impl Attempt<'_> {
    /// Returns the delivery, which is on the remote.
    pub fn run(
        &self,
        Ticket { version, order: id }: &Ticket,
    ) -> std::result::Result<CommitId, Fault> {
        if version != VERSION {
            let message = format!(
                "the coordinator runs fanout {}, and this is {VERSION}",
                one_line(version, 40)
            );
            return Err(Fault::Unfit(Error::refused(
                message,
                "run one version everywhere",
            )));
        }
        self.insist("fetch its order", || {
            self.post.receive(id, &order_ref(id), false)
        })
        .map_err(Fault::Passing)?;
        let mut order: Order = self.post.letter(id).map_err(Fault::Unfit)?;
        order.request.agent = self.equip(&order).map_err(Fault::Unfit)?;
        self.fulfil(id, order)
            .map_err(|error| match (self.config.low_disk)() {
                Some(low) => Fault::Unfit(disk_is_full(low)),
                // The coordinator has seen `setup` pass on the target.
                None if matches!(error, Error::Stage(stages::Error::Setup(_))) => {
                    Fault::Unfit(error)
                }
                None => Fault::Passing(error),
            })
    }

    /// This host's own definition of the order's agent, if it has all that the order needs.
    fn equip(&self, order: &Order) -> Result<AgentSpec> {
        let (
            HostConfig {
                settings, context, ..
            },
            name,
        ) = (self.config, &order.request.agent.name);
        self.has_room()?;
        for path in &order.settings.copy {
            if !settings.copy.contains(path) {
                return Err(Error::refused(
                    format!("this host's plan does not `copy` {path}"),
                    SAME_PLAN,
                ));
            } else if !context.repo.root().join(path.as_path()).exists() {
                let message = format!("`copy` names {path}, which is not in this host's checkout");
                return Err(Error::refused(
                    message,
                    "put it there; such files are never sent",
                ));
            }
        }
        let differs = || {
            Error::refused(
                format!(
                    "this host's plan does not define the agent `{name}` as the coordinator's does"
                ),
                SAME_PLAN,
            )
        };
        let spec = settings
            .agents
            .get(name)
            .filter(|spec| fingerprint(spec) == order.agent)
            .ok_or_else(differs)?;
        agent::is_installed(spec).map_err(|error| {
            Error::refused(format!("agent `{name}` {}", error.fault), error.fix)
        })?;
        Ok(AgentSpec {
            definition: order.request.agent.definition.clone(),
            ..spec.clone()
        })
    }

    fn fulfil(&self, id: &CommitId, mut order: Order) -> Result<CommitId> {
        let (HostConfig { context, say, .. }, task) = (self.config, order.request.task.clone());
        say(&format!("{}: started attempt {}", task.unit, task.attempt));
        // A host that was cut off may be given the same order again, while the first go at it is still ending.
        let folder = tempfile::tempdir_in(context.logs.dir())
            .map_err(files::at(context.logs.dir()))?
            .keep();
        if let Some(log) = log_in(&mut order.request.failure) {
            let path = folder.join(EVIDENCE);
            *log = self.post.unpack(id, EVIDENCE, &path)?.then_some(path);
        }
        let settings = StageSettings {
            plan: context.settings.plan.clone(),
            ..order.settings.clone()
        };
        let context = context.with_settings(settings, Logs::new(folder.clone()), &order.flaky);
        let delivery = self.work(Workspace::new(context.clone(), self.cancel.clone()), &order)?;

        let work: Vec<_> = delivery
            .worked
            .change
            .iter()
            .map(|change| &change.commit)
            .collect();
        let subject = format!("Delivery for {}", task.unit);
        let parcel = self
            .post
            .pack(&delivery, &logs_of(&context.logs, &task), &work, &subject)?;
        self.report("delivers");
        self.insist("deliver", || {
            self.post.send(&parcel, &delivery_ref(id, &parcel))
        })?;
        say(&format!("{}: delivered, {}", task.unit, summary(&delivery)));
        let _ = files::remove(&folder);
        Ok(parcel)
    }

    fn work(
        &self,
        mut workspace: Workspace,
        Order {
            request, checks, ..
        }: &Order,
    ) -> Result<Delivery> {
        self.beat.lock().runs += 1;
        self.report("works");
        let worked = match stages::work(&mut workspace, request, &|text| self.report(text)) {
            Err(stages::Error::Cancelled) => Worked {
                ending: WorkEnding::Cancelled,
                change: None,
                usage: None,
                skills: Vec::new(),
            },
            worked => worked?,
        };
        let checked = match (&worked.ending, &worked.change) {
            (WorkEnding::Finished, Some(change)) => {
                self.report("runs the acceptance commands");
                match stages::accept(
                    &mut workspace,
                    &request.task,
                    change,
                    checks,
                    request.failure.as_ref(),
                    &|_| (),
                ) {
                    Ok(None) => Checked::Passed,
                    // A failure on a full disk says nothing about the unit.
                    Ok(Some(Failure::Acceptance { failed })) if self.has_room().is_ok() => {
                        Checked::Failed(failed)
                    }
                    // The work is paid for, and the coordinator can check it.
                    _ => Checked::NotRun,
                }
            }
            (WorkEnding::Failed(_), _) => self.has_room().map(|()| Checked::NotRun)?,
            _ => Checked::NotRun,
        };
        Ok(Delivery {
            worked,
            checked,
            flaky: std::mem::take(&mut workspace.flaky),
            child_time: workspace.child_time,
        })
    }

    /// Tries again for as long as the remote may only be down for a while.
    fn insist(&self, verb: &str, transfer: impl Fn() -> Result<()>) -> Result<()> {
        let began = Instant::now();
        loop {
            match transfer() {
                Err(error) if !self.cancel.is_cancelled() && began.elapsed() < TIME_LIMIT => {
                    self.report(&format!("cannot {verb} yet: {error}"));
                    std::thread::sleep(2 * PULSE);
                }
                done => return done,
            }
        }
    }

    fn has_room(&self) -> Result<()> {
        (self.config.low_disk)().map_or(Ok(()), |low| Err(disk_is_full(low)))
    }

    fn report(&self, doing: &str) {
        self.beat.lock().doing = one_line(&self.config.context.sandbox.mask(doing), 300);
    }
}

fn disk_is_full(message: String) -> Error {
    Error::refused(message, "make room, and start `fanout worker` again")
}

fn summary(delivery: &Delivery) -> String {
    match (&delivery.worked.ending, &delivery.checked) {
        (_, Checked::Passed) => "its commands pass".to_owned(),
        (_, Checked::Failed(failed)) => failed.to_string(),
        (WorkEnding::Failed(failure), _) => failure.to_string(),
        (WorkEnding::Provider(fault), _) => fault.to_string(),
        (WorkEnding::Finished, _) => "unchecked".to_owned(),
        (WorkEnding::Cancelled | WorkEnding::NoBase, _) => "cut short".to_owned(),
    }
}
